/** The agents that `opencode.json` declares, and what it adds to those in files. */
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { z } from "zod";
import { NO_KNOWN_TOOLS } from "../../domain/job.ts";
import { resolveUserPath } from "../../util/paths.ts";
import { mapTexts, nameKey } from "../../util/text.ts";
import type { AgentFile, Layer } from "../agent.ts";
import { map } from "../fields/schemas.ts";
import { decodeText } from "../formats/decode.ts";
import { fitted, parseSettings, readSettingsText } from "../formats/settings-file.ts";
import { possibleNames, readAgentFile } from "../reading/read.ts";
import { entryOf, settingsFiles } from "./declared.ts";
import type { Findings } from "./folder.ts";
import { type Inputs, systemCause } from "./inputs.ts";
import { homeOf } from "./locations.ts";

const OPENCODE_FILES = ["opencode.json", "opencode.jsonc"];
/** An entry with one of these names only tunes an agent that OpenCode has built in. */
const OPENCODE_BUILT_IN = /^(build|plan|general|explore|compaction|title|summary)$/;

const entries = z.record(z.string(), map, "a map of names to agents").optional();
const openCodeSettings = z.looseObject({ agent: entries, agents: entries });

export function addOpenCodeEntries(found: Findings): void {
	const { inputs } = found;
	const home = homeOf("opencode", inputs);
	const ofUser = [
		...["config.json", ...OPENCODE_FILES].map((name) => join(home, name)),
		inputs.variable("OPENCODE_CONFIG"),
	];
	const inProject = [...OPENCODE_FILES, ...OPENCODE_FILES.map((name) => join(".opencode", name))];
	const shared: Layer[] = [];
	const byName = new Map<string, Layer[]>();
	let broken: Partial<AgentFile> | undefined;
	for (const file of settingsFiles(found, ofUser, inProject)) {
		try {
			const { agent, agents, tools, permission, permissions } = readOpenCodeSettings(inputs, file.path);
			const forAll = Object.entries({ tools, permission, permissions }).filter(([, value]) => value !== undefined);
			shared.push({ ...file, values: Object.fromEntries(forAll), isShared: true });
			for (const [name, values] of Object.entries({ ...agents, ...agent }))
				byName.set(name, [...(byName.get(name) ?? []), { ...file, values }]);
		} catch (error) {
			found.problems.push(`${file.path} could not be used: ${systemCause(error)}`);
			broken ??= brokenBy(file.path, `${systemCause(error)}, and the file may restrict this agent`);
		}
	}
	if (shared.length === 0 && !broken) return;

	const declare = (file: AgentFile, own: Layer[]): AgentFile =>
		Object.assign(file, broken ?? withLayers(file, [...shared, ...own], inputs));
	const unclaimed = new Map(byName);
	for (const file of found.files.filter(({ source }) => source.dialect === "opencode")) {
		const names = byName.size > 0 ? namesIfAmong(file, [...byName.keys()].map(nameKey)) : [];
		const own = [...byName].filter(([name]) => names.includes(nameKey(name)));
		for (const [name] of own) unclaimed.delete(name);
		declare(
			file,
			own.flatMap(([, layers]) => layers),
		);
	}
	for (const [name, layers] of unclaimed) {
		const hasPrompt = layers.some(({ values }) => values.prompt ?? values.system);
		const onlyTunes = OPENCODE_BUILT_IN.test(name) && !(hasPrompt && layers.some(({ values }) => values.mode));
		if (!onlyTunes) found.files.push(declare(entryOf("opencode", name, layers), layers));
	}
}

/** The quick list of names may hold one from the file's body, so a file that seems to match is parsed. */
function namesIfAmong(file: AgentFile, keys: string[]): string[] {
	const seemsTo = possibleNames(file).some((name) => keys.includes(nameKey(name)));
	return seemsTo ? readAgentFile(file, NO_KNOWN_TOOLS).names.map(nameKey) : [];
}

/** OpenCode fills in `{env:NAME}` before it parses, so one may stand for a number without quotes. */
function readOpenCodeSettings(inputs: Inputs, path: string): z.output<typeof openCodeSettings> {
	const quoted = readSettingsText(inputs, path).replace(/(?<=[^\\]"\s*:\s*)\{env:\w+\}/g, '"$&"');
	return fitted(parseSettings(quoted), openCodeSettings);
}

function withLayers({ version }: AgentFile, written: Layer[], inputs: Inputs): Partial<AgentFile> {
	const layers: Layer[] = [];
	for (const layer of written) {
		try {
			layers.push({ ...layer, values: mapTexts(layer.values, (text) => fillIn(text, dirname(layer.path), inputs)) });
		} catch (error) {
			return brokenBy(layer.path, systemCause(error));
		}
	}
	return { layers, version: version + JSON.stringify(layers) };
}

const brokenBy = (path: string, cause: string): Partial<AgentFile> => ({
	fault: { path, cause },
	version: path + cause,
});

/** Fills in `{env:NAME}` and `{file:path}`. */
function fillIn(text: string, directory: string, inputs: Inputs): string {
	return text
		.replace(/\{env:([^}]+)\}/g, (_all, name: string) => inputs.variable(name) ?? "")
		.replace(/\{file:([^}]+)\}/g, (_all, name: string) => {
			const file = resolveUserPath(name, directory);
			if (inputs.watch(file) === "") throw new Error(`it takes text from ${file}, which is missing`);
			return decodeText(readFileSync(file)).trim();
		});
}
