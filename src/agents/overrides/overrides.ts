/** `subagent-isolation.json`, whose entries set an agent's fields without a change to its file. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { CONFIG_DIR_NAME, getAgentDir } from "@earendil-works/pi-coding-agent";
import { attempt } from "../../util/debug.ts";
import { ancestors } from "../../util/paths.ts";
import { errorCode, isRecord, nameKey, parseBoolean } from "../../util/text.ts";
import { type AgentFile, type Layer, OVERRIDES_FILE } from "../agent.ts";
import { OVERRIDE_ROWS } from "../dialects/dialects.ts";
import { OWN } from "../dialects/pi.ts";
import { isBlank } from "../fields/fields.ts";
import { fieldKey } from "../fields/spelling.ts";
import { parseSettings, readSettingsText } from "../formats/settings-file.ts";
import { type Inputs, stat, systemCause } from "../sources/inputs.ts";

/** A key and the start of its value, as far as they show in text that cannot be parsed. */
const KEY = /(?:^|[{,])\s*["']?([^"'{},:\n]+)["']?\s*:\s*(\w*)/gm;

export interface Overrides {
	/** By `nameKey`, the user's before the project's. */
	entries: Map<string, Layer[]>;
	/** Files that cannot be read or parsed. One that does more than choose models has its keys, by `nameKey`. */
	faults: { path: string; cause: string; keys?: string[] | "unknown" }[];
}

export function loadOverrides(inputs: Inputs): Overrides {
	const overrides: Overrides = { entries: new Map(), faults: [] };
	readOverrides(inputs, join(getAgentDir(), OVERRIDES_FILE), "user", overrides);
	const root = ancestors(inputs.project.cwd).find((directory) =>
		inputs.mayExist(join(directory, CONFIG_DIR_NAME, OVERRIDES_FILE)),
	);
	if (root !== undefined && inputs.trusts(root))
		readOverrides(inputs, join(root, CONFIG_DIR_NAME, OVERRIDES_FILE), "project", overrides);
	return overrides;
}

const mayRestrict = ({ keys }: Overrides["faults"][number], name: string): boolean =>
	keys === "unknown" || (keys?.includes(nameKey(name)) ?? false);

export const isOverridden = ({ entries, faults }: Overrides, name: string): boolean =>
	entries.has(nameKey(name)) || faults.some((fault) => mayRestrict(fault, name));

/** A file that cannot be used stops the agents that it may restrict. */
export function overridesFor(
	{ entries, faults }: Overrides,
	names: string[],
): { layers: Layer[]; fault?: AgentFile["fault"] } {
	const broken = faults.find((fault) => names.some((name) => mayRestrict(fault, name)));
	return {
		layers: [...new Set(names.map(nameKey))].flatMap((key) => entries.get(key) ?? []),
		fault: broken && { path: broken.path, cause: `${broken.cause}, and the file may restrict this agent` },
	};
}

export const describeFault = ({ path, cause }: Overrides["faults"][number]): string => `${path} was ignored: ${cause}`;

/** Whether an entry such as `false` or `"off"` turns its agent on. Undefined for any other, and a lone letter is a name. */
export const switchIn = (entry: unknown): boolean | undefined =>
	typeof entry === "object" || /^[a-z]$/i.test(String(entry)) ? undefined : parseBoolean(String(entry).trim());

function readOverrides(inputs: Inputs, path: string, scope: Layer["scope"], overrides: Overrides): void {
	if (!inputs.mayExist(path)) return;
	const { entries, faults } = overrides;
	try {
		const table = parseSettings(
			readSettingsText(inputs, path),
			"it must be an object that maps agent names to their fields",
		);
		for (const [name, value] of Object.entries(table)) {
			if (name.startsWith("$") || isBlank(value)) continue;
			const isOn = switchIn(value);
			const values = isRecord(value) ? value : isOn === undefined ? { model: value } : { disabled: !isOn };
			entries.set(nameKey(name), [...(entries.get(nameKey(name)) ?? []), { path, scope, values }]);
		}
	} catch (error) {
		// Without its zero bytes, even UTF-16 that has no byte-order mark shows its keys.
		const text = attempt(`reading ${path}`, () => readFileSync(path, "utf8").replaceAll("\0", ""));
		const isLocked = /^(EACCES|EPERM|EIO)$/.test(errorCode(error) ?? "") && stat(path) !== undefined;
		faults.push({ path, cause: systemCause(error), keys: isLocked ? "unknown" : keysIfRestricting(text ?? "") });
	}
}

function keysIfRestricting(text: string): string[] | undefined {
	const fields = OVERRIDE_ROWS.filter(
		(row) => row.treatment !== "harmless" && row !== OWN.model && row !== OWN.thinking,
	)
		.flatMap(({ keys, synonyms }) => [...keys, ...synonyms])
		.map(fieldKey);
	const found = [...text.matchAll(KEY)];
	const restricts = found.some(([, key = "", value]) => value === "false" || fields.includes(fieldKey(key)));
	return restricts ? found.map(([, key = ""]) => nameKey(key)) : undefined;
}
