/** The fields of two other subagent extensions for pi, whose files lie in the same folders as ours. */
import { z } from "zod";
import { isRecord } from "../../util/text.ts";
import { count, countOrZero, flag, flagOrList, list } from "../fields/schemas.ts";
import { readPermissions } from "../permissions/opencode-permissions.ts";
import { bringExtensions, limitDelegation, lowerCap, makeReadOnly, pathIn, setDelegation } from "../reading/draft.ts";
import { OWN } from "./pi.ts";
import { delegated, harmless, honoured, renamed, type Table, unenforceable } from "./table.ts";

const SHARED = [OWN.name, OWN.description, OWN.tools, OWN.model, OWN.thinking, OWN.skills, OWN.extensions, OWN.memory];
const BACKGROUND = { ...OWN.background, isLenient: true };

export const PI_SUBAGENTS: Table = {
	title: "pi-subagents",
	rows: [
		...SHARED,
		renamed(OWN.disallowedTools, "excludeTools"),
		delegated("aliases | alias", "More names for it", () => undefined, { isName: true }),
		delegated("package", "`package.name` is a name for it too", () => undefined, { isName: true }),
		honoured("allowNestedSubagents | allowSubagents", "As `canDelegate`", flag, setDelegation, {
			reset: OWN.canDelegate.reset,
		}),
		honoured(
			"allowedAgents",
			"The only agents that it may call",
			flagOrList,
			(draft, agents) => agents === true || limitDelegation(draft, agents || []),
			{ readsBlank: true },
		),
		honoured("maxSubagentDepth", "Below 2, it may not delegate", countOrZero, (draft, depth) => {
			if (depth < 2) setDelegation(draft, false);
		}),
		delegated("permission", "Rules, as OpenCode's. `ask` asks the person", readPermissions, { addsUp: true }),
		delegated("permissions", "The same", readPermissions, { addsUp: true }),
		honoured("subagentOnlyExtensions", "Extensions that load for it alone", list, bringExtensions, {
			bringsExtensions: true,
		}),
		honoured("inheritProjectContext", "With `false`, no context files load", flag, (draft, inherits) => {
			if (!inherits) draft.contextFiles = false;
		}),
		honoured("inheritSkills", "With `false`, only the skills that it names load", flag, (draft, inherits) => {
			if (!inherits) draft.skills ??= [];
		}),
		honoured("skillPath", "Where its skills are looked for first", list, (draft, paths) =>
			draft.skillPaths.push(...paths.map((path) => pathIn(draft, path))),
		),
		renamed(BACKGROUND, "async"),
		honoured("timeoutMs", "The longest that a run may take", countOrZero, (draft, ms) =>
			lowerCap(draft, "timeoutMs", ms),
		),
		honoured("toolTimeoutMs", "The longest that a command may take", countOrZero, (draft, ms) =>
			lowerCap(draft, "commandTimeoutMs", ms),
		),
		honoured(
			"toolBudget",
			"After `hard` calls of any tool, it gets its last turn",
			z.union([z.object({ hard: count }), count.transform((hard) => ({ hard }))], 'a map with "hard"'),
			(draft, { hard }) => lowerCap(draft, "maxToolCalls", hard),
		),
		unenforceable("launcher", "It runs without that wrapper, and can only read", makeReadOnly),
		unenforceable("machine", "It runs here, and can only read", makeReadOnly, (name) => name !== "local"),
		unenforceable(
			"runner",
			"It runs in pi, and can only read",
			makeReadOnly,
			(runner) => isRecord(runner) && runner.type !== "pi",
		),
		harmless("advertise", "Every agent is in the roster"),
		harmless("systemPromptMode", "Its prompt is always appended to pi's"),
		harmless("inheritGlobalContext defaultContext defaultReads", "They choose context, and grant nothing"),
		harmless("output outputMode outputSchema defaultProgress", "The answer comes back in the result"),
		harmless("acceptance acceptanceRole mutationTools", "They judge a result; use `check`"),
		harmless("interactive fast", "No effect on what it may do"),
	],
};

export const TINTINWEB: Table = {
	title: "@tintinweb/pi-subagents",
	rows: [
		...SHARED,
		renamed(OWN.disallowedTools, "disallowed_tools"),
		renamed(OWN.maxTurns, "max_turns"),
		OWN.isolation,
		honoured(
			"enabled",
			"`false` turns it off",
			flag,
			({ reading }, isOn) => {
				if (!isOn) reading.offIn = reading.sheet.path;
			},
			{ isSwitch: true, reset: OWN.disabled.reset },
		),
		honoured("exclude_extensions", "Extensions that do not load", list, (draft, except) =>
			draft.extensionChoices.push({ except }),
		),
		honoured("isolated", "No extensions, MCP tools, skills, context files or delegation", flag, (draft, isIsolated) => {
			if (!isIsolated) return;
			Object.assign(draft, { skills: [], contextFiles: false, extensionPaths: [] });
			draft.extensionChoices.push({ only: [], except: [] });
			draft.deniedTools.push("mcp__*");
			setDelegation(draft, false);
		}),
		honoured(
			"allowed_subagents",
			"It is a coordinator of these agents",
			flagOrList,
			(draft, agents) => {
				setDelegation(draft, agents !== false);
				if (Array.isArray(agents)) limitDelegation(draft, agents);
			},
			{ readsBlank: true, reset: OWN.canDelegate.reset },
		),
		renamed(BACKGROUND, "run_in_background"),
		harmless("display_name color", "Appearance"),
		harmless("prompt_mode", "Its prompt is always appended to pi's"),
		harmless("inherit_context", "Only a call forks"),
		harmless("persist_session output_transcript session_dir", "Every session is stored, in one place"),
	],
};
