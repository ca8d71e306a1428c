/** Watches the host's model write a `subagent` call, and starts the child as soon as only the task is missing. */
import { type AssistantMessage, validateToolArguments } from "@earendil-works/pi-ai";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { TSchema } from "typebox";
import type { OpenHost } from "../host/host.ts";
import type { Call } from "../plan/caller.ts";
import { attempt, debug } from "../util/debug.ts";
import { load, once } from "../util/lazy.ts";
import { isRecord } from "../util/text.ts";
import { readCall } from "./arguments.ts";

type Block = AssistantMessage["content"][number];

/** If loading fails, the call itself says so. */
const skip = (error: unknown): void => debug("preparing for a call", error);

/** @param isTopHost A child loads nothing ahead of a call, since that would only delay its own answer. */
export function startChildrenEarly(
	pi: ExtensionAPI,
	openHost: OpenHost,
	parameters: TSchema,
	isTopHost: boolean,
): void {
	// pi compiles a tool's validator at its first call, which would be the moment that the child is waiting for.
	const compileValidator = once(() =>
		validateToolArguments(
			{ name: "subagent", description: "", parameters },
			{ type: "toolCall", id: "", name: "subagent", arguments: { task: "" } },
		),
	);
	const anticipated = new Set<string>();
	let isTurnOver = false;
	let cancelHeadStart = (): void => {};

	/** Loads the packages while the model writes. A call that is whole already gets its process before the most of them. */
	const preload = once(async (reply: Block[], cwd: string): Promise<void> => {
		if (!isTopHost || !pi.getActiveTools().includes("subagent")) return;
		const headStart = await load(() => import("../child/head-start.ts"));
		const call = reply.map(callUpToTask).find(Boolean);
		// The turn may have ended meanwhile.
		if (call && !isTurnOver && !call.sessionId && !call.fork && !call.worktree && !call.cwd) {
			headStart.giveHeadStart(String(call.agent ?? "general-purpose"), cwd);
			cancelHeadStart = headStart.cancelHeadStart;
		}
		await load(() => import("../host/host.ts"));
	});

	pi.on("message_update", ({ assistantMessageEvent: update }, ctx) => {
		if (update.type !== "text_delta" && update.type !== "thinking_delta" && update.type !== "toolcall_delta") return;
		isTurnOver = false;
		preload(update.partial.content, ctx.cwd).catch(skip);
		const block = update.partial.content[update.contentIndex];
		if (block?.type !== "toolCall" || block.name !== "subagent" || anticipated.has(block.id)) return;
		const call = callUpToTask(block);
		if (call) anticipated.add(block.id);
		openHost(ctx)
			.then((host) => call && anticipated.has(block.id) && host.anticipate(block.id, call))
			.then(compileValidator)
			.catch(skip);
	});

	// Every call ends here, also one that was blocked or invalid.
	pi.on("tool_execution_end", async ({ toolCallId }, ctx) => {
		if (!anticipated.delete(toolCallId)) return;
		if (anticipated.size === 0) cancelHeadStart();
		(await openHost(ctx)).abandon(toolCallId);
	});

	// A message that failed or was aborted makes none of its calls.
	pi.on("agent_end", async (_event, ctx) => {
		const callIds = [...anticipated];
		anticipated.clear();
		isTurnOver = true;
		cancelHeadStart();
		for (const callId of callIds) (await openHost(ctx)).abandon(callId);
	});
}

/** Undefined unless the block is a `subagent` call whose arguments have reached `task`. */
function callUpToTask(block: Block): Call | undefined {
	const isCall = block.type === "toolCall" && block.name === "subagent";
	if (!isCall || !isRecord(block.arguments) || !("task" in block.arguments)) return undefined;
	// A call that is refused says so when it is made.
	return attempt("reading a call early", () => readCall(block.arguments));
}
