/** The `subagent` tool. */
import { StringEnum } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type Static, type TBoolean, type TOptional, type TString, Type } from "typebox";
import { STATUSES } from "../domain/status.ts";
import type { OpenHost } from "../host/host.ts";
import type { Call } from "../plan/caller.ts";
import type { Uplink } from "../protocol/messages.ts";
import { load, once } from "../util/lazy.ts";
import { errorMessage } from "../util/text.ts";
import { readCall } from "./arguments.ts";
import { startChildrenEarly } from "./early-start.ts";
import { currentRoster } from "./roster-cache.ts";

const optional = (description: string): TOptional<TString> => Type.Optional(Type.String({ description }));
const flag = (description: string): TOptional<TBoolean> => Type.Optional(Type.Boolean({ description }));

// `task` is last, so that all else is known, and the child can start, while the model writes it.
const parameters = Type.Object({
	agent: optional("The name that fits best, from Agents"),
	sessionId: optional("Only to follow up or answer an earlier run: its session ID"),
	description: optional("Label of 3-5 words"),
	background: flag("Return at once; the result arrives by itself"),
	fork: flag("Give it this whole conversation"),
	worktree: flag("Edit in its own git worktree"),
	model: optional("provider/id; only if the user asks"),
	cwd: Type.Optional(Type.String()),
	schema: Type.Optional(Type.Object({}, { additionalProperties: true, description: "JSON Schema for the answer" })),
	check: optional("Command that must pass before it is done"),
	task: Type.String(),
});

const outputSchema = Type.Object({
	sessionId: Type.String(),
	agent: Type.String(),
	status: StringEnum(STATUSES),
	output: Type.String(),
	question: Type.Optional(Type.String()),
	costUsd: Type.Number(),
	model: Type.Optional(Type.String()),
	toolCalls: Type.Optional(Type.Number()),
	tokens: Type.Optional(Type.Number()),
	refusedCalls: Type.Optional(Type.Number()),
	lastCommand: Type.Optional(
		Type.Object({ command: Type.String(), exitCode: Type.Optional(Type.Number()), filesChangedAfter: Type.Boolean() }),
	),
	lastSteps: Type.Optional(Type.Array(Type.String())),
	files: Type.Array(Type.String()),
	changes: Type.Optional(
		Type.Array(
			Type.Object({
				path: Type.String(),
				kind: Type.String(),
				added: Type.Optional(Type.Number()),
				removed: Type.Optional(Type.Number()),
			}),
		),
	),
	patch: Type.Optional(Type.String()),
	work: Type.Optional(Type.String()),
	data: Type.Optional(Type.Unknown()),
	worktree: Type.Optional(Type.Object({ path: Type.String(), branch: Type.String() })),
});

const DESCRIPTION =
	"Delegate: hand a task to one of the agents below, and get its answer. Use it whenever an agent or subagent is " +
	"asked for. Give agent and task. It sees only the task, so include the background, paths and what done means. " +
	"Calls in one message run in parallel. Write task last.";

export function registerSubagentTool(pi: ExtensionAPI, openHost: OpenHost, uplink: Uplink | undefined): void {
	const scripted = new Set<string>();
	const open = once((ctx: ExtensionContext) => Promise.all([openHost(ctx), load(() => import("./delegate.ts"))]));
	const register = (description: string): void =>
		pi.registerTool({
			name: "subagent",
			label: "Subagent",
			description,
			promptSnippet: "Delegate a task to a specialist agent",
			parameters,
			outputSchema,
			prepareArguments: (input) => readCall(input) as Static<typeof parameters>,
			async execute(callId, call, signal, onUpdate, ctx) {
				const origin = { callId, signal, isScripted: scripted.delete(callId) };
				const [host, { delegate }] = await open(ctx);
				return delegate(host, call as Call, origin, onUpdate);
			},
		});

	// The roster is in the description, which no other extension's system prompt can displace.
	let current = DESCRIPTION;
	register(current);
	const updateRoster = async (_event: unknown, ctx: ExtensionContext): Promise<void> => {
		if (!pi.getAllTools().some((tool) => tool.name === "subagent")) return;
		const roster = await currentRoster({ pi, ctx, job: uplink?.job }, !uplink).catch(
			(error: unknown) => `No agents could be read: ${errorMessage(error)}`,
		);
		const description = `${DESCRIPTION}\n\n${roster}`;
		if (description === current) return;
		const active = pi.getActiveTools();
		current = description;
		register(description);
		// Registering turns on again every tool that `--tools` names.
		if (pi.getActiveTools().length !== active.length) pi.setActiveTools(active);
	};
	pi.on("before_agent_start", updateRoster);
	// A child that started early has time to read the files now, and none once it has its task.
	if (uplink) pi.on("session_start", updateRoster);

	pi.on("tool_call", (event) => {
		if (event.toolName === "subagent" && event.parentToolCallId) scripted.add(event.toolCallId);
	});
	startChildrenEarly(pi, async (ctx) => (await open(ctx))[0], parameters, !uplink);
}
