/** The way in: from a call to a run that is going. */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import pLimit from "p-limit";
import { noteOf } from "../domain/note.ts";
import { finishAbandoned } from "../history/abandoned-runs.ts";
import type { Call, Caller } from "../plan/caller.ts";
import { checkTask, type Plan, planRun } from "../plan/plan.ts";
import type { Uplink } from "../protocol/messages.ts";
import { ABORTED } from "../runs/endings.ts";
import type { Registry } from "../runs/registry.ts";
import { Run } from "../runs/run.ts";
import type { Supervisor } from "../runs/supervisor.ts";
import { callFileStem } from "../store/locations.ts";
import { load } from "../util/lazy.ts";
import { getReadyToRecord, SharedCheckout, type Visit } from "../workspace/shared.ts";
import type { RunLink, Workspace } from "../workspace/workspace.ts";
import { admit } from "./admission.ts";
import type { Budget } from "./budget.ts";
import type { Questions } from "./questions.ts";
import { relayPlace } from "./relay.ts";

export interface Origin {
	/** The tool call, for which a child may have been started early. */
	callId?: string;
	signal?: AbortSignal;
	/** A script waits for its result, so the agent's own `background` does not count. */
	isScripted?: boolean;
}

interface Parts {
	pi: ExtensionAPI;
	ctx: ExtensionContext;
	uplink: Uplink | undefined;
	registry: Registry;
	supervisor: Supervisor;
	questions: Questions;
	budget: Budget;
	/** Aborts when the host leaves its session. */
	closing: AbortSignal;
}

export class Dispatcher {
	readonly #parts: Parts;
	readonly #checkout: SharedCheckout;
	/** Calls are planned in turn, so that their handles and their places in the queue follow their order. */
	readonly #inOrder = pLimit(1);

	constructor(parts: Parts) {
		this.#parts = parts;
		// What a nested run edits in a subagent's files is that subagent's edit too.
		this.#checkout = new SharedCheckout(parts.ctx.cwd, (path) => parts.uplink?.report({ type: "edited", path }));
	}

	/** Starts the child for a call whose arguments, all but the task, are written. */
	anticipate(callId: string, call: Call): void {
		const { supervisor, closing } = this.#parts;
		if (closing.aborted || call.fork || call.worktree) return;
		void supervisor.early.start(callId, this.#plan(call)).then((plan) => plan && getReadyToRecord(plan.job));
	}

	/** Throws if the call is refused. `onAdmitted` gets the run before its first event, and before the next call's. */
	async start(call: Call, { callId = "", signal, isScripted }: Origin, onAdmitted: (run: Run) => void): Promise<Run> {
		const { ctx, registry, supervisor, questions, budget, closing } = this.#parts;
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
			if (signal?.aborted || closing.aborted) throw new Error(`The run did not start. ${ABORTED.cause}`);

			const { session, state } = admit(plan, ctx, call.background ?? (plan.prefersBackground && !isScripted));
			const { sessionId, agent } = plan.session;
			const handle = registry.handleFor(sessionId, agent);
			const run = new Run({ sessionId, handle }, state, session);
			if (consentProblem) run.dispatch({ type: "note", note: noteOf(consentProblem) });
			supervisor.supervise(run, { plan, session, workspace: workspaceFor(this.#visit(run, plan)) }, callId);
			run.on("event", ({ type }) => type === "child_assigned" && getReadyToRecord(plan.job));
			onAdmitted(run);
			return run;
		} finally {
			supervisor.early.drop(callId);
		}
	}

	#plan(call: Call, newId?: string): Promise<Plan> {
		const { pi, ctx, uplink, registry } = this.#parts;
		const caller: Caller = { pi, ctx, job: uplink?.job };
		return planRun(caller, { ...call, sessionId: call.sessionId && registry.resolve(call.sessionId) }, newId);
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
