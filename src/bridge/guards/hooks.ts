/** Runs a run's hooks at their moments: its own agent's, then those that it has from above. */
import { contentText } from "@earendil-works/pi-ai";
import type { Hook, Limits } from "../../domain/grant.ts";
import { SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { matcherAccepts } from "../../domain/tool-patterns.ts";
import { judgeByRules, type ToolCall } from "../../rules/rules.ts";
import { abortIfStopped, guardCalls, type Scope } from "../scope.ts";
import { runHookCommand } from "./hook-command.ts";
import { describeToolCall, updateInput } from "./hook-input.ts";
import type { HookResult } from "./hook-output.ts";
import { askPerson } from "./permissions.ts";

/** A Stop hook that never relents would otherwise spend without end. */
const MAX_STOP_BLOCKS = 5;

export async function runHooks(scope: Scope): Promise<void> {
	guardToolCalls(scope);
	guardTheEnd(scope);
	const started = await fire(scope, ["SubagentStart"], {});
	const refusal = gather(started, "block") || gather(started, "halt");
	if (refusal) throw new Error(`Its SubagentStart hook blocked the run: ${refusal}`);
	const content = gather(started, "context");
	if (content)
		scope.pi.on("before_agent_start", () => ({ message: { customType: "subagent-hook", content, display: true } }));
}

function guardToolCalls(scope: Scope): void {
	const { pi } = scope;
	/** What PreToolUse hooks have to say about a call, which the agent reads with its result. */
	const remarks = new Map<string, string>();
	let halted = "";
	const heed = (results: HookResult[]): HookResult[] => {
		halted ||= gather(results, "halt");
		if (halted) scope.ending ??= { status: "stopped", cause: `A hook stopped it: ${halted.slice(0, 2000)}` };
		return results;
	};
	pi.on("context_with_system", (_event, ctx) => void (halted && ctx.abort()));

	guardCalls(scope, async ({ toolName: tool, toolCallId, input }, ctx) => {
		const call = { tool, input, cwd: ctx.cwd };
		const results = halted ? [] : heed(await fire(scope, ["PreToolUse"], { tool_use_id: toolCallId }, call));
		if (halted) return { block: true, terminate: true, reason: `A hook stopped the run: ${halted}` };
		const reason = gather(results, "block");
		if (reason) return { block: true, reason };
		if (gather(results, "context")) remarks.set(toolCallId, gather(results, "context"));
		return results.some((result) => result.ask) ? askPerson(scope, tool, input, ctx.signal) : undefined;
	});

	pi.on("tool_result", async ({ toolName: tool, toolCallId, input, content, isError, structuredContent }, ctx) => {
		const outcome = isError
			? { error: contentText(content) }
			: { tool_response: structuredContent ?? contentText(content) };
		const event = isError ? "PostToolUseFailure" : "PostToolUse";
		const results = heed(
			await fire(scope, [event], { tool_use_id: toolCallId, ...outcome }, { tool, input, cwd: ctx.cwd }),
		);
		const said = [remarks.get(toolCallId), gather(results, "block"), gather(results, "context")].filter(Boolean);
		remarks.delete(toolCallId);
		const remark = said.length > 0 ? [{ type: "text", text: `Hook: ${said.join("\n")}` } as const] : [];
		const text = results.findLast((result) => result.updatedOutput !== undefined)?.updatedOutput;
		// The structured form would show a script what the hook has taken out.
		if (text !== undefined) return { content: [{ type: "text", text }, ...remark] };
		return remark.length > 0 ? { content: [...content, ...remark], structuredContent } : undefined;
	});
}

function guardTheEnd(scope: Scope): void {
	let blocks = 0;
	scope.finishGuards.push(async (answer) => {
		const event = { stop_hook_active: blocks > 0, last_assistant_message: answer };
		const results = await fire(scope, ["Stop", "SubagentStop"], event);
		const reason = gather(results, "block") || gather(results, "context");
		if (gather(results, "halt")) scope.link.note(`A Stop hook ended it: ${gather(results, "halt").slice(0, 2000)}`);
		if (!reason || gather(results, "halt")) return undefined;
		return ++blocks > MAX_STOP_BLOCKS
			? { fail: `Its Stop hook blocked ${blocks} times: ${reason.slice(0, 2000)}` }
			: { retry: `Stop hook: ${reason}` };
	});
}

/** Each hook sees a call as those before it have left it, so a child's hook cannot rewrite what its parent's has passed. */
async function fire(
	scope: Scope,
	events: Hook["event"][],
	event: Record<string, unknown>,
	call?: ToolCall,
): Promise<HookResult[]> {
	const results: HookResult[] = [];
	const fired = new Set<string>();
	for (const limits of scope.job.grant.limits) {
		for (const hook of limits.hooks) {
			if (!events.includes(hook.event) || !applies(hook, limits, call)) continue;
			const cwd = hook.event === "PreToolUse" ? limits.guardCwd : limits.cwd;
			// A run may have one hook twice, as when an agent delegates to its own kind. It judges each form of a call once.
			const key = JSON.stringify([Object.entries(hook).sort(), cwd, call?.input]);
			if (fired.has(key)) continue;
			fired.add(key);
			const result = await runOne(scope, hook, cwd, { ...event, ...(call && describeToolCall(call)) });
			if (call && hook.event === "PreToolUse" && result.updatedInput) updateInput(call, result.updatedInput);
			results.push(result);
		}
	}
	return results;
}

function applies({ event, matcher, condition }: Hook, { agent, roots }: Limits, call: ToolCall | undefined): boolean {
	// Claude Code ignores the matcher of a Stop hook.
	if (!call) return event === "Stop" || matcherAccepts(matcher, agent);
	if (!matcherAccepts(matcher, call.tool)) return false;
	if (!condition || judgeByRules(condition, call, roots) === "deny") return true;
	// What a variable or a substitution adds to a command is not known before it runs.
	const isOpaque = SHELL_TOOLS.includes(call.tool) && /[$`]/.test(String(call.input.command));
	return isOpaque && condition.some(({ tool, pattern }) => tool === call.tool && /\s[^*]/.test(pattern ?? ""));
}

async function runOne(scope: Scope, hook: Hook, cwd: string, event: Record<string, unknown>): Promise<HookResult> {
	const { link, steps } = scope;
	const result = await link.waitFor(
		"a hook",
		steps.during(() => runHookCommand(scope, hook, cwd, event)),
	);
	const topic = `The ${hook.event} hook \`${hook.command.slice(0, 100)}\``;
	if (result.error && !(await abortIfStopped(scope))) link.note(`${topic} failed: ${result.error}`, topic);
	else if (result.message) link.note(`${topic} says: ${result.message.slice(0, 500)}`, topic);
	if (hook.onlyAdvises) return { context: result.context };
	const mustBlock = hook.blocksOnFailure || (result.neverJudged && hook.event === "PreToolUse");
	return result.error && mustBlock ? { block: `Blocked: a ${hook.event} hook failed: ${result.error}` } : result;
}

function gather(results: HookResult[], part: "block" | "halt" | "context"): string {
	return results.flatMap((result) => result[part] ?? []).join("\n");
}
