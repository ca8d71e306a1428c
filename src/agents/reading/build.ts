/** From fields to an agent, by the rows of a dialect's table. */
import { type KnownTools, NO_KNOWN_TOOLS } from "../../domain/job.ts";
import { DELEGATION_TOOLS, SEARCH_TOOLS } from "../../domain/tool-kinds.ts";
import { bansTool } from "../../domain/tool-patterns.ts";
import { type Agent, FileError } from "../agent.ts";
import { TABLES } from "../dialects/dialects.ts";
import type { Row } from "../dialects/table.ts";
import { type Field, type Fields, isBlank } from "../fields/fields.ts";
import { grantServers } from "../fields/mcp-servers.ts";
import { settlePermissions } from "../permissions/opencode-permissions.ts";
import { type Draft, mayRunCommands, NO_COMMANDS_IN_PLUGINS, type Sheet } from "./draft.ts";
import { rejectMisspeltRestriction } from "./lost-restrictions.ts";

/** One field, with its file, and the row that reads it if there is one. */
export interface Setting {
	sheet: Sheet;
	field: Field;
	row?: Row;
}

/** In the order of the rows, with the unknown fields last. */
export function settingsIn(fields: Fields, rows: Row[], sheet: Sheet): Setting[] {
	const known = rows.flatMap((row) =>
		inFile(sheet, () => fields.take([...row.keys, ...row.synonyms], row.treatment === "honoured")).map(
			(field): Setting => ({ sheet, field, row }),
		),
	);
	return [...known, ...fields.untaken().map((field) => ({ sheet, field }))];
}

/** Why the agent is not offered, if it is not. Nothing else of such a file has to be valid. */
export function whyOff(plain: Agent, settings: Setting[]): Pick<Draft["reading"], "offIn" | "isPrimary"> {
	const switches = settings.filter(({ row }) => row?.isSwitch);
	const { offIn, isPrimary } = readAll(plain, switches, NO_KNOWN_TOOLS).reading;
	return { offIn, isPrimary };
}

export function buildAgent(plain: Agent, settings: Setting[], known: KnownTools): Agent {
	const draft = readAll(plain, settings, known);
	const { dialect } = draft.source;
	TABLES[dialect].finish?.(draft);
	settlePermissions(draft);
	grantServers(draft);
	// These tools' agents can search without asking for it.
	if (dialect !== "pi" && dialect !== "codex") draft.extraTools.unshift(...SEARCH_TOOLS);
	// What an agent brings is among what it chooses.
	for (const { only } of draft.extensionChoices) only?.push(...draft.extensionPaths);
	settleTools(draft);
	// Only a sandbox can limit the network.
	if (Array.isArray(draft.network) && !draft.sandbox) draft.sandbox = "workspace-write";
	const { reading: _, ...agent } = draft;
	return { ...agent, maxTurns: agent.maxTurns || undefined };
}

function readAll(plain: Agent, settings: Setting[], known: KnownTools): Draft {
	const draft: Draft = {
		...structuredClone(plain),
		source: plain.source,
		reading: { known, sheet: plain.source, servers: [], permissions: new Map() },
	};
	// What a list of tools may name depends on the extensions that the agent brings.
	const ordered = settings.toSorted((a, b) => Number(!a.row?.bringsExtensions) - Number(!b.row?.bringsExtensions));
	for (const setting of ordered) inFile(setting.sheet, () => readOne(draft, setting));
	return draft;
}

function readOne(draft: Draft, { sheet, field, row }: Setting): void {
	if (!row) {
		rejectMisspeltRestriction(field.key, field.line);
		draft.unhonoured.push(field.key);
		return;
	}
	draft.reading.sheet = sheet;
	if (row.runsCommands && !mayRunCommands(draft)) {
		draft.unhonoured.push(`${field.key}: ${NO_COMMANDS_IN_PLUGINS}`);
		return;
	}
	try {
		// A harmless field's value is never looked at, so it need not even be valid YAML.
		if (row.treatment !== "harmless" && !row.readsBlank && isBlank(field.value)) return;
		if (sheet.isOverride) row.reset?.(draft);
		row.read(draft, field);
		if (row.treatment !== "harmless") draft.origins.push({ key: field.key, path: sheet.path });
	} catch (error) {
		if (!row.isLenient || !(error instanceof FileError)) throw error;
		draft.unhonoured.push(error.message);
	}
}

function inFile<T>({ path }: Sheet, read: () => T): T {
	try {
		return read();
	} catch (error) {
		if (error instanceof FileError) error.path ??= path;
		throw error;
	}
}

function settleTools(draft: Draft): void {
	const { delegation, toolsLine = 1 } = draft.reading;
	const isLeft = (tool: string): boolean => !draft.deniedTools.some((denied) => bansTool(denied, tool));
	draft.canDelegate = (delegation ?? (draft.isCoordinator || !draft.tools)) && isLeft("subagent");
	draft.isCoordinator &&= draft.canDelegate;
	const left = draft.tools?.filter(isLeft);
	const isOneFile = draft.origins.every(({ path }) => path === draft.source.path);
	if (draft.tools?.length && !left?.length && isOneFile && draft.source.dialect !== "opencode") {
		const why = draft.unhonoured.filter((text) => text.includes("withheld")).join("; ") || "write [] for none";
		throw new FileError(toolsLine, `every tool that it lists is also disallowed; ${why}`);
	}
	// Whether it has the delegation tools follows from `canDelegate` and the depth of each run.
	draft.tools = left?.filter((tool) => !DELEGATION_TOOLS.includes(tool));
	draft.extraTools = draft.tools ? [] : [...new Set(draft.extraTools)].filter(isLeft);
	draft.deniedTools = [...new Set(draft.deniedTools)];
}
