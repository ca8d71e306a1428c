/**
 * Connects a new run to its owner, which is a host or a keeper. `runs/conversation.ts` splits what a child sends into run
 * events, which change the run's state, and messages for the owner. This file routes both kinds, and is the only
 * subscriber to a run's events. The UI and the tools listen to the run registry's `change` events instead.
 */
import type { ModelSpending } from "../domain/usage.ts";
import type { SessionIdentity, TraceSpan } from "../domain/view.ts";
import type { Plan } from "../plan/plan.ts";
import type { QuestionForUser } from "../protocol/child-messages.ts";
import type { UserAnswer } from "../protocol/messages.ts";
import type { ChildMessageListener } from "../runs/conversation.ts";
import type { RunEvent } from "../runs/events.ts";
import type { RunRegistry } from "../runs/registry.ts";
import { Run } from "../runs/run.ts";
import { TraceSpanTimer } from "../runs/spans.ts";
import type { RunState } from "../runs/state.ts";
import type { RunSupervisor } from "../runs/supervisor.ts";
import type { SessionWriter } from "../store/session-writer.ts";
import { preloadChangeRecorder } from "../workspace/shared-checkout.ts";
import type { Workspace } from "../workspace/workspace.ts";
import { noteOnUnappliedNestedWork } from "./result-text.ts";

/** A call that is ready to run: its session is locked and its task is saved to disk. */
export interface AdmittedCall {
	identity: SessionIdentity;
	plan: Plan;
	state: RunState;
	session: SessionWriter;
	/** The ID of the tool call, used to find a child process that was started early for that call. */
	callId?: string;
	workspaceFor(run: Run): Workspace;
}

/** What differs between a host and a keeper in the life of a run. */
export interface RunOwner {
	runs: RunRegistry;
	supervisor: RunSupervisor;
	ask(question: QuestionForUser, signal: AbortSignal): Promise<UserAnswer>;
	/** Counts the cost of one model response. Returns why no more may be spent, if the cost cap is now reached. */
	addSpending(run: Run, spending: ModelSpending): string | undefined;
	addSpan(span: TraceSpan): void;
	/** Called when the run begins to record changes in a directory. */
	onRecording(): void;
	onEnd(run: Run): void;
}

/**
 * Creates the `Run` for an admitted call, connects it to its owner, and has the supervisor start it. `exited` resolves
 * once the run's processes are gone.
 */
export function startAdmittedRun(owner: RunOwner, call: AdmittedCall): { run: Run; exited: Promise<void> } {
	const { runs, supervisor, addSpan } = owner;
	const { identity, plan, session } = call;
	const spans = new TraceSpanTimer(identity.sessionId, addSpan);
	let hasAnnouncedEnd = false;

	const onEvent = (event: RunEvent): void => {
		spans.observe(event);
		if (event.type === "child_assigned") preloadChangeRecorder(plan.job);
		if (event.type === "recording") owner.onRecording();
		if (event.type === "edited") workspace.noteEdit(event.path);
		if (!run.hasEnded) runs.update(run.view);
		else if (!hasAnnouncedEnd) announceEnd();
	};

	const announceEnd = (): void => {
		hasAnnouncedEnd = true;
		runs.endNested(identity.sessionId);
		runs.update(run.view);
		owner.onEnd(run);
	};

	const listener: ChildMessageListener = {
		onSpending(spending) {
			const cause = owner.addSpending(run, spending);
			if (cause) supervisor.notifyLimitReached(cause);
		},
		onQuestion: (question) => owner.ask(question, run.signal),
		onNestedView(view) {
			runs.updateNested(run.view, view);
			run.dispatch({ type: "note", note: noteOnUnappliedNestedWork(runs.handleFor(view.sessionId, view.agent), view) });
		},
		onSpan: addSpan,
	};

	const run = new Run(identity, call.state, session, onEvent);
	const workspace = call.workspaceFor(run);
	const exited = supervisor
		.supervise(run, { plan, session, workspace, listener }, call.callId)
		.then(() => spans.closeAll());
	runs.update(run.view);
	return { run, exited };
}
