/** Builds an `Agent` from parsed fields, by running each field through its row in the dialect's field table. */
import { type KnownTools, NO_KNOWN_TOOLS } from "../../domain/job.ts";
import { DELEGATION_TOOLS, SEARCH_TOOLS } from "../../domain/tool-kinds.ts";
import { patternBansTool } from "../../domain/tool-patterns.ts";
import { type Agent, AgentFileError } from "../agent.ts";
import { FIELD_TABLES_BY_DIALECT } from "../dialects/dialects.ts";
import type { FieldTableRow } from "../dialects/table.ts";
import { type AgentFieldReader, isBlankValue, type ParsedField } from "../fields/fields.ts";
import { grantMcpServerTools } from "../fields/mcp-servers.ts";
import { finalizeOpenCodePermissions } from "../permissions/opencode-permissions.ts";
import { type AgentDraft, type FieldOrigin, mayFieldRunCommands, NO_PLUGIN_COMMANDS_MESSAGE } from "./draft.ts";
import { rejectMisspeltRestriction } from "./lost-restrictions.ts";
import { noteOnMisspeltLimit } from "./misspelt-limits.ts";

/** A parsed field, the file that it came from, and the table row that reads it. An unknown field has no row. */
export interface FieldWithTableRow {
	origin: FieldOrigin;
	field: ParsedField;
	row?: FieldTableRow;
}

/** Pairs each field with the table row that has its key. The result is in row order, with unknown fields last. */
export function matchFieldsToRows(
	fields: AgentFieldReader,
	rows: FieldTableRow[],
	origin: FieldOrigin,
): FieldWithTableRow[] {
	const known = rows.flatMap((row) =>
		withPathInErrors(origin, () => fields.take([...row.keys, ...row.synonyms], row.treatment === "honoured")).map(
			(field): FieldWithTableRow => ({ origin, field, row }),
		),
	);
	return [...known, ...fields.untaken().map((field) => ({ origin, field }))];
}

/**
 * Reads only the fields that can disable an agent, so that the rest of a disabled agent's file need not be valid.
 * Returns the file that disables the agent (`offIn`), and whether it is an OpenCode primary agent (`isPrimary`).
 */
export function whyAgentIsDisabled(
	defaults: Agent,
	matchedFields: FieldWithTableRow[],
): Pick<AgentDraft["reading"], "offIn" | "isPrimary"> {
	const disablingFields = matchedFields.filter(({ row }) => row?.canDisableAgent);
	const { offIn, isPrimary } = readFields(defaults, disablingFields, NO_KNOWN_TOOLS).reading;
	return { offIn, isPrimary };
}

export function buildAgent(defaults: Agent, matchedFields: FieldWithTableRow[], known: KnownTools): Agent {
	const draft = readFields(defaults, matchedFields, known);
	const { dialect } = draft.source;
	FIELD_TABLES_BY_DIALECT[dialect].applyDefaults?.(draft);
	finalizeOpenCodePermissions(draft);
	grantMcpServerTools(draft);
	// In every dialect but pi and Codex, an agent has the search tools by default.
	if (dialect !== "pi" && dialect !== "codex") draft.extraTools.unshift(...SEARCH_TOOLS);
	// An extension that the agent loads by path must also pass the agent's allow lists of extensions.
	for (const { only } of draft.extensionChoices) only?.push(...draft.extensionPaths);
	finalizeTools(draft);
	const { fallbackModels = [] } = draft.reading;
	if (fallbackModels.length > 0)
		draft.models = [...new Set([...(draft.models.length > 0 ? draft.models : ["inherit"]), ...fallbackModels])];
	// Only a sandbox can limit network access, writes and sockets, so a field that limits one implies a sandbox.
	if (Array.isArray(draft.network) || draft.writable || draft.unixSockets === false)
		draft.sandbox ||= "workspace-write";
	const { reading: _, ...agent } = draft;
	return { ...agent, maxTurns: agent.maxTurns || undefined };
}

function readFields(defaults: Agent, matchedFields: FieldWithTableRow[], known: KnownTools): AgentDraft {
	const draft: AgentDraft = {
		...structuredClone(defaults),
		source: defaults.source,
		reading: { known, origin: defaults.source, servers: [], permissions: new Map() },
	};
	// Fields that load extensions are read first, because a tool list may name those extensions' tools.
	const ordered = matchedFields.toSorted((a, b) => Number(!a.row?.loadsExtensions) - Number(!b.row?.loadsExtensions));
	for (const matched of ordered) withPathInErrors(matched.origin, () => readField(draft, matched));
	return draft;
}

function readField(draft: AgentDraft, { origin, field, row }: FieldWithTableRow): void {
	if (!row) {
		rejectMisspeltRestriction(field.key, field.line);
		const note = noteOnMisspeltLimit(field.key, origin.path, draft.source);
		if (note) draft.notes.push(note);
		else draft.unhonoured.push(field.key);
		return;
	}
	draft.reading.origin = origin;
	if (row.runsCommands && !mayFieldRunCommands(draft)) {
		draft.unhonoured.push(`${field.key}: ${NO_PLUGIN_COMMANDS_MESSAGE}`);
		return;
	}
	try {
		// The value of an ignored field is never accessed, so that value need not even be valid YAML.
		if (row.treatment !== "harmless" && !row.readsBlank && isBlankValue(field.value)) return;
		if (origin.isOverride) row.reset?.(draft);
		row.read(draft, field);
		if (row.treatment !== "harmless") draft.origins.push({ key: field.key, path: origin.path });
	} catch (error) {
		if (!row.isLenient || !(error instanceof AgentFileError)) throw error;
		draft.unhonoured.push(error.message);
	}
}

/** Runs `read`, and adds the file's path to any `AgentFileError` that does not have a path yet. */
function withPathInErrors<T>({ path }: FieldOrigin, read: () => T): T {
	try {
		return read();
	} catch (error) {
		if (error instanceof AgentFileError) error.path ??= path;
		throw error;
	}
}

/** Removes denied tools from the agent's tool lists, and decides whether the agent may delegate. */
function finalizeTools(draft: AgentDraft): void {
	const { delegation, toolsLine = 1 } = draft.reading;
	const isNotDenied = (tool: string): boolean => !draft.deniedTools.some((denied) => patternBansTool(denied, tool));
	draft.canDelegate = (delegation ?? (draft.isCoordinator || !draft.tools)) && isNotDenied("subagent");
	draft.isCoordinator &&= draft.canDelegate;
	const remaining = draft.tools?.filter(isNotDenied);
	const isOneFile = draft.origins.every(({ path }) => path === draft.source.path);
	if (draft.tools?.length && !remaining?.length && isOneFile && draft.source.dialect !== "opencode") {
		const why = draft.unhonoured.filter((text) => text.includes("withheld")).join("; ") || "write [] for none";
		throw new AgentFileError(toolsLine, `every tool that it lists is also disallowed; ${why}`);
	}
	// The delegation tools are left out of `tools`: each run gets them according to `canDelegate` and its depth.
	draft.tools = remaining?.filter((tool) => !DELEGATION_TOOLS.includes(tool));
	draft.extraTools = draft.tools ? [] : [...new Set(draft.extraTools)].filter(isNotDenied);
	draft.deniedTools = [...new Set(draft.deniedTools)];
}
