/** Turns a subagent call into a started run: plans the call, asks for the user's consent, and admits the run. */
import pLimit from "p-limit";
import { resultNoteOf } from "../domain/note.ts";
import { cleanUpAbandonedRun } from "../history/abandoned-runs.ts";
import type { CallerContext, SubagentCall } from "../plan/caller.ts";
import { type Plan, planRun, validateTask } from "../plan/plan.ts";
import { ENDING_TURN_ABORTED } from "../runs/endings.ts";
import { relayRecordedDirectory } from "../runs/relay.ts";
import type { Run } from "../runs/run.ts";
import { changesFileStem } from "../store/locations.ts";
import { importSerially } from "../util/lazy.ts";
import { preloadChangeRecorder, SharedCheckout, type WorkspaceRequest } from "../workspace/shared-checkout.ts";
import type { LiveRunRef, Workspace } from "../workspace/workspace.ts";
import { admitCall } from "./admission.ts";
import type { HostComponents } from "./components.ts";
import { startAdmittedRun } from "./run-wiring.ts";

/** Where a subagent call came from: the tool call, its abort signal, and whether a codemode script made it. */
export interface SubagentCallOrigin {
	/** The ID of the tool call, used to find a child process that was started early for that call. */
	callId?: string;
	signal?: AbortSignal;
	/**
	 * True if a codemode script made the call. A script needs the result, so the `background` field of the agent's file
	 * is ignored.
	 */
	isScripted?: boolean;
}

export class CallDispatcher {
	readonly #parts: HostComponents;
	readonly #checkout: SharedCheckout;
	/** Plans one call at a time, so that handles and queue positions are assigned in the order of the calls. */
	readonly #planInOrder = pLimit(1);

	constructor(parts: HostComponents) {
		this.#parts = parts;
		// A file that a nested run edits in its parent's directory is reported as edited by the parent too.
		this.#checkout = new SharedCheckout(parts.ctx.cwd, (path) => parts.uplink?.report({ type: "edited", path }));
	}

	/** Starts a call's child process early, while the host's model is still streaming the call's `task` argument. */
	startChildEarly(callId: string, call: SubagentCall): void {
		const { supervisor, isClosed } = this.#parts;
		if (isClosed || call.fork || call.worktree) return;
		void supervisor.earlyChildren
			.start(callId, this.#plan(call))
			.then((plan) => plan && preloadChangeRecorder(plan.job));
	}

	/**
	 * Starts a run for a call. Throws if the call is refused, in which case no model was called and nothing was stored.
	 */
	async start(call: SubagentCall, { callId = "", signal, isScripted }: SubagentCallOrigin = {}): Promise<Run> {
		const { ctx, runs, supervisor, questions, budget } = this.#parts;
		try {
			const planCall = async (mayDropExtensions?: string[]) => {
				validateTask(call);
				const planned = await this.#plan(call, await supervisor.earlyChildren.newSessionId(callId), mayDropExtensions);
				return [planned, await this.#workspaceFactoryFor(planned)] as const;
			};
			let [plan, workspaceFor] = await this.#planInOrder(planCall);
			const approvedFiles: string[] = [];
			for (const consent of plan.consentsToDropExtensions)
				if (await questions.mayDropExtensions(consent, signal)) approvedFiles.push(consent.path);
			if (approvedFiles.length > 0) [plan, workspaceFor] = await this.#planInOrder(planCall, approvedFiles);
			let consentProblem: string | undefined;
			for (const consent of plan.consents)
				consentProblem = (await questions.requireConsent(consent, signal)) ?? consentProblem;
			if (plan.resumedTranscript) await cleanUpAbandonedRun(plan.session.sessionId);
			const exhausted = budget.whyExhausted();
			if (exhausted) throw new Error(`No new run can start. ${exhausted}`);
			if (signal?.aborted || this.#parts.isClosed)
				throw new Error(`The run did not start. ${ENDING_TURN_ABORTED.cause}`);

			const { session, state } = admitCall(plan, ctx, call.background ?? (plan.prefersBackground && !isScripted));
			const { sessionId, agent } = plan.session;
			const run = startAdmittedRun(this.#parts, {
				identity: { sessionId, handle: runs.handleFor(sessionId, agent) },
				plan,
				state,
				session,
				task: call.task,
				callId,
				workspaceFor: (admitted) => workspaceFor(this.#workspaceRequestOf(admitted, plan)),
			});
			if (consentProblem) run.dispatch({ type: "note", note: resultNoteOf(consentProblem) });
			return run;
		} finally {
			supervisor.earlyChildren.drop(callId);
		}
	}

	#plan(call: SubagentCall, newId?: string, mayDropExtensions?: string[]): Promise<Plan> {
		const { pi, ctx, uplink, runs } = this.#parts;
		const caller: CallerContext = { pi, ctx, job: uplink?.job, mayDropExtensions };
		return planRun(caller, { ...call, sessionId: call.sessionId && runs.resolve(call.sessionId) }, newId);
	}

	async #workspaceFactoryFor({ worktreeLocation }: Plan): Promise<(request: WorkspaceRequest) => Workspace> {
		if (!worktreeLocation) return (request) => this.#checkout.workspaceFor(request);
		const { createWorktreeWorkspace } = await importSerially(() => import("../workspace/worktree-workspace.ts"));
		return (request) => createWorktreeWorkspace(request, worktreeLocation);
	}

	#workspaceRequestOf(run: Run, { job, launch }: Plan): WorkspaceRequest {
		const { uplink } = this.#parts;
		const { sessionId, handle } = run.identity;
		const link: LiveRunRef = {
			sessionId,
			signal: run.signal,
			fileStem: changesFileStem(sessionId, run.state.facts.calledAt),
			get facts() {
				return run.state.facts;
			},
			report(event) {
				run.dispatch(event);
				if (event.type === "recording") relayRecordedDirectory(uplink, event.place);
			},
		};
		// A nested run's changes are labelled with its session ID, because the top host knows it by a different handle.
		const claimant = { lineage: job.lineage, name: uplink ? sessionId : handle, host: run.state.facts.host.sessionId };
		return { run: link, handle, claimant, job, cwd: launch.cwd };
	}
}
