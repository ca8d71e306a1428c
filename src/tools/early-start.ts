/**
 * Watches the host's model stream a `subagent` tool call, and starts the child process as soon as every argument but
 * `task` is known. The child then starts up while the model is still writing the task.
 */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isEarlyStartAllowed } from "../domain/environment.ts";
import type { GetOrCreateHost } from "../host/host.ts";
import type { SubagentCall } from "../plan/caller.ts";
import { hasLatelyDelegatedIn } from "../store/delegating-projects.ts";
import { logDebugError, tryOrLog } from "../util/debug.ts";
import { importSerially, once } from "../util/lazy.ts";
import { afterFirstRequestIsSent } from "../util/pi-workarounds.ts";
import { isRecord } from "../util/text.ts";
import { parseSubagentCall } from "./arguments.ts";

/** Logs and ignores an error from preparing for a tool call. If the error matters, the real call reports it. */
const logPreparationError = (error: unknown): void => logDebugError("preparing for a call", error);

/**
 * Registers the event handlers that start a child process while its `subagent` call is still being streamed.
 * @param isTopHost Whether this pi is the one that the user started. A child pi preloads no modules for a possible
 * call, because loading them would delay its own answer.
 */
export function registerEarlyChildStart(pi: ExtensionAPI, openHost: GetOrCreateHost, isTopHost: boolean): void {
	const earlyCallIds = new Set<string>();
	const seenCallIds = new Set<string>();
	let hasSeenCall = false;
	const mayPrepare = (): boolean => isTopHost && pi.getActiveTools().includes("subagent");
	const loadBlankModule = once(() => importSerially(() => import("../launch/blank.ts")));

	/**
	 * Loads the host's modules and packages while the model streams its reply. The module that starts blank processes is
	 * loaded first, so that a spare can start before the slower modules have loaded.
	 */
	const preloadHostModules = once(async (): Promise<void> => {
		if (!mayPrepare()) return;
		await loadBlankModule();
		await importSerially(() => import("../host/host.ts"));
	});

	// A call that arrives whole leaves no time to prepare. Where one is likely, the first reply's time is used instead.
	const prepareForLikelyCall = async (ctx: ExtensionContext): Promise<void> => {
		if (hasSeenCall || !mayPrepare() || !isEarlyStartAllowed() || !hasLatelyDelegatedIn(ctx.cwd)) return;
		// The host is opened in the same step, since it is the host that ends the spare when pi quits.
		const loading = loadBlankModule().then(({ ensureSpareProcess }) => ensureSpareProcess());
		await Promise.all([openHost(ctx), loading]);
	};
	if (isTopHost) afterFirstRequestIsSent(pi, (ctx) => void prepareForLikelyCall(ctx).catch(logPreparationError));

	pi.on("message_update", ({ assistantMessageEvent: update }, ctx) => {
		if (!/_delta$|^toolcall_/.test(update.type) || !("contentIndex" in update)) return;
		preloadHostModules().catch(logPreparationError);
		const block = update.partial.content[update.contentIndex];
		if (block?.type !== "toolCall" || block.name !== "subagent" || earlyCallIds.has(block.id)) return;
		if (!seenCallIds.has(block.id) && mayPrepare())
			loadBlankModule()
				.then(({ ensureSpareProcess }) => ensureSpareProcess())
				.catch(logPreparationError);
		seenCallIds.add(block.id);
		hasSeenCall = true;
		const call = parseCallIfAgentIsKnown(block.arguments, update.type === "toolcall_end");
		if (call) earlyCallIds.add(block.id);
		openHost(ctx)
			.then((host) => call && earlyCallIds.has(block.id) && host.dispatcher.startChildEarly(block.id, call))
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
