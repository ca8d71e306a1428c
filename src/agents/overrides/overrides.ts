/**
 * Loads the user's and the project's `subagent-isolation.json`. Each entry of such a file is an override, which sets an
 * agent's fields without a change to the agent's own file.
 */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { CONFIG_DIR_NAME, getAgentDir } from "@earendil-works/pi-coding-agent";
import { tryOrLog } from "../../util/debug.ts";
import { directoryAndAncestors } from "../../util/paths.ts";
import { errorCode, isRecord, normalizeAgentName, parseBoolean } from "../../util/text.ts";
import { AGENT_OVERRIDES_FILE, type AgentFieldsFromSettings, type AgentFile } from "../agent.ts";
import { OVERRIDE_FIELD_ROWS } from "../dialects/dialects.ts";
import { PI_FIELD_ROWS } from "../dialects/pi.ts";
import { isBlankValue } from "../fields/fields.ts";
import { normalizeFieldKey } from "../fields/spelling.ts";
import { parseJsonSettings, readSettingsText } from "../formats/settings-file.ts";
import { type AgentDiscoveryInputs, shortErrorMessageOf, tryStat } from "../sources/inputs.ts";

/** Matches a JSON key and the start of its value, for scanning a settings file that cannot be parsed. */
const KEY = /(?:^|[{,])\s*["']?([^"'{},:\n]+)["']?\s*:\s*(\w*)/gm;

export interface AgentOverrides {
	/** The overrides for each normalized agent name, with the user's before the project's. */
	entries: Map<string, AgentFieldsFromSettings[]>;
	/**
	 * Overrides files that cannot be read or parsed. `keys` holds a file's normalized keys if the file may restrict an
	 * agent, is `"unknown"` if the file is unreadable, and is absent if the file only chooses models.
	 */
	faults: { path: string; cause: string; keys?: string[] | "unknown" }[];
}

export function loadAgentOverrides(inputs: AgentDiscoveryInputs): AgentOverrides {
	const overrides: AgentOverrides = { entries: new Map(), faults: [] };
	readOverrides(inputs, join(getAgentDir(), AGENT_OVERRIDES_FILE), "user", overrides);
	const root = directoryAndAncestors(inputs.project.cwd).find((directory) =>
		inputs.mayExist(join(directory, CONFIG_DIR_NAME, AGENT_OVERRIDES_FILE)),
	);
	if (root !== undefined && inputs.trusts(root))
		readOverrides(inputs, join(root, CONFIG_DIR_NAME, AGENT_OVERRIDES_FILE), "project", overrides);
	return overrides;
}

const mayRestrict = ({ keys }: AgentOverrides["faults"][number], name: string): boolean =>
	keys === "unknown" || (keys?.includes(normalizeAgentName(name)) ?? false);

/** Whether an agent name has an override, or may have one in an overrides file that cannot be read or parsed. */
export const isAgentOverridden = ({ entries, faults }: AgentOverrides, name: string): boolean =>
	entries.has(normalizeAgentName(name)) || faults.some((fault) => mayRestrict(fault, name));

/**
 * Returns the overrides for an agent with the given names. If a broken overrides file may restrict the agent, the
 * result also has a `fault`, which keeps the agent from running.
 */
export function overridesOfAgent(
	{ entries, faults }: AgentOverrides,
	names: string[],
): { layers: AgentFieldsFromSettings[]; fault?: AgentFile["fault"] } {
	const broken = faults.find((fault) => names.some((name) => mayRestrict(fault, name)));
	return {
		layers: [...new Set(names.map(normalizeAgentName))].flatMap((key) => entries.get(key) ?? []),
		fault: broken && { path: broken.path, cause: `${broken.cause}, and the file may restrict this agent` },
	};
}

export const describeOverridesFileError = ({ path, cause }: AgentOverrides["faults"][number]): string =>
	`${path} was ignored: ${cause}`;

/**
 * Parses a shorthand override such as `false` or `"off"`, and returns whether it turns the agent on. Returns undefined
 * for any other value. A single letter such as `"n"` is taken as a model's name.
 */
export const parseOnOffOverride = (entry: unknown): boolean | undefined =>
	typeof entry === "object" || /^[a-z]$/i.test(String(entry)) ? undefined : parseBoolean(String(entry).trim());

function readOverrides(
	inputs: AgentDiscoveryInputs,
	path: string,
	scope: AgentFieldsFromSettings["scope"],
	overrides: AgentOverrides,
): void {
	if (!inputs.mayExist(path)) return;
	const { entries, faults } = overrides;
	try {
		const table = parseJsonSettings(
			readSettingsText(inputs, path),
			"it must be an object that maps agent names to their fields",
		);
		for (const [name, value] of Object.entries(table)) {
			if (name.startsWith("$") || isBlankValue(value)) continue;
			const isOn = parseOnOffOverride(value);
			const values = isRecord(value) ? value : isOn === undefined ? { model: value } : { disabled: !isOn };
			entries.set(normalizeAgentName(name), [
				...(entries.get(normalizeAgentName(name)) ?? []),
				{ path, scope, values },
			]);
		}
	} catch (error) {
		// Dropping the NUL bytes makes the file's keys readable even in UTF-16 without a byte-order mark.
		const text = tryOrLog(`reading ${path}`, () => readFileSync(path, "utf8").replaceAll("\0", ""));
		const isLocked = /^(EACCES|EPERM|EIO)$/.test(errorCode(error) ?? "") && tryStat(path) !== undefined;
		faults.push({
			path,
			cause: shortErrorMessageOf(error),
			keys: isLocked ? "unknown" : keysIfRestricting(text ?? ""),
		});
	}
}

/** Returns the keys in an unparsable overrides file, or undefined if nothing in the text looks like a restriction. */
function keysIfRestricting(text: string): string[] | undefined {
	const fields = OVERRIDE_FIELD_ROWS.filter(
		(row) => row.treatment !== "harmless" && row !== PI_FIELD_ROWS.model && row !== PI_FIELD_ROWS.thinking,
	)
		.flatMap(({ keys, synonyms }) => [...keys, ...synonyms])
		.map(normalizeFieldKey);
	const found = [...text.matchAll(KEY)];
	const restricts = found.some(([, key = "", value]) => value === "false" || fields.includes(normalizeFieldKey(key)));
	return restricts ? found.map(([, key = ""]) => normalizeAgentName(key)) : undefined;
}
