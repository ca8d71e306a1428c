/** Turns a subagent call into a started run: plans the call, asks for the user's consent, and admits the run. */
import pLimit from "p-limit";
import { noteOf } from "../domain/note.ts";
import { finishAbandoned } from "../history/abandoned-runs.ts";
import type { Call, Caller } from "../plan/caller.ts";
import { checkTask, type Plan, planRun } from "../plan/plan.ts";
import { ABORTED } from "../runs/endings.ts";
import { relayPlace } from "../runs/relay.ts";
import type { Run } from "../runs/run.ts";
import { callFileStem } from "../store/locations.ts";
import { load } from "../util/lazy.ts";
import { getReadyToRecord, SharedCheckout, type Visit } from "../workspace/shared.ts";
import type { RunLink, Workspace } from "../workspace/workspace.ts";
import { admit } from "./admission.ts";
import type { HostParts } from "./parts.ts";
import { startWiredRun } from "./run-wiring.ts";

/** Where a subagent call came from: the tool call, its abort signal, and whether a codemode script made it. */
export interface Origin {
	/** The ID of the tool call, used to find a child process that was started early for that call. */
	callId?: string;
	signal?: AbortSignal;
	/**
	 * True if a codemode script made the call. A script needs the result, so the `background` field of the agent's file
	 * is ignored.
	 */
	isScripted?: boolean;
}

export class Dispatcher {
	readonly #parts: HostParts;
	readonly #checkout: SharedCheckout;
	/** Plans one call at a time, so that handles and queue positions are assigned in the order of the calls. */
	readonly #planInOrder = pLimit(1);

	constructor(parts: HostParts) {
		this.#parts = parts;
		// A file that a nested run edits in its parent's directory is reported as edited by the parent too.
		this.#checkout = new SharedCheckout(parts.ctx.cwd, (path) => parts.uplink?.report({ type: "edited", path }));
	}

	/** Starts a call's child process early, while the host's model is still streaming the call's `task` argument. */
	anticipate(callId: string, call: Call): void {
		const { supervisor, isClosed } = this.#parts;
		if (isClosed || call.fork || call.worktree) return;
		void supervisor.early.start(callId, this.#plan(call)).then((plan) => plan && getReadyToRecord(plan.job));
	}

	/**
	 * Starts a run for a call. Throws if the call is refused, in which case no model was called and nothing was stored.
	 */
	async start(call: Call, { callId = "", signal, isScripted }: Origin = {}): Promise<Run> {
		const { ctx, runs, supervisor, questions, budget } = this.#parts;
		try {
			const [plan, workspaceFor] = await this.#planInOrder(async () => {
				checkTask(call);
				const planned = await this.#plan(call, await supervisor.early.newSessionId(callId));
				return [planned, await this.#workspaceFactoryFor(planned)] as const;
			});
			let consentProblem: string | undefined;
			for (const consent of plan.consents)
				consentProblem = (await questions.requireConsent(consent, signal)) ?? consentProblem;
			if (plan.resumes) await finishAbandoned(plan.session.sessionId);
			const exhausted = budget.exhausted();
			if (exhausted) throw new Error(`No new run can start. ${exhausted}`);
			if (signal?.aborted || this.#parts.isClosed) throw new Error(`The run did not start. ${ABORTED.cause}`);

			const { session, state } = admit(plan, ctx, call.background ?? (plan.prefersBackground && !isScripted));
			const { sessionId, agent } = plan.session;
			const run = startWiredRun(this.#parts, {
				identity: { sessionId, handle: runs.handleFor(sessionId, agent) },
				plan,
				state,
				session,
				task: call.task,
				callId,
				workspaceFor: (admitted) => workspaceFor(this.#workspaceRequestOf(admitted, plan)),
			});
			if (consentProblem) run.dispatch({ type: "note", note: noteOf(consentProblem) });
			return run;
		} finally {
			supervisor.early.drop(callId);
		}
	}

	#plan(call: Call, newId?: string): Promise<Plan> {
		const { pi, ctx, uplink, runs } = this.#parts;
		const caller: Caller = { pi, ctx, job: uplink?.job };
		return planRun(caller, { ...call, sessionId: call.sessionId && runs.resolve(call.sessionId) }, newId);
	}

	async #workspaceFactoryFor({ site }: Plan): Promise<(request: Visit) => Workspace> {
		if (!site) return (request) => this.#checkout.workspaceFor(request);
		const { isolatedWorkspace } = await load(() => import("../workspace/isolated.ts"));
		return (request) => isolatedWorkspace(request, site);
	}

	#workspaceRequestOf(run: Run, { job, launch }: Plan): Visit {
		const { uplink } = this.#parts;
		const { sessionId, handle } = run.identity;
		const link: RunLink = {
			sessionId,
			signal: run.signal,
			fileStem: callFileStem(sessionId, run.state.facts.calledAt),
			get facts() {
				return run.state.facts;
			},
			report(event) {
				run.dispatch(event);
				if (event.type === "recording") relayPlace(uplink, event.place);
			},
		};
		// A nested run's changes are labelled with its session ID, because the top host knows it by a different handle.
		const claimant = { lineage: job.lineage, name: uplink ? sessionId : handle, host: run.state.facts.host.sessionId };
		return { link, handle, claimant, job, cwd: launch.cwd };
	}
}
