/** Registers the `subagent_control` tool. The code for its actions is loaded at the first call. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import type { GetOrCreateHost } from "../host/host.ts";
import { importSerially } from "../util/lazy.ts";
import { parseControlCall } from "./arguments.ts";
import type { ControlToolInput } from "./control-actions.ts";

const ACTIONS = ["list", "wait", "steer", "stop", "agents", "diff", "apply", "undo", "discard"] as const;

const parameters = Type.Object({
	action: Type.Unsafe<ControlToolInput["action"]>({ type: "string", enum: ACTIONS, description: "What to do" }),
	sessionId: Type.Optional(Type.String({ description: "The run's ID or handle, from its result" })),
	message: Type.Optional(Type.String({ description: "steer: what to tell it. list, agents: words to search for" })),
	paths: Type.Optional(Type.Array(Type.String(), { description: "diff, undo, apply: only these files" })),
	verify: Type.Optional(Type.Boolean({ description: "apply: only if its check passes once merged" })),
});

export function registerControlTool(pi: ExtensionAPI, openHost: GetOrCreateHost): void {
	pi.registerTool({
		name: "subagent_control",
		label: "Subagent control",
		description:
			"Acts on a run that subagent started earlier. It cannot start one. undo takes back a run's file changes, and diff shows them. " +
			"apply brings in worktree or undone changes, and discard drops a worktree. wait gets background results. " +
			"steer sends a running agent a message, and stop ends it. list shows the runs, and agents searches for agents.",
		parameters,
		prepareArguments: (input) => parseControlCall(input) as unknown as ControlToolInput,
		async execute(_callId, input, signal, _onUpdate, ctx) {
			const [host, { runControlToolAction }] = await Promise.all([
				openHost(ctx),
				importSerially(() => import("./control-actions.ts")),
			]);
			const { text, isError, userWording } = await runControlToolAction(host, input, signal);
			return { content: [{ type: "text", text }], details: userWording && { userWording }, isError };
		},
	});
}
