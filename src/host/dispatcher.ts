/** The way in: from a call to a run that is going. */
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

export interface Origin {
	/** The tool call, for which a child may have been started early. */
	callId?: string;
	signal?: AbortSignal;
	/** A script waits for its result, so the agent's own `background` does not count. */
	isScripted?: boolean;
}

export class Dispatcher {
	readonly #parts: HostParts;
	readonly #checkout: SharedCheckout;
	/** Calls are planned in turn, so that their handles and their places in the queue follow their order. */
	readonly #inOrder = pLimit(1);

	constructor(parts: HostParts) {
		this.#parts = parts;
		// What a nested run edits in a subagent's files is that subagent's edit too.
		this.#checkout = new SharedCheckout(parts.ctx.cwd, (path) => parts.uplink?.report({ type: "edited", path }));
	}

	/** Starts the child for a call whose arguments, all but the task, are written. */
	anticipate(callId: string, call: Call): void {
		const { supervisor, isClosed } = this.#parts;
		if (isClosed || call.fork || call.worktree) return;
		void supervisor.early.start(callId, this.#plan(call)).then((plan) => plan && getReadyToRecord(plan.job));
	}

	/** Throws if the call is refused. Then no model was called and nothing is stored. */
	async start(call: Call, { callId = "", signal, isScripted }: Origin = {}): Promise<Run> {
		const { ctx, runs, supervisor, questions, budget } = this.#parts;
		try {
			const [plan, workspaceFor] = await this.#inOrder(async () => {
				checkTask(call);
				const planned = await this.#plan(call, await supervisor.early.newSessionId(callId));
				return [planned, await this.#workspaceMaker(planned)] as const;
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
				workspaceFor: (admitted) => workspaceFor(this.#visit(admitted, plan)),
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

	async #workspaceMaker({ site }: Plan): Promise<(visit: Visit) => Workspace> {
		if (!site) return (visit) => this.#checkout.workspaceFor(visit);
		const { isolatedWorkspace } = await load(() => import("../workspace/isolated.ts"));
		return (visit) => isolatedWorkspace(visit, site);
	}

	#visit(run: Run, { job, launch }: Plan): Visit {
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
		// The top host has another handle for a nested run.
		const claimant = { lineage: job.lineage, name: uplink ? sessionId : handle, host: run.state.facts.host.sessionId };
		return { link, handle, claimant, job, cwd: launch.cwd };
	}
}
