/**
 * Watches the host's model stream a `subagent` tool call, and starts the child process as soon as every argument but
 * `task` is known. The child then starts up while the model is still writing the task.
 */
import { validateToolArguments } from "@earendil-works/pi-ai";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { TSchema } from "typebox";
import type { GetOrCreateHost } from "../host/host.ts";
import type { SubagentCall } from "../plan/caller.ts";
import { logDebugError, tryOrLog } from "../util/debug.ts";
import { importSerially, once } from "../util/lazy.ts";
import { isRecord } from "../util/text.ts";
import { parseSubagentCall } from "./arguments.ts";

/** Logs and ignores an error from preparing for a tool call. If the error matters, the real call reports it. */
const logPreparationError = (error: unknown): void => logDebugError("preparing for a call", error);

/**
 * Registers the event handlers that start a child process while its `subagent` call is still being streamed.
 * @param isTopHost Whether this pi is the one that the user started. A child pi preloads no modules for a possible
 * call, because loading them would delay its own answer.
 */
export function registerEarlyChildStart(
	pi: ExtensionAPI,
	openHost: GetOrCreateHost,
	parameters: TSchema,
	isTopHost: boolean,
): void {
	// pi compiles a tool's argument validator at the tool's first call, while an early child would be waiting for its
	// task. Validating a dummy call does that compilation ahead of time.
	const compileValidator = once(() =>
		validateToolArguments(
			{ name: "subagent", description: "", parameters },
			{ type: "toolCall", id: "", name: "subagent", arguments: { task: "" } },
		),
	);
	const earlyCallIds = new Set<string>();
	const seenCallIds = new Set<string>();
	let blankModule: Promise<typeof import("../launch/blank.ts")> | undefined;

	/**
	 * Loads the host's modules and packages while the model streams its reply. The module that starts blank processes is
	 * loaded first, so that a spare can start before the slower modules have loaded.
	 */
	const preloadHostModules = once(async (): Promise<void> => {
		if (!isTopHost || !pi.getActiveTools().includes("subagent")) return;
		blankModule = importSerially(() => import("../launch/blank.ts"));
		await blankModule;
		await importSerially(() => import("../host/host.ts"));
	});

	pi.on("message_update", ({ assistantMessageEvent: update }, ctx) => {
		if (!/_delta$|^toolcall_/.test(update.type) || !("contentIndex" in update)) return;
		preloadHostModules().catch(logPreparationError);
		const block = update.partial.content[update.contentIndex];
		if (block?.type !== "toolCall" || block.name !== "subagent" || earlyCallIds.has(block.id)) return;
		if (!seenCallIds.has(block.id))
			blankModule?.then(({ ensureSpareProcess }) => ensureSpareProcess()).catch(logPreparationError);
		seenCallIds.add(block.id);
		const call = parseCallIfAgentIsKnown(block.arguments, update.type === "toolcall_end");
		if (call) earlyCallIds.add(block.id);
		openHost(ctx)
			.then((host) => call && earlyCallIds.has(block.id) && host.dispatcher.startChildEarly(block.id, call))
			.then(compileValidator)
			.catch(logPreparationError);
	});

	// pi emits `tool_execution_end` for every tool call, even a blocked or invalid one, so any early child that the call
	// did not use is discarded here.
	pi.on("tool_execution_end", async ({ toolCallId }, ctx) => {
		if (earlyCallIds.delete(toolCallId)) (await openHost(ctx)).supervisor.earlyChildren.drop(toolCallId);
	});

	// pi executes none of the tool calls in a failed or aborted assistant message, so discard their early children.
	pi.on("agent_end", async (_event, ctx) => {
		const callIds = [...earlyCallIds];
		earlyCallIds.clear();
		seenCallIds.clear();
		for (const callId of callIds) (await openHost(ctx)).supervisor.earlyChildren.drop(callId);
	});
}

/**
 * Parses the partly streamed arguments of a `subagent` call. Returns undefined while the choice of agent could still
 * change, because some model servers emit `task` first and `agent` after it.
 */
function parseCallIfAgentIsKnown(partialArguments: unknown, isComplete: boolean): SubagentCall | undefined {
	if (!isRecord(partialArguments) || !("task" in partialArguments)) return undefined;
	// Errors from invalid arguments are ignored here, because the finished tool call reports them to the model.
	const call = tryOrLog("reading a call early", () => parseSubagentCall(partialArguments));
	return isComplete || (Object.keys(partialArguments).at(-1) === "task" && (call?.agent || call?.sessionId))
		? call
		: undefined;
}
