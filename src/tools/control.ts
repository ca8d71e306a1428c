/** The `subagent_control` tool. */

import { type Static, Type } from "typebox";
import type { Host } from "../runs/host.ts";
import { load } from "../util/lazy.ts";
import { withoutBlanks } from "./arguments.ts";

const ACTIONS = ["list", "wait", "steer", "stop", "agents", "diff", "apply", "discard"] as const;

const parameters = Type.Object({
	action: Type.Unsafe<(typeof ACTIONS)[number]>({ type: "string", enum: ACTIONS }),
	sessionId: Type.Optional(Type.String({ description: "Session ID or handle" })),
	message: Type.Optional(Type.String()),
});

export type ControlInput = Static<typeof parameters>;

export function registerControlTool(host: Host): void {
	host.pi.registerTool({
		name: "subagent_control",
		label: "Subagent control",
		description:
			"Manage subagent runs. list; wait for one, or for all; steer a running one with message; stop one; " +
			"agents: search the agents for message; diff, apply or discard a run's worktree changes.",
		parameters,
		prepareArguments: (input) => withoutBlanks(input) as ControlInput,
		async execute(_callId, input, signal, _onUpdate, ctx) {
			const [runs, { act }] = await Promise.all([host.runs(ctx), load(() => import("./actions.ts"))]);
			const { text, isError } = await act(runs, input, signal);
			return { content: [{ type: "text", text }], details: undefined, isError };
		},
	});
}
