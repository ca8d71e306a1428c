/** Registers the `subagent_control` tool. The code for its actions is loaded at the first call. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import type { GetOrCreateHost } from "../host/host.ts";
import { importSerially } from "../util/lazy.ts";
import { parseControlCall } from "./arguments.ts";
import type { ControlToolInput } from "./control-actions.ts";

const ACTIONS = ["list", "wait", "steer", "stop", "agents", "diff", "apply", "undo", "discard"] as const;

const parameters = Type.Object({
	action: Type.Unsafe<ControlToolInput["action"]>({ type: "string", enum: ACTIONS }),
	sessionId: Type.Optional(Type.String({ description: "Session ID or handle" })),
	message: Type.Optional(Type.String()),
	paths: Type.Optional(Type.Array(Type.String(), { description: "diff, undo or apply only these" })),
	verify: Type.Optional(Type.Boolean({ description: "apply only if its check passes once merged" })),
});

export function registerControlTool(pi: ExtensionAPI, openHost: GetOrCreateHost): void {
	pi.registerTool({
		name: "subagent_control",
		label: "Subagent control",
		description:
			"Manage runs that subagent has started; it starts none. list (message: search past sessions too); wait for one, or for all; steer a running one with message; " +
			"stop one; agents: search agent names; diff or undo a run's file changes; apply undone or worktree changes; discard a worktree.",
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
