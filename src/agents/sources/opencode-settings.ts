/** Discovers the agents that `opencode.json` declares, and the fields that it adds to OpenCode's Markdown agents. */
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { z } from "zod";
import { NO_KNOWN_TOOLS } from "../../domain/job.ts";
import { resolveUserPath } from "../../util/paths.ts";
import { mapStringsDeep, normalizeAgentName } from "../../util/text.ts";
import type { AgentFieldsFromSettings, AgentFile } from "../agent.ts";
import { keyValueFieldSchema } from "../fields/schemas.ts";
import { decodeConfigFile } from "../formats/decode.ts";
import { parseJsonSettings, readSettingsText, validateSettings } from "../formats/settings-file.ts";
import { possibleAgentNamesOf, readAgentFile } from "../reading/read.ts";
import type { DiscoveredAgentFiles } from "./folder.ts";
import { createInlineAgentFile, findForeignSettingsFiles } from "./foreign-settings.ts";
import { type AgentDiscoveryInputs, shortErrorMessageOf } from "./inputs.ts";
import { userConfigDirectoryOf } from "./locations.ts";

const OPENCODE_FILES = ["opencode.json", "opencode.jsonc"];
/**
 * Matches the names of OpenCode's built-in agents. An `opencode.json` entry with such a name only adjusts the built-in
 * agent, and defines no agent here unless it has both a prompt and a mode.
 */
const OPENCODE_BUILT_IN = /^(build|plan|general|explore|compaction|title|summary)$/;

const entries = z.record(z.string(), keyValueFieldSchema, "a map of names to agents").optional();
const openCodeSettings = z.looseObject({ agent: entries, agents: entries });

export function addOpenCodeSettingsAgents(found: DiscoveredAgentFiles): void {
	const { inputs } = found;
	const home = userConfigDirectoryOf("opencode", inputs);
	const ofUser = [
		...["config.json", ...OPENCODE_FILES].map((name) => join(home, name)),
		inputs.variable("OPENCODE_CONFIG"),
	];
	const inProject = [...OPENCODE_FILES, ...OPENCODE_FILES.map((name) => join(".opencode", name))];
	const shared: AgentFieldsFromSettings[] = [];
	const byName = new Map<string, AgentFieldsFromSettings[]>();
	let broken: Partial<AgentFile> | undefined;
	for (const file of findForeignSettingsFiles(found, ofUser, inProject)) {
		try {
			const { agent, agents, tools, permission, permissions } = readOpenCodeSettings(inputs, file.path);
			const forAll = Object.entries({ tools, permission, permissions }).filter(([, value]) => value !== undefined);
			shared.push({ ...file, values: Object.fromEntries(forAll), isShared: true });
			for (const [name, values] of Object.entries({ ...agents, ...agent }))
				byName.set(name, [...(byName.get(name) ?? []), { ...file, values }]);
		} catch (error) {
			found.problems.push(`${file.path} could not be used: ${shortErrorMessageOf(error)}`);
			broken ??= brokenBy(file.path, `${shortErrorMessageOf(error)}, and the file may restrict this agent`);
		}
	}
	if (shared.length === 0 && !broken) return;

	const declare = (file: AgentFile, own: AgentFieldsFromSettings[]): AgentFile =>
		Object.assign(file, broken ?? withLayers(file, [...shared, ...own], inputs));
	const unclaimed = new Map(byName);
	for (const file of found.files.filter(({ source }) => source.dialect === "opencode")) {
		const names = byName.size > 0 ? namesIfAmong(file, [...byName.keys()].map(normalizeAgentName)) : [];
		const own = [...byName].filter(([name]) => names.includes(normalizeAgentName(name)));
		for (const [name] of own) unclaimed.delete(name);
		declare(
			file,
			own.flatMap(([, layers]) => layers),
		);
	}
	for (const [name, layers] of unclaimed) {
		const hasPrompt = layers.some(({ values }) => values.prompt ?? values.system);
		const onlyAdjustsBuiltIn = OPENCODE_BUILT_IN.test(name) && !(hasPrompt && layers.some(({ values }) => values.mode));
		if (!onlyAdjustsBuiltIn) found.files.push(declare(createInlineAgentFile("opencode", name, layers), layers));
	}
}

/**
 * Returns an agent file's normalized names if one of them may be in `keys`. The quick scan can pick up a `name:` line
 * from the file's body, so a file that seems to match is parsed to be sure.
 */
function namesIfAmong(file: AgentFile, keys: string[]): string[] {
	const mayMatch = possibleAgentNamesOf(file).some((name) => keys.includes(normalizeAgentName(name)));
	return mayMatch ? readAgentFile(file, NO_KNOWN_TOOLS).names.map(normalizeAgentName) : [];
}

/**
 * Reads an `opencode.json`. OpenCode substitutes `{env:NAME}` before parsing, so the placeholder may appear unquoted
 * where a number belongs. Such placeholders are quoted here to make the JSON valid.
 */
function readOpenCodeSettings(inputs: AgentDiscoveryInputs, path: string): z.output<typeof openCodeSettings> {
	const quoted = readSettingsText(inputs, path).replace(/(?<=[^\\]"\s*:\s*)\{env:\w+\}/g, '"$&"');
	return validateSettings(parseJsonSettings(quoted), openCodeSettings);
}

function withLayers(
	{ version }: AgentFile,
	written: AgentFieldsFromSettings[],
	inputs: AgentDiscoveryInputs,
): Partial<AgentFile> {
	const layers: AgentFieldsFromSettings[] = [];
	for (const layer of written) {
		try {
			layers.push({
				...layer,
				values: mapStringsDeep(layer.values, (text) => substitutePlaceholders(text, dirname(layer.path), inputs)),
			});
		} catch (error) {
			return brokenBy(layer.path, shortErrorMessageOf(error));
		}
	}
	return { layers, version: version + JSON.stringify(layers) };
}

const brokenBy = (path: string, cause: string): Partial<AgentFile> => ({
	fault: { path, cause },
	version: path + cause,
});

/** Substitutes OpenCode's `{env:NAME}` and `{file:path}` placeholders in a string from `opencode.json`. */
function substitutePlaceholders(text: string, directory: string, inputs: AgentDiscoveryInputs): string {
	return text
		.replace(/\{env:([^}]+)\}/g, (_all, name: string) => inputs.variable(name) ?? "")
		.replace(/\{file:([^}]+)\}/g, (_all, name: string) => {
			const file = resolveUserPath(name, directory);
			if (inputs.recordVersion(file) === "") throw new Error(`it takes text from ${file}, which is missing`);
			return decodeConfigFile(readFileSync(file)).trim();
		});
}
