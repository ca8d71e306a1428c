/** Registers the `subagent` tool, and keeps the list of agents in the tool's description up to date. */
import { StringEnum } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type Static, type TBoolean, type TOptional, type TString, Type } from "typebox";
import { RUN_STATUSES } from "../domain/status.ts";
import type { GetOrCreateHost } from "../host/host.ts";
import type { SubagentCall } from "../plan/caller.ts";
import type { Uplink } from "../protocol/messages.ts";
import { importSerially, once } from "../util/lazy.ts";
import { errorMessage } from "../util/text.ts";
import { parseSubagentCall } from "./arguments.ts";
import { registerEarlyChildStart } from "./early-start.ts";
import { loadAgentRoster } from "./roster-cache.ts";

const optionalString = (description: string): TOptional<TString> => Type.Optional(Type.String({ description }));
const optionalBoolean = (description: string): TOptional<TBoolean> => Type.Optional(Type.Boolean({ description }));

// `task` is the last parameter so that the model writes all other arguments first. The child process can then start
// while the model is still writing the task. `agent` is declared as required although a call may lack it: llama.cpp
// has the model write the required arguments first, and a small model then stops before it has chosen an agent.
const parameters = Type.Object({
	agent: Type.String({ description: "The name that fits best, from Agents" }),
	sessionId: optionalString("Leave out for new work. To follow up an earlier run, the ID from its result"),
	description: optionalString("Label of 3-5 words"),
	worktree: optionalBoolean("true if agents edit at the same time: each gets a copy, whose changes need apply"),
	background: optionalBoolean("Return at once; the result arrives by itself"),
	detach: optionalBoolean("Background, and outlives pi; only if the user asks"),
	fork: optionalBoolean('Give it this whole conversation; rarely needed. agent may be ""'),
	model: optionalString("provider/id; only if the user asks"),
	cwd: Type.Optional(Type.String()),
	schema: Type.Optional(Type.Object({}, { additionalProperties: true, description: "JSON Schema for the answer" })),
	check: optionalString("Command that must pass before it is done"),
	task: Type.String(),
});

/** The schema of the `subagent` tool's structured result, which a codemode script receives. */
const outputSchema = Type.Object({
	sessionId: Type.String(),
	agent: Type.String(),
	status: StringEnum(RUN_STATUSES),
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
	'Hand a task to an agent, and get its answer. Most calls are just {"agent":"coder","task":"Fix the bug in a.py"}. ' +
	"Use it whenever the user asks for an agent, and for long or parallel work. Do one read or one command yourself. " +
	"The agent sees only the task, so include the background, paths and what done means. " +
	"Calls in one message run in parallel. Write task last.";

/** A blank `agent` passes pi's validation, and stands for none. */
const withAgentArgument = (call: SubagentCall): SubagentCall => ({ agent: "", ...call });

export function registerSubagentTool(pi: ExtensionAPI, openHost: GetOrCreateHost, uplink: Uplink | undefined): void {
	/** The IDs of pending `subagent` calls that another tool made, such as a codemode script, rather than the model. */
	const scriptedCallIds = new Set<string>();
	const loadHostAndCallHandler = once((ctx: ExtensionContext) =>
		Promise.all([openHost(ctx), importSerially(() => import("./delegate.ts"))]),
	);
	const register = (description: string): void =>
		pi.registerTool({
			name: "subagent",
			label: "Subagent",
			description,
			promptSnippet: "Delegate a task to a specialist agent",
			parameters,
			outputSchema,
			prepareArguments: (input) => withAgentArgument(parseSubagentCall(input)) as Static<typeof parameters>,
			async execute(callId, call, signal, onUpdate, ctx) {
				const origin = { callId, signal, isScripted: scriptedCallIds.delete(callId) };
				const [host, { executeSubagentCall }] = await loadHostAndCallHandler(ctx);
				return executeSubagentCall(host, { ...call, agent: call.agent || undefined } as SubagentCall, origin, onUpdate);
			},
		});

	// The list of agents goes in the tool's description rather than in the system prompt, because another extension can
	// replace the whole system prompt.
	let currentDescription = DESCRIPTION;
	register(currentDescription);
	const updateRoster = async (_event: unknown, ctx: ExtensionContext): Promise<void> => {
		if (!pi.getAllTools().some((tool) => tool.name === "subagent")) return;
		const roster = await loadAgentRoster({ pi, ctx, job: uplink?.job }, !uplink).catch(
			(error: unknown) => `No agents could be read: ${errorMessage(error)}`,
		);
		const description = `${DESCRIPTION}\n\n${roster}`;
		if (description === currentDescription) return;
		const active = pi.getActiveTools();
		currentDescription = description;
		register(description);
		// `pi.registerTool` reactivates every tool that `--tools` names, so restore the earlier set of active tools.
		if (pi.getActiveTools().length !== active.length) pi.setActiveTools(active);
	};
	pi.on("before_agent_start", updateRoster);
	// A child that was started early is idle until its task arrives, so it reads the agent files at `session_start`, when
	// doing so delays nothing.
	if (uplink) pi.on("session_start", updateRoster);

	pi.on("tool_call", (event) => {
		if (event.toolName === "subagent" && event.parentToolCallId) scriptedCallIds.add(event.toolCallId);
	});
	registerEarlyChildStart(pi, async (ctx) => (await loadHostAndCallHandler(ctx))[0], !uplink);
}
