/** This extension's own agent fields. The other dialects' tables reuse these rows for fields that mean the same. */
import { z } from "zod";
import { parseBoolean } from "../../util/text.ts";
import { AgentFileError } from "../agent.ts";
import { type ParsedField, validateField } from "../fields/fields.ts";
import { readHooksField } from "../fields/hooks.ts";
import { readMcpServersField } from "../fields/mcp-servers.ts";
import {
	booleanOrListSchema,
	booleanSchema,
	enumSchemaOf,
	nonNegativeIntegerSchema,
	positiveNumberSchema,
	shellCommandFieldSchema,
	stringListSchema,
	textFieldSchema,
	thinkingLevelSchema,
} from "../fields/schemas.ts";
import { isExtensionPath } from "../fields/spelling.ts";
import { readAllowedTools, readDeniedTools } from "../permissions/tool-lists.ts";
import {
	type AgentDraft,
	addExtensionFilter,
	addExtensionPaths,
	lowerNumericLimit,
	setDelegationAllowed,
	tightenPermissionMode,
} from "../reading/draft.ts";
import { type DialectFieldTable, fieldRowWithCustomReader, supportedFieldRow } from "./table.ts";
import { TOOL_LOCATION_FIELD_ROWS } from "./tool-location.ts";

const memoryScope = enumSchemaOf(["user", "project", "local", "none"], { true: "project", false: "none" });
const memory = z.union(
	[
		memoryScope.transform((scope) => ({ scope, path: undefined })),
		z.object({ scope: memoryScope, path: textFieldSchema.optional() }),
	],
	"one of user, project, local, none",
);

export const PI_FIELD_ROWS = {
	name: fieldRowWithCustomReader("name", "What it is called by", () => undefined, { isName: true }),
	description: supportedFieldRow("description", "What the host's model chooses by", textFieldSchema, (draft, value) => {
		draft.description = value;
	}),
	disabled: supportedFieldRow(
		"disabled | disable",
		"Turns it off",
		booleanSchema,
		({ reading }, isOff) => {
			if (isOff) reading.offIn = reading.origin.path;
		},
		{ canDisableAgent: true, reset: ({ reading }) => delete reading.offIn },
	),
	tools: fieldRowWithCustomReader("tools | tool allowedTools", "The only tools that it has", readAllowedTools, {
		readsBlank: true,
	}),
	disallowedTools: fieldRowWithCustomReader(
		"disallowedTools | excludeTools deniedTools blockedTools",
		"Bans on tools, commands and paths",
		readDeniedTools,
		{ isAdditive: true },
	),
	model: supportedFieldRow("model", "Its model, and fallbacks", stringListSchema, (draft, names) => {
		// VS Code appends the vendor to a model's name, as in "GPT-5 (copilot)". The vendor is dropped.
		draft.models = names.map((name) => name.replace(/ \([^()]*\)$/, ""));
	}),
	fallbackModels: supportedFieldRow(
		"fallbackModels | fallbackModel",
		"More fallbacks, after those of `model`",
		stringListSchema,
		({ reading }, names) => {
			reading.fallbackModels = names;
		},
	),
	thinking: fieldRowWithCustomReader("thinking", "Its thinking level", readThinking),
	skills: supportedFieldRow(
		"skills | skill",
		"The only skills that load; `false` or `none` for none",
		booleanOrListSchema,
		(draft, value) => {
			draft.skills = value === true ? undefined : value || [];
		},
	),
	extensions: supportedFieldRow("extensions", "Which of your extensions load", booleanOrListSchema, chooseExtensions, {
		readsBlank: true,
		loadsExtensions: true,
	}),
	canDelegate: supportedFieldRow("canDelegate", "Whether it may delegate", booleanSchema, setDelegationAllowed, {
		reset: ({ reading }) => delete reading.delegation,
	}),
	contextFiles: supportedFieldRow(
		"contextFiles",
		"Which context files load",
		z.union(
			[textFieldSchema.transform(parseBoolean).pipe(z.boolean()), stringListSchema],
			"true, false or a list of file names",
		),
		(draft, value) => {
			draft.contextFiles &&= value;
		},
		{ reset: (draft) => Object.assign(draft, { contextFiles: true }) },
	),
	background: supportedFieldRow("background", "It runs in the background by default", booleanSchema, (draft, value) => {
		draft.background = value;
	}),
	isolation: supportedFieldRow(
		"isolation",
		"`worktree` gives it one",
		enumSchemaOf(["worktree", "none"], { false: "none", off: "none", no: "none" }),
		(draft, value) => {
			draft.worktree ||= value === "worktree";
		},
		{ reset: resetWorktree },
	),
	worktree: supportedFieldRow(
		"worktree",
		"`true` gives it one too",
		booleanSchema,
		(draft, isWanted) => {
			draft.worktree ||= isWanted;
		},
		{ reset: resetWorktree },
	),
	keepProcesses: supportedFieldRow("keepProcesses", "Spares what it left running", booleanSchema, (draft, value) => {
		draft.keepProcesses = value;
	}),
	maxTurns: supportedFieldRow(
		"maxTurns",
		"Its budget of turns; `0` is none",
		nonNegativeIntegerSchema,
		(draft, turns) => {
			draft.maxTurns ??= turns;
			lowerNumericLimit(draft, "maxTurns", turns);
		},
		{ reset: (draft) => delete draft.maxTurns },
	),
	maxCostUsd: supportedFieldRow("maxCostUsd", "Its budget of money", positiveNumberSchema, (draft, cost) =>
		lowerNumericLimit(draft, "maxCostUsd", cost),
	),
	maxMemoryMb: supportedFieldRow(
		"maxMemoryMb",
		"The memory that its commands may use together; `0` is no limit",
		nonNegativeIntegerSchema,
		(draft, megabytes) => lowerNumericLimit(draft, "maxMemoryMb", megabytes),
		{ reset: (draft) => delete draft.maxMemoryMb },
	),
	permissionMode: supportedFieldRow(
		"permissionMode",
		"Its mode. `manual` is `ask`, and `auto` is `acceptEdits`",
		enumSchemaOf(["default", "plan", "ask", "acceptEdits", "dontAsk", "auto"], {
			bypassPermissions: "default",
			manual: "ask",
		}),
		(draft, mode) => {
			if (mode === "auto")
				draft.unhonoured.push("permissionMode: pi has nothing to judge calls for auto, so it runs as acceptEdits");
			tightenPermissionMode(draft, mode === "auto" ? "acceptEdits" : mode);
		},
		{ reset: (draft) => Object.assign(draft, { permissionMode: "default" }) },
	),
	check: supportedFieldRow(
		"check",
		"A command that must pass",
		shellCommandFieldSchema,
		(draft, command) => {
			draft.check = command;
		},
		{ runsCommands: true },
	),
	...TOOL_LOCATION_FIELD_ROWS,
	hooks: fieldRowWithCustomReader("hooks", "Commands that run at its events", readHooksField, {
		isAdditive: true,
		runsCommands: true,
	}),
	mcpServers: fieldRowWithCustomReader("mcpServers", "MCP servers of its own", readMcpServersField, {
		runsCommands: true,
	}),
	memory: supportedFieldRow("memory", "Notes that last between runs", memory, (draft, { scope, path }) => {
		draft.memory = scope === "none" ? undefined : { scope, name: path };
	}),
};

export const PI_FIELD_TABLE: DialectFieldTable = { title: "pi", rows: Object.values(PI_FIELD_ROWS) };

/** The table row for an agent's prompt: the body of a Markdown agent file, or a field in JSON or TOML. */
export const PROMPT_FIELD_ROW = supportedFieldRow("prompt", "Its prompt", textFieldSchema, (draft, value) => {
	draft.prompt = value;
});

function resetWorktree(draft: AgentDraft): void {
	draft.worktree = false;
}

function readThinking(draft: AgentDraft, field: ParsedField): void {
	try {
		draft.thinking = validateField(field, thinkingLevelSchema);
	} catch (error) {
		// Other tools have thinking levels that pi lacks, so an unknown level is an error only in a pi file or an override.
		const isForPi = draft.source.dialect === "pi" || draft.reading.origin.isOverride;
		if (isForPi || !(error instanceof AgentFileError)) throw error;
		draft.unhonoured.push(error.message);
	}
}

function chooseExtensions(draft: AgentDraft, value: boolean | string[]): void {
	if (value === true) return;
	const written = value || [];
	addExtensionPaths(draft, written.filter(isExtensionPath));
	if (!written.includes("*"))
		addExtensionFilter(draft, { only: written.filter((name) => !isExtensionPath(name)), except: [] });
}
