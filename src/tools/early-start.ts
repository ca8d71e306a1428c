/** Watches the host's model write a `subagent` call, and starts the child as soon as only the task is missing. */
import { validateToolArguments } from "@earendil-works/pi-ai";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { TSchema } from "typebox";
import type { OpenHost } from "../host/host.ts";
import { debug } from "../util/debug.ts";
import { load, once } from "../util/lazy.ts";
import { isRecord } from "../util/text.ts";
import { readCall } from "./arguments.ts";

/** @param preloads Whether to load the packages during the first reply. A child would only delay its own answer. */
export function startChildrenEarly(pi: ExtensionAPI, openHost: OpenHost, parameters: TSchema, preloads: boolean): void {
	// pi compiles a tool's validator at its first call, which would be the moment that the child is waiting for.
	const compileValidator = once(() =>
		validateToolArguments(
			{ name: "subagent", description: "", parameters },
			{ type: "toolCall", id: "", name: "subagent", arguments: { task: "" } },
		),
	);
	// If loading fails, the call itself says so.
	const skip = (error: unknown): void => debug("preparing for a call", error);
	const anticipated = new Set<string>();

	const stopListening = pi.on("message_start", ({ message }) => {
		if (message.role !== "assistant") return;
		stopListening();
		if (preloads && pi.getActiveTools().includes("subagent")) load(() => import("../host/host.ts")).catch(skip);
	});

	pi.on("message_update", ({ assistantMessageEvent: update }, ctx) => {
		if (update.type !== "toolcall_start" && update.type !== "toolcall_delta") return;
		const block = update.partial.content[update.contentIndex];
		if (block?.type !== "toolCall" || block.name !== "subagent" || anticipated.has(block.id)) return;
		const { id } = block;
		const call = isRecord(block.arguments) && "task" in block.arguments ? readCall(block.arguments) : undefined;
		if (call) anticipated.add(id);
		openHost(ctx)
			.then((host) => call && anticipated.has(id) && host.anticipate(id, call))
			.then(compileValidator)
			.catch(skip);
	});

	// Every call ends here, also one that was blocked or invalid.
	pi.on("tool_execution_end", async ({ toolCallId }, ctx) => {
		if (anticipated.delete(toolCallId)) (await openHost(ctx)).abandon(toolCallId);
	});

	// A message that failed or was aborted makes none of its calls.
	pi.on("agent_end", async (_event, ctx) => {
		const callIds = [...anticipated];
		anticipated.clear();
		for (const callId of callIds) (await openHost(ctx)).abandon(callId);
	});
}
