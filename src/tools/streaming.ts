/** Watches the host's model write a `subagent` call, and starts the child as soon as only the task is missing. */

import { validateToolArguments } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { TSchema } from "typebox";
import type { Runs } from "../runs/runs.ts";
import { once } from "../util/lazy.ts";
import { isRecord } from "../util/text.ts";
import { readCall } from "./arguments.ts";

export function startChildrenEarly(
	pi: ExtensionAPI,
	runsOf: (ctx: ExtensionContext) => Promise<Runs>,
	parameters: TSchema,
): void {
	// pi compiles a tool's validator at its first call, which would be the moment that the child is waiting for.
	const compileValidator = once(() =>
		validateToolArguments(
			{ name: "subagent", description: "", parameters },
			{ type: "toolCall", id: "", name: "subagent", arguments: { task: "" } },
		),
	);
	const anticipated = new Set<string>();

	pi.on("message_update", ({ assistantMessageEvent: update }, ctx) => {
		if (update.type !== "toolcall_start" && update.type !== "toolcall_delta") return;
		const block = update.partial.content[update.contentIndex];
		if (block?.type !== "toolCall" || block.name !== "subagent" || anticipated.has(block.id)) return;
		const { id } = block;
		const call = isRecord(block.arguments) && "task" in block.arguments ? readCall(block.arguments) : undefined;
		if (call) anticipated.add(id);
		// Loading begins with the call's first characters. If it fails, the call itself says so.
		runsOf(ctx)
			.then((runs) => call && anticipated.has(id) && runs.anticipate(id, call))
			.then(compileValidator)
			.catch(() => {});
	});

	// Every call ends here, also one that was blocked or invalid.
	pi.on("tool_execution_end", async ({ toolCallId }, ctx) => {
		if (anticipated.delete(toolCallId)) (await runsOf(ctx)).early.drop(toolCallId);
	});

	// A message that failed or was aborted makes none of its calls.
	pi.on("agent_end", async (_event, ctx) => {
		if (anticipated.size === 0) return;
		anticipated.clear();
		(await runsOf(ctx)).early.dropAll();
	});
}
