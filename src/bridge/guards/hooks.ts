/**
 * Runs hooks at the start of a run, around its tool calls and at its end. The agent's own hooks run first, and then
 * those that the run inherits from the agents that delegated to it.
 */
import { contentText } from "@earendil-works/pi-ai";
import type { AgentHook, AgentLimits } from "../../domain/grant.ts";
import { SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { hookMatcherAccepts } from "../../domain/tool-patterns.ts";
import { judgeToolCallByRules, type ToolCall } from "../../rules/rules.ts";
import { toolCallWithResolvedPath } from "../../rules/tool-paths.ts";
import { abortIfRunStopped, addToolCallGuard, type BridgeContext } from "../bridge-context.ts";
import { runHookCommand } from "./hook-command.ts";
import { applyHookUpdatedInput, hookToolFieldsOf } from "./hook-input.ts";
import type { HookResult } from "./hook-output.ts";
import { askUserPermission } from "./permissions.ts";

/**
 * How often Stop hooks may reject the final answer before the run fails. Without a limit, a hook that always blocks
 * would keep the agent spending forever.
 */
const MAX_STOP_BLOCKS = 5;

/**
 * Registers the tool call hooks and Stop hooks, and runs the SubagentStart hooks. Throws if one of those blocks the
 * run.
 */
export async function installAgentHooks(bridge: BridgeContext): Promise<void> {
	installToolHooks(bridge);
	if (bridge.job.runsOnlyChecks) return;
	installStopHooks(bridge);
	const startResults = await runMatchingHooks(bridge, ["SubagentStart"], {});
	const refusal = joinResults(startResults, "block") || joinResults(startResults, "halt");
	if (refusal) throw new Error(`Its SubagentStart hook blocked the run: ${refusal}`);
	const content = joinResults(startResults, "context");
	if (content)
		bridge.pi.on("before_agent_start", () => ({ message: { customType: "subagent-hook", content, display: true } }));
}

function installToolHooks(bridge: BridgeContext): void {
	const { pi } = bridge;
	/** The context text from PreToolUse hooks by tool call ID, which is appended to that call's result. */
	const contextByToolCall = new Map<string, string>();
	let haltReason = "";
	const recordHalt = (results: HookResult[]): HookResult[] => {
		haltReason ||= joinResults(results, "halt");
		if (haltReason) bridge.ending ??= { status: "stopped", cause: `A hook stopped it: ${haltReason.slice(0, 2000)}` };
		return results;
	};
	pi.on("context_with_system", (_event, ctx) => void (haltReason && ctx.abort()));

	addToolCallGuard(bridge, async ({ toolName: tool, toolCallId, input }, ctx) => {
		const call = { tool, input, cwd: ctx.cwd };
		const results = haltReason
			? []
			: recordHalt(await runMatchingHooks(bridge, ["PreToolUse"], { tool_use_id: toolCallId }, call));
		if (haltReason) return { block: true, terminate: true, reason: `A hook stopped the run: ${haltReason}` };
		const reason = joinResults(results, "block");
		if (reason) return { block: true, reason };
		if (joinResults(results, "context")) contextByToolCall.set(toolCallId, joinResults(results, "context"));
		return results.some((result) => result.ask) ? askUserPermission(bridge, tool, input, ctx.signal) : undefined;
	});

	pi.on("tool_result", async ({ toolName: tool, toolCallId, input, content, isError, structuredContent }, ctx) => {
		const outcome = isError
			? { error: contentText(content) }
			: { tool_response: structuredContent ?? contentText(content) };
		const event = isError ? "PostToolUseFailure" : "PostToolUse";
		const results = recordHalt(
			await runMatchingHooks(bridge, [event], { tool_use_id: toolCallId, ...outcome }, { tool, input, cwd: ctx.cwd }),
		);
		const hookTexts = [
			contextByToolCall.get(toolCallId),
			joinResults(results, "block"),
			joinResults(results, "context"),
		].filter(Boolean);
		contextByToolCall.delete(toolCallId);
		const hookContent = hookTexts.length > 0 ? [{ type: "text", text: `Hook: ${hookTexts.join("\n")}` } as const] : [];
		const text = results.findLast((result) => result.updatedOutput !== undefined)?.updatedOutput;
		// When a hook replaces a tool's output, `structuredContent` is dropped, because a codemode script could otherwise
		// read in it what the hook removed.
		if (text !== undefined) return { content: [{ type: "text", text }, ...hookContent] };
		return hookContent.length > 0 ? { content: [...content, ...hookContent], structuredContent } : undefined;
	});
}

function installStopHooks(bridge: BridgeContext): void {
	let blocks = 0;
	bridge.finishGuards.push(async (answer) => {
		const event = { stop_hook_active: blocks > 0, last_assistant_message: answer };
		const results = await runMatchingHooks(bridge, ["Stop", "SubagentStop"], event);
		const reason = joinResults(results, "block") || joinResults(results, "context");
		if (joinResults(results, "halt"))
			bridge.link.note(`A Stop hook ended it: ${joinResults(results, "halt").slice(0, 2000)}`);
		if (!reason || joinResults(results, "halt")) return undefined;
		return ++blocks > MAX_STOP_BLOCKS
			? { fail: `Its Stop hook blocked ${blocks} times: ${reason.slice(0, 2000)}` }
			: { retry: `Stop hook: ${reason}` };
	});
}

/**
 * Runs the hooks that match the events, one after another. Each hook sees the tool call, or the tool's output, as
 * earlier hooks rewrote it. Inherited hooks run last, so an agent's own hook cannot rewrite a call after
 * its parent's hook has approved it.
 */
async function runMatchingHooks(
	bridge: BridgeContext,
	events: AgentHook["event"][],
	event: Record<string, unknown>,
	toolCall?: ToolCall,
): Promise<HookResult[]> {
	const results: HookResult[] = [];
	const alreadyRun = new Set<string>();
	for (const limits of bridge.job.grant.limits) {
		for (const hook of limits.hooks) {
			if (!events.includes(hook.event)) continue;
			const call = toolCall && (await toolCallWithResolvedPath(toolCall, bridge.executor.hasEntry));
			if (!hookApplies(hook, limits, call)) continue;
			const cwd = hook.event === "PreToolUse" ? limits.guardCwd : limits.cwd;
			// A run can have the same hook twice, as when an agent delegates to another instance of itself. The hook runs
			// only once for the same directory and tool arguments.
			const key = JSON.stringify([Object.entries(hook).sort(), cwd, call?.input]);
			if (alreadyRun.has(key)) continue;
			alreadyRun.add(key);
			const output = results.findLast((earlier) => earlier.updatedOutput !== undefined)?.updatedOutput;
			const outcome = output !== undefined && { [hook.event === "PostToolUse" ? "tool_response" : "error"]: output };
			const result = await runHook(bridge, hook, cwd, { ...event, ...outcome, ...(call && hookToolFieldsOf(call)) });
			if (call && hook.event === "PreToolUse" && result.updatedInput !== undefined) {
				const obstacle = applyHookUpdatedInput(call, result.updatedInput);
				if (obstacle) result.block ??= `Blocked: a hook rewrote this call, and that cannot be applied: ${obstacle}`;
			}
			results.push(result);
		}
	}
	return results;
}

/** Whether a hook's matcher and condition select the tool call or, for an event without a tool call, the agent. */
function hookApplies(
	{ event, matcher, condition }: AgentHook,
	{ agent, roots }: AgentLimits,
	call: ToolCall | undefined,
): boolean {
	// A Stop hook always applies, because Claude Code ignores its matcher.
	if (!call) return event === "Stop" || hookMatcherAccepts(matcher, agent);
	if (!hookMatcherAccepts(matcher, call.tool)) return false;
	if (!condition || judgeToolCallByRules(condition, call, roots) === "deny") return true;
	// A shell command's variables and substitutions cannot be evaluated before it runs. So a hook whose condition looks
	// at a command's arguments runs for every command that has a `$` or a backtick.
	const hasExpansion = SHELL_TOOLS.includes(call.tool) && /[$`]/.test(String(call.input.command));
	return hasExpansion && condition.some(({ tool, pattern }) => tool === call.tool && /\s[^*]/.test(pattern ?? ""));
}

/** Runs one hook inside a recording step, notes its failure or message, and applies its policy on failure. */
async function runHook(
	bridge: BridgeContext,
	hook: AgentHook,
	cwd: string,
	event: Record<string, unknown>,
): Promise<HookResult> {
	const { link, steps } = bridge;
	const result = await link.waitFor(
		"a hook",
		steps.recordDuring(() => runHookCommand(bridge, hook, cwd, event)),
	);
	const topic = `The ${hook.event} hook \`${hook.command.slice(0, 100)}\``;
	if (result.error && !(await abortIfRunStopped(bridge))) link.note(`${topic} failed: ${result.error}`, topic);
	else if (result.message) link.note(`${topic} says: ${result.message.slice(0, 500)}`, topic);
	if (hook.onlyAdvises) return { context: result.context };
	const mustBlock = hook.blocksOnFailure || (result.neverJudged && hook.event === "PreToolUse");
	return result.error && mustBlock ? { block: `Blocked: a ${hook.event} hook failed: ${result.error}` } : result;
}

function joinResults(results: HookResult[], part: "block" | "halt" | "context"): string {
	return results.flatMap((result) => result[part] ?? []).join("\n");
}
