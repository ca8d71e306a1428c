/** `subagent-isolation.json`, which sets an agent's model without a change to its file. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { ThinkingLevel } from "@earendil-works/pi-agent-core";
import { CONFIG_DIR_NAME, getAgentDir } from "@earendil-works/pi-coding-agent";
import { z } from "zod";
import type { Project } from "../domain/job.ts";
import { requireLibrary } from "../util/lazy.ts";
import { errorMessage, isRecord, nameKey } from "../util/text.ts";
import { decodeText, withoutCodeFence } from "./decode.ts";
import { type Field, Fields, isBlank, validate } from "./fields.ts";
import { mayExist, nearestHolding, systemCause } from "./folders.ts";
import { list, thinkingLevel } from "./schemas.ts";
import { trustsDirectory } from "./trust.ts";

const FILE = "subagent-isolation.json";

const overrideTable = z.record(z.string(), z.unknown(), "it must be an object that maps agent names to models");
const overrideFields = z.object({ model: list.optional(), thinking: thinkingLevel.optional() });

export interface Override {
	models?: string[];
	thinking?: ThinkingLevel;
}

export interface Overrides {
	/** By `nameKey`. */
	byAgent: Map<string, Override>;
	/** What was ignored, and why. With no `agent`, it is a whole file. */
	problems: { agent?: string; text: string }[];
}

export function loadOverrides(project: Project): Overrides {
	const overrides: Overrides = { byAgent: new Map(), problems: [] };
	readOverrides(join(getAgentDir(), FILE), overrides);
	const root = nearestHolding(project, [join(CONFIG_DIR_NAME, FILE)]);
	if (root !== undefined && trustsDirectory(project, root)) readOverrides(join(root, CONFIG_DIR_NAME, FILE), overrides);
	return overrides;
}

function readOverrides(path: string, { byAgent, problems }: Overrides): void {
	if (!mayExist(path)) return;
	let table: Record<string, unknown>;
	try {
		table = parseTable(withoutCodeFence(decodeText(readFileSync(path))));
	} catch (error) {
		problems.push({ text: `${path} was ignored: ${systemCause(error)}` });
		return;
	}
	for (const [key, value] of Object.entries(table)) {
		if (key.startsWith("$") || isBlank(value)) continue;
		try {
			byAgent.set(nameKey(key), readOverride({ key, value, line: 1 }));
		} catch (error) {
			problems.push({ agent: nameKey(key), text: `"${key}" in ${path} was ignored: ${errorMessage(error)}` });
		}
	}
}

function parseTable(text: string): Record<string, unknown> {
	if (text.trim() === "") return {};
	// JSON5 takes the comments and trailing commas that people leave in settings.
	const { data, error } = overrideTable.safeParse(requireLibrary<typeof import("json5")>("json5").parse(text));
	if (error) throw new Error(error.issues[0]?.message, { cause: error });
	return data;
}

function readOverride(field: Field): Override {
	if (!isRecord(field.value)) return { models: validate(field, list) };
	const fields = Fields.within(field);
	const { model, thinking } = fields.parse(overrideFields);
	const [unknown] = fields.rest();
	if (unknown && !model && !thinking) throw new Error(`expected "model" or "thinking", but found "${unknown.key}"`);
	return { models: model, thinking };
}
