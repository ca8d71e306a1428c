/**
 * The field tables of two other subagent extensions for pi, `pi-subagents` and `@tintinweb/pi-subagents`. Their agent
 * files are in the same folders as this extension's.
 */
import { z } from "zod";
import { isRecord } from "../../util/text.ts";
import {
	booleanOrListSchema,
	booleanSchema,
	nonNegativeIntegerSchema,
	positiveIntegerSchema,
	stringListSchema,
} from "../fields/schemas.ts";
import { readOpenCodePermissions } from "../permissions/opencode-permissions.ts";
import {
	addExtensionFilter,
	addExtensionPaths,
	limitDelegationTo,
	lowerNumericLimit,
	makeAgentReadOnly,
	resolveFieldPath,
	setDelegationAllowed,
} from "../reading/draft.ts";
import { PI_FIELD_ROWS } from "./pi.ts";
import {
	type DialectFieldTable,
	fieldRowWithCustomReader,
	ignoredFieldRow,
	renamedFieldRow,
	supportedFieldRow,
	unenforceableFieldRow,
} from "./table.ts";

const SHARED = [
	PI_FIELD_ROWS.name,
	PI_FIELD_ROWS.description,
	PI_FIELD_ROWS.tools,
	PI_FIELD_ROWS.model,
	PI_FIELD_ROWS.thinking,
	PI_FIELD_ROWS.skills,
	PI_FIELD_ROWS.extensions,
	PI_FIELD_ROWS.memory,
];
const BACKGROUND = { ...PI_FIELD_ROWS.background, isLenient: true };

export const PI_SUBAGENTS_FIELD_TABLE: DialectFieldTable = {
	title: "pi-subagents",
	rows: [
		...SHARED,
		renamedFieldRow(PI_FIELD_ROWS.disallowedTools, "excludeTools"),
		fieldRowWithCustomReader("aliases | alias", "More names for it", () => undefined, { isName: true }),
		fieldRowWithCustomReader("package", "`package.name` is a name for it too", () => undefined, { isName: true }),
		supportedFieldRow(
			"allowNestedSubagents | allowSubagents",
			"As `canDelegate`",
			booleanSchema,
			setDelegationAllowed,
			{
				reset: PI_FIELD_ROWS.canDelegate.reset,
			},
		),
		supportedFieldRow(
			"allowedAgents",
			"The only agents that it may call",
			booleanOrListSchema,
			(draft, agents) => agents === true || limitDelegationTo(draft, agents || []),
			{ readsBlank: true },
		),
		supportedFieldRow("maxSubagentDepth", "Below 2, it may not delegate", nonNegativeIntegerSchema, (draft, depth) => {
			if (depth < 2) setDelegationAllowed(draft, false);
		}),
		fieldRowWithCustomReader("permission", "Rules, as OpenCode's. `ask` asks the person", readOpenCodePermissions, {
			isAdditive: true,
		}),
		fieldRowWithCustomReader("permissions", "The same", readOpenCodePermissions, { isAdditive: true }),
		supportedFieldRow(
			"subagentOnlyExtensions",
			"Extensions that load for it alone",
			stringListSchema,
			addExtensionPaths,
			{
				loadsExtensions: true,
			},
		),
		supportedFieldRow(
			"inheritProjectContext",
			"With `false`, no context files load",
			booleanSchema,
			(draft, inherits) => {
				if (!inherits) draft.contextFiles = false;
			},
		),
		supportedFieldRow(
			"inheritSkills",
			"With `false`, only the skills that it names load",
			booleanSchema,
			(draft, inherits) => {
				if (!inherits) draft.skills ??= [];
			},
		),
		supportedFieldRow("skillPath", "Where its skills are looked for first", stringListSchema, (draft, paths) =>
			draft.skillPaths.push(...paths.map((path) => resolveFieldPath(draft, path))),
		),
		renamedFieldRow(BACKGROUND, "async"),
		supportedFieldRow("timeoutMs", "The longest that a run may take", nonNegativeIntegerSchema, (draft, ms) =>
			lowerNumericLimit(draft, "timeoutMs", ms),
		),
		supportedFieldRow("toolTimeoutMs", "The longest that a command may take", nonNegativeIntegerSchema, (draft, ms) =>
			lowerNumericLimit(draft, "commandTimeoutMs", ms),
		),
		supportedFieldRow(
			"toolBudget",
			"After `hard` calls of any tool, it gets its last turn",
			z.union(
				[z.object({ hard: positiveIntegerSchema }), positiveIntegerSchema.transform((hard) => ({ hard }))],
				'a map with "hard"',
			),
			(draft, { hard }) => lowerNumericLimit(draft, "maxToolCalls", hard),
		),
		unenforceableFieldRow("launcher", "It runs without that wrapper, and can only read", makeAgentReadOnly),
		unenforceableFieldRow("machine", "It runs here, and can only read", makeAgentReadOnly, (name) => name !== "local"),
		unenforceableFieldRow(
			"runner",
			"It runs in pi, and can only read",
			makeAgentReadOnly,
			(runner) => isRecord(runner) && runner.type !== "pi",
		),
		ignoredFieldRow("advertise", "Every agent is in the roster"),
		ignoredFieldRow("systemPromptMode", "Its prompt is always appended to pi's"),
		ignoredFieldRow("inheritGlobalContext defaultContext defaultReads", "They choose context, and grant nothing"),
		ignoredFieldRow("output outputMode outputSchema defaultProgress", "The answer comes back in the result"),
		ignoredFieldRow("acceptance acceptanceRole mutationTools", "They judge a result; use `check`"),
		ignoredFieldRow("interactive fast", "No effect on what it may do"),
	],
};

export const TINTINWEB_FIELD_TABLE: DialectFieldTable = {
	title: "@tintinweb/pi-subagents",
	rows: [
		...SHARED,
		renamedFieldRow(PI_FIELD_ROWS.disallowedTools, "disallowed_tools"),
		renamedFieldRow(PI_FIELD_ROWS.maxTurns, "max_turns"),
		PI_FIELD_ROWS.isolation,
		supportedFieldRow(
			"enabled",
			"`false` turns it off",
			booleanSchema,
			({ reading }, isOn) => {
				if (!isOn) reading.offIn = reading.origin.path;
			},
			{ canDisableAgent: true, reset: PI_FIELD_ROWS.disabled.reset },
		),
		supportedFieldRow("exclude_extensions", "Extensions that do not load", stringListSchema, (draft, except) =>
			addExtensionFilter(draft, { except }),
		),
		supportedFieldRow(
			"isolated",
			"No extensions, MCP tools, skills, context files or delegation",
			booleanSchema,
			(draft, isIsolated) => {
				if (!isIsolated) return;
				Object.assign(draft, { skills: [], contextFiles: false, extensionPaths: [] });
				addExtensionFilter(draft, { only: [], except: [] });
				draft.deniedTools.push("mcp__*");
				setDelegationAllowed(draft, false);
			},
		),
		supportedFieldRow(
			"allowed_subagents",
			"It is a coordinator of these agents",
			booleanOrListSchema,
			(draft, agents) => {
				setDelegationAllowed(draft, agents !== false);
				if (Array.isArray(agents)) limitDelegationTo(draft, agents);
			},
			{ readsBlank: true, reset: PI_FIELD_ROWS.canDelegate.reset },
		),
		renamedFieldRow(BACKGROUND, "run_in_background"),
		ignoredFieldRow("display_name color", "Appearance"),
		ignoredFieldRow("prompt_mode", "Its prompt is always appended to pi's"),
		ignoredFieldRow("inherit_context", "Only a call forks"),
		ignoredFieldRow("persist_session output_transcript session_dir", "Every session is stored, in one place"),
	],
};
