/**
 * Connects a new run to the host's components. `runs/conversation.ts` splits what a child sends into run events, which
 * change the run's state, and messages for the host. This file routes both kinds, and is the only subscriber to a run's
 * events. The UI and the tools listen to the run registry's `change` events instead.
 */
import { adviceForModel } from "../domain/advice.ts";
import type { SessionIdentity, TraceSpan } from "../domain/view.ts";
import type { Plan } from "../plan/plan.ts";
import type { ChildMessageListener } from "../runs/conversation.ts";
import type { RunEvent } from "../runs/events.ts";
import { Run } from "../runs/run.ts";
import { TraceSpanTimer } from "../runs/spans.ts";
import type { RunState } from "../runs/state.ts";
import type { SessionWriter } from "../store/session-writer.ts";
import { preloadChangeRecorder } from "../workspace/shared-checkout.ts";
import type { Workspace } from "../workspace/workspace.ts";
import type { HostComponents } from "./components.ts";
import { noteOnUnappliedNestedWork, structuredResultOf } from "./result-text.ts";

/** A call that is ready to run: its session is locked and its task is saved to disk. */
export interface AdmittedCall {
	identity: SessionIdentity;
	plan: Plan;
	state: RunState;
	session: SessionWriter;
	task: string;
	/** The ID of the tool call, used to find a child process that was started early for that call. */
	callId: string;
	workspaceFor(run: Run): Workspace;
}

/** Creates the `Run` for an admitted call, connects it to the host's components, and has the supervisor start it. */
export function startAdmittedRun(host: HostComponents, call: AdmittedCall): Run {
	const { pi, uplink, runs, supervisor, delivery, questions, budget, trace, abortedRuns } = host;
	const { identity, plan, session } = call;
	const publicFields = { ...identity, agent: plan.session.agent, task: call.task };
	const addSpan = (span: TraceSpan): void => (uplink ? uplink.send({ type: "span", span }) : trace.add(span));
	const spans = new TraceSpanTimer(identity.sessionId, addSpan);
	let hasAnnouncedEnd = false;

	const onEvent = (event: RunEvent): void => {
		spans.observe(event);
		if (event.type === "child_assigned") preloadChangeRecorder(plan.job);
		if (event.type === "recording") host.emit("recording");
		if (event.type === "edited") workspace.noteEdit(event.path);
		if (!run.hasEnded) runs.update(run.view);
		else if (!hasAnnouncedEnd) announceEnd();
	};

	const announceEnd = (): void => {
		hasAnnouncedEnd = true;
		abortedRuns.addIfAborted(run);
		runs.endNested(identity.sessionId);
		runs.update(run.view);
		pi.events.emit("subagent:end", { ...publicFields, result: structuredResultOf(run.result, adviceForModel(pi)) });
		host.emit("end", run);
	};

	const listener: ChildMessageListener = {
		onSpending(spending) {
			budget.addSpending(run, spending);
			const cause = budget.whyExhausted();
			if (cause) supervisor.notifyLimitReached(cause);
		},
		onQuestion: (question) => questions.ask(question, run.signal),
		onNestedView(view) {
			runs.updateNested(run.view, view);
			run.dispatch({ type: "note", note: noteOnUnappliedNestedWork(runs.handleFor(view.sessionId, view.agent), view) });
		},
		onSpan: addSpan,
	};

	const run = new Run(identity, call.state, session, onEvent);
	const workspace = call.workspaceFor(run);
	void supervisor.supervise(run, { plan, session, workspace, listener }, call.callId).then(() => spans.closeAll());
	runs.update(run.view);
	try {
		if (run.view.background) delivery.trackBackgroundResult(run);
		else delivery.trackForegroundResult(run);
	} catch (error) {
		run.fail(error);
	}
	pi.events.emit("subagent:start", publicFields);
	return run;
}
