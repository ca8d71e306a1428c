/** `subagent-isolation.json`, whose entries set an agent's fields without a change to its file. */
import { join } from "node:path";
import { CONFIG_DIR_NAME, getAgentDir } from "@earendil-works/pi-coding-agent";
import { attempt } from "../util/debug.ts";
import { ancestors } from "../util/paths.ts";
import { isRecord, nameKey } from "../util/text.ts";
import { FileError, type Layer } from "./agent.ts";
import { isBlank } from "./fields.ts";
import { type Inputs, systemCause } from "./inputs.ts";
import { parseSettings, readSettingsText } from "./settings-file.ts";

const FILE = "subagent-isolation.json";
/** Shows, in a file that cannot be parsed, that it does more than choose models. */
const RESTRICTS =
	/["']?\b(?!model|thinking)[\w-]+["']?\s*:\s*(false|true|\d)|\b(\w*tools|permission\w*|hooks|extensions|check|isolation)["']?\s*:/i;

export interface Overrides {
	/** By `nameKey`, the user's before the project's. */
	entries: Map<string, Layer[]>;
	/** Files that cannot be read or parsed. `text` is set where one seems to hold restrictions. */
	faults: { path: string; cause: string; text?: string }[];
	paths: string[];
}

export const NO_OVERRIDES: Overrides = { entries: new Map(), faults: [], paths: [] };

export function loadOverrides(inputs: Inputs): Overrides {
	const overrides: Overrides = { entries: new Map(), faults: [], paths: [] };
	readOverrides(inputs, join(getAgentDir(), FILE), "user", overrides);
	const root = ancestors(inputs.project.cwd).find((directory) =>
		inputs.mayExist(join(directory, CONFIG_DIR_NAME, FILE)),
	);
	if (root !== undefined && inputs.trusts(root))
		readOverrides(inputs, join(root, CONFIG_DIR_NAME, FILE), "project", overrides);
	return overrides;
}

/** Throws if a file that cannot be parsed names the agent, since ignoring it might lift a restriction. */
export function entriesFor({ entries, faults }: Overrides, names: string[]): Layer[] {
	const keys = [...new Set(names.map(nameKey))];
	const fault = faults.find(({ text }) => text && keys.some((key) => nameKey(text).includes(key)));
	if (fault)
		throw Object.assign(new FileError(1, `${fault.cause}, and the file may restrict this agent`), { path: fault.path });
	return keys.flatMap((key) => entries.get(key) ?? []);
}

export const describeFault = ({ path, cause }: Overrides["faults"][number]): string => `${path} was ignored: ${cause}`;

function readOverrides(inputs: Inputs, path: string, scope: Layer["scope"], overrides: Overrides): void {
	if (!inputs.mayExist(path)) return;
	const { entries, faults, paths } = overrides;
	paths.push(path);
	try {
		const table = parseSettings(
			readSettingsText(inputs, path),
			"it must be an object that maps agent names to their fields",
		);
		for (const [name, value] of Object.entries(table)) {
			if (name.startsWith("$") || isBlank(value)) continue;
			const values = isRecord(value) ? value : typeof value === "boolean" ? { disabled: !value } : { model: value };
			entries.set(nameKey(name), [...(entries.get(nameKey(name)) ?? []), { path, scope, values }]);
		}
	} catch (error) {
		const text = attempt(`reading ${path}`, () => readSettingsText(inputs, path));
		faults.push({ path, cause: systemCause(error), text: text && RESTRICTS.test(text) ? text : undefined });
	}
}
