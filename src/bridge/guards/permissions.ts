/**
 * Enforces the permission modes and rules of the run's grant on every tool call, including the calls of codemode
 * scripts, and on the results of `grep`.
 */
import { join } from "node:path";
import type { ToolCallEventResult } from "@earendil-works/pi-coding-agent";
import type { AgentLimits, PermissionRule, RuleEffect } from "../../domain/grant.ts";
import { EDIT_TOOLS, isApplyUndoOrDiscard, isReadOnlyTool, MEMORY_TOOL, SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import {
	judgeIndirectFileAccess,
	judgeToolCallByRules,
	strictestRuleEffect,
	type ToolCall,
} from "../../rules/rules.ts";
import { resolveToolPath, toolCallWithResolvedPath } from "../../rules/tool-paths.ts";
import { importSerially } from "../../util/lazy.ts";
import { isInside, realPath } from "../../util/paths.ts";
import { isRecord, joinFirstItems, matchesWildcard, pluralize } from "../../util/text.ts";
import { addToolCallGuard, type BridgeContext, refuseToolCall } from "../bridge-context.ts";

type ToolInput = Record<string, unknown>;

/**
 * Matches the line number after the file name in `grep` output, as in `file:12: text` and `file-13- text`. A file name
 * can contain the same pattern, so every match in a line is tried.
 */
const GREP_LINE_NUMBER = /:\d+: |-\d+- /g;

/**
 * Installs the guard that allows a tool call, refuses it or asks the user, whichever is the strictest decision of any
 * rule set or permission mode.
 */
export function enforcePermissions(bridge: BridgeContext): void {
	const { pi, job } = bridge;
	const { limits } = job.grant;
	addToolCallGuard(bridge, async ({ toolName: tool, input }, ctx) => {
		const agentNames = await namesOfAgent(bridge, tool, input);
		const call = await toolCallWithResolvedPath({ tool, input, cwd: ctx.cwd, agentNames }, bridge.executor.hasEntry);
		const exempt = tool === MEMORY_TOOL || tool === "subagent_control";
		const byRules = limits.flatMap((agentLimits) =>
			agentLimits.ruleSets.map((rules) => ({
				agentLimits,
				rules,
				effect: exempt ? "allow" : judgeToolCallByRules(rules, call, agentLimits.roots),
			})),
		);
		const denial = byRules.find(({ effect }) => effect === "deny");
		if (denial) {
			const whose =
				denial.agentLimits.agent === job.agent
					? "this agent's rules"
					: `the rules of ${denial.agentLimits.agent}, which started you,`;
			return refuseToolCall(
				`${whose} do not allow this ${tool} call.${explainDenial(denial.rules, call, denial.agentLimits.roots)}`,
			);
		}

		const onlyReads = isReadOnlyTool(pi, tool) && !isApplyUndoOrDiscard(tool, input);
		const byModes = onlyReads ? [] : limits.map((agentLimits) => judgeByMode(agentLimits, call));
		const verdict = strictestRuleEffect([...byRules.map(({ effect }) => effect), ...byModes]);
		if (verdict === "allow") return undefined;
		if (verdict === "deny") return refuseToolCall(`plan mode allows only tools that read, and ${tool} is not one.`);
		return askUserPermission(bridge, tool, input, ctx.signal);
	});
	filterSearchResults(bridge);
}

/** Removes, from the result of a `grep` over a directory, the lines of files that the agent may not read. */
function filterSearchResults({ pi, job, executor }: BridgeContext): void {
	const isHidden = (path: string): boolean =>
		job.grant.limits.some(({ ruleSets, roots }) =>
			ruleSets.some((rules) => judgeIndirectFileAccess(rules, "read", path, roots) !== "allow"),
		);
	pi.on("tool_result", async ({ toolName, input, content, isError }, ctx) => {
		if (toolName !== "grep" || isError) return undefined;
		const searched = await resolveToolPath(toolName, String(input.path || "."), ctx.cwd, executor.hasEntry);
		// If the searched path is itself restricted, the `grep` call ran only because the user approved it, so its result
		// is not filtered.
		if (isHidden(searched)) return undefined;
		const lines = content.flatMap((block) => (block.type === "text" ? block.text.split("\n") : []));
		const shown = lines.filter(
			(line) =>
				![...line.matchAll(GREP_LINE_NUMBER)].some(({ index }) => isHidden(join(searched, line.slice(0, index)))),
		);
		if (shown.length === lines.length) return undefined;
		shown.push(`[Left out: ${pluralize(lines.length - shown.length, "line")} of files that you may not read.]`);
		return { content: [{ type: "text", text: shown.join("\n") }], details: {} };
	});
}

/**
 * All names of the agent that a `subagent` call delegates to, since a rule may use another alias than the call does.
 * A forked skill also goes by the names of the agent that runs it.
 * Undefined for other tools, and when no rule names an agent.
 */
async function namesOfAgent(
	{ pi, job: { grant, project, knownTools, family } }: BridgeContext,
	tool: string,
	{ agent }: ToolInput,
): Promise<string[] | undefined> {
	const hasAgentRules = grant.limits.some(({ ruleSets }) =>
		ruleSets.flat().some((rule) => rule.tool === tool && rule.pattern),
	);
	if (tool !== "subagent" || typeof agent !== "string" || !hasAgentRules) return undefined;
	const { AgentCatalog } = await importSerially(() => import("../../agents/catalog.ts"));
	const { findAgentFiles } = await importSerially(() => import("../../agents/sources/listing.ts"));
	const catalog = new AgentCatalog(findAgentFiles(project), knownTools);
	const { findForkedSkill, skillNameIn } = await importSerially(() => import("../../agents/skills/forked.ts"));
	const skill = findForkedSkill(pi, skillNameIn(agent) ?? "");
	const entry = catalog.entryNamed(skill ? (skill.agent ?? "general-purpose") : agent, family);
	return entry && [...(skill ? [`skill:${skill.name}`] : []), ...catalog.namesResolvingTo(entry, family)];
}

/** What an agent's permission mode decides for a tool call that is not known to be read-only. */
function judgeByMode({ permissionMode: mode, cwd: granted }: AgentLimits, { tool, file }: ToolCall): RuleEffect {
	if (mode === "default") return "allow";
	if (mode === "plan") return "deny";
	if (mode !== "acceptEdits" || !EDIT_TOOLS.includes(tool) || file === undefined) return "ask";
	return isInside(realPath(file), realPath(granted)) ? "allow" : "ask";
}

/**
 * Asks the user to approve a tool call. Resolves with undefined if the user allows it, and otherwise with the result
 * that blocks it.
 */
export async function askUserPermission(
	{ link, job, steps }: BridgeContext,
	tool: string,
	input: ToolInput,
	signal?: AbortSignal,
): Promise<ToolCallEventResult | undefined> {
	if (job.grant.limits.some(({ permissionMode }) => permissionMode === "dontAsk"))
		return refuseToolCall(`${tool} needs approval, and this run may not ask (dontAsk).`);
	const question = {
		kind: "permission",
		sessionId: job.sessionId,
		tool,
		detail: formatForApproval(tool, input),
	} as const;
	const { choice, text, problem } = await steps.pauseRecording(() => link.ask(question, signal));
	if (problem) link.note(problem);
	if (choice === "nobody")
		return refuseToolCall(
			`${tool} needs a person's approval${problem ? `. ${problem}` : ", and nobody is there to give it."}`,
		);
	if (choice !== "deny") return undefined;
	// The user's reason for a denial may suggest another approach, so the message omits the usual "Do not work around
	// this".
	return text
		? { block: true, reason: `Refused: the user denied this call, and says: ${text}` }
		: refuseToolCall("the user denied this call.");
}

/**
 * Explains to the agent why rules denied a tool call. Names the banned pattern that matched, so that the agent can
 * still run the rest of a command, or else lists the allowed patterns.
 */
function explainDenial(rules: PermissionRule[], call: ToolCall, roots: string[]): string {
	const { tool } = call;
	const ban = rules.findLast((rule) => rule.pattern && judgeToolCallByRules([rule], call, roots) === "deny");
	if (ban && (tool !== "subagent" || call.input.agent)) return ` \`${ban.pattern}\` is banned.`;
	const isAllowList = rules.some((rule) => rule.effect === "deny" && !rule.pattern && matchesWildcard(rule.tool, tool));
	const patterns = rules.flatMap((rule) =>
		isAllowList && rule.tool === tool && rule.effect === "allow" ? (rule.pattern ?? []) : [],
	);
	if (patterns.length === 0) return tool === "subagent" ? " A resume must name its agent." : "";
	return ` It allows ${joinFirstItems(patterns, 20)}${SHELL_TOOLS.includes(tool) ? ", each alone or joined by |, and with none of ; & < > ( ) { } $ ` \\, even in quotes, and no | in quotes. You may rewrite the command to fit that" : ""}.`;
}

/** Formats a tool call for the user's approval: a command line, a diff for `write` and `edit`, or else JSON. */
function formatForApproval(tool: string, input: ToolInput): string {
	const prefixLines = (sign: string, text: unknown): string => String(text).replace(/^/gm, `${sign} `);
	if (SHELL_TOOLS.includes(tool)) return `$ ${input.command}`;
	if (tool === "write") return `${input.path}\n${prefixLines("+", input.content)}`;
	if (tool !== "edit" || !Array.isArray(input.edits)) return JSON.stringify(input, null, 1);
	const changes = input.edits
		.filter(isRecord)
		.map((edit) => `${prefixLines("-", edit.oldText)}\n${prefixLines("+", edit.newText)}`);
	return [input.path, ...changes].join("\n");
}
