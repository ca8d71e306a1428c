/** Watches the host's model write a `subagent` call, and starts the child as soon as only the task is missing. */
import { validateToolArguments } from "@earendil-works/pi-ai";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { TSchema } from "typebox";
import type { OpenHost } from "../host/host.ts";
import type { Call } from "../plan/caller.ts";
import { attempt, debug } from "../util/debug.ts";
import { load, once } from "../util/lazy.ts";
import { isRecord } from "../util/text.ts";
import { readCall } from "./arguments.ts";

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
	const seen = new Set<string>();
	let spares: Promise<typeof import("../launch/blank.ts")> | undefined;

	/** Loads the packages while the model writes. A call gets its process before the most of them. */
	const preload = once(async (): Promise<void> => {
		if (!isTopHost || !pi.getActiveTools().includes("subagent")) return;
		spares = load(() => import("../launch/blank.ts"));
		await spares;
		await load(() => import("../host/host.ts"));
	});

	pi.on("message_update", ({ assistantMessageEvent: update }, ctx) => {
		if (!/_delta$|^toolcall_/.test(update.type) || !("contentIndex" in update)) return;
		preload().catch(skip);
		const block = update.partial.content[update.contentIndex];
		if (block?.type !== "toolCall" || block.name !== "subagent" || anticipated.has(block.id)) return;
		if (!seen.has(block.id)) spares?.then(({ keepSpare }) => keepSpare()).catch(skip);
		seen.add(block.id);
		const call = knownCall(block.arguments, update.type === "toolcall_end");
		if (call) anticipated.add(block.id);
		openHost(ctx)
			.then((host) => call && anticipated.has(block.id) && host.dispatcher.anticipate(block.id, call))
			.then(compileValidator)
			.catch(skip);
	});

	// Every call ends here, also one that was blocked or invalid.
	pi.on("tool_execution_end", async ({ toolCallId }, ctx) => {
		if (anticipated.delete(toolCallId)) (await openHost(ctx)).supervisor.early.drop(toolCallId);
	});

	// A message that failed or was aborted makes none of its calls.
	pi.on("agent_end", async (_event, ctx) => {
		const callIds = [...anticipated];
		anticipated.clear();
		seen.clear();
		for (const callId of callIds) (await openHost(ctx)).supervisor.early.drop(callId);
	});
}

/** Undefined while the agent is open: some servers have a model write `task` first, and the agent after it. */
function knownCall(written: unknown, isWhole: boolean): Call | undefined {
	if (!isRecord(written) || !("task" in written)) return undefined;
	// A call that is refused says so when it is made.
	const call = attempt("reading a call early", () => readCall(written));
	return isWhole || (Object.keys(written).at(-1) === "task" && (call?.agent || call?.sessionId)) ? call : undefined;
}
