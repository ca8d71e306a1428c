/** Runs the agent's hooks at their moments. */
import { contentText } from "@earendil-works/pi-ai";
import type { Hook } from "../../domain/grant.ts";
import { matcherAccepts } from "../../domain/tool-kinds.ts";
import { abortIfStopped, type Scope } from "../scope.ts";
import { describeToolCall, type HookResult, runHookCommand, updateInput } from "./hook-command.ts";
import { askPerson } from "./permissions.ts";

/** A Stop hook that never relents would otherwise spend without end. */
const MAX_STOP_BLOCKS = 5;

export async function runHooks(scope: Scope): Promise<void> {
	const { pi, job } = scope;

	/** What PreToolUse hooks have to say about a call, which the agent reads with its result. */
	const remarks = new Map<string, string>();

	pi.on("tool_call", async ({ toolName, toolCallId, input }, ctx) => {
		const results = await fire(scope, ["PreToolUse"], toolName, describeToolCall(toolName, input, ctx.cwd));
		const silent = results.find((result) => result.neverJudged);
		const reason = silent ? `Blocked: a PreToolUse hook failed: ${silent.error}` : gather(results, "block");
		if (reason) return { block: true, reason };
		for (const { updatedInput } of results) if (updatedInput) updateInput(input, updatedInput);
		if (gather(results, "context")) remarks.set(toolCallId, gather(results, "context"));
		return results.some((result) => result.ask) ? askPerson(scope, toolName, input, ctx.signal) : undefined;
	});

	pi.on("tool_result", async ({ toolName, toolCallId, input, content, isError, structuredContent }, ctx) => {
		const event = {
			...describeToolCall(toolName, input, ctx.cwd),
			tool_response: structuredContent ?? contentText(content),
		};
		const results = isError ? [] : await fire(scope, ["PostToolUse"], toolName, event);
		const text = [remarks.get(toolCallId), gather(results, "block"), gather(results, "context")]
			.filter(Boolean)
			.join("\n");
		remarks.delete(toolCallId);
		return text ? { content: [...content, { type: "text", text: `Hook: ${text}` }], structuredContent } : undefined;
	});

	let blocks = 0;
	scope.finishGuards.push(async (answer) => {
		const event = { stop_hook_active: blocks > 0, last_assistant_message: answer };
		const reason = gather(await fire(scope, ["Stop", "SubagentStop"], job.agent, event), "block");
		if (!reason) return undefined;
		return ++blocks > MAX_STOP_BLOCKS
			? { fail: `Its Stop hook blocked ${blocks} times: ${reason.slice(0, 2000)}` }
			: { retry: `Stop hook: ${reason}` };
	});

	const started = await fire(scope, ["SubagentStart"], job.agent, {});
	if (gather(started, "block")) throw new Error(`Its SubagentStart hook blocked the run: ${gather(started, "block")}`);
	const content = gather(started, "context");
	if (content)
		pi.on("before_agent_start", () => ({ message: { customType: "subagent-hook", content, display: true } }));
}

async function fire(
	scope: Scope,
	events: Hook["event"][],
	subject: string,
	event: Record<string, unknown>,
): Promise<HookResult[]> {
	const results: HookResult[] = [];
	for (const hook of scope.job.grant.hooks) {
		// Claude Code ignores the matcher of a Stop hook.
		if (!events.includes(hook.event) || (hook.event !== "Stop" && !matcherAccepts(hook.matcher, subject))) continue;
		const result = await scope.link.waitFor(
			"a hook",
			scope.steps.during(() => runHookCommand(scope, hook, event)),
		);
		if (result.error && !(await abortIfStopped(scope))) {
			const topic = `The ${hook.event} hook \`${hook.command.slice(0, 100)}\``;
			scope.link.note(`${topic} failed: ${result.error}`, topic);
		}
		results.push(result);
	}
	return results;
}

function gather(results: HookResult[], part: "block" | "context"): string {
	return results.flatMap((result) => result[part] ?? []).join("\n");
}
