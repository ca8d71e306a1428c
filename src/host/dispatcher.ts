/** Turns a subagent call into a started run: plans the call, asks for the user's consent, and admits the run. */
import pLimit from "p-limit";
import { adviceForModel } from "../domain/advice.ts";
import { resultNoteOf } from "../domain/note.ts";
import { cleanUpAbandonedRun } from "../history/abandoned-runs.ts";
import { rejectDeletedRun } from "../history/stored-runs.ts";
import { isScriptMode } from "../launch/host-command.ts";
import type { CallerContext, SubagentCall } from "../plan/caller.ts";
import { type Plan, planRun, validateTask } from "../plan/plan.ts";
import { expandSkillCall } from "../plan/skill-call.ts";
import { ENDING_TURN_ABORTED } from "../runs/endings.ts";
import type { Run, StartedRun } from "../runs/run.ts";
import { rememberDelegationIn } from "../store/delegating-projects.ts";
import { preloadChangeRecorder } from "../workspace/shared-checkout.ts";
import { admitCall, admittingHostOf } from "./admission.ts";
import type { HostComponents } from "./components.ts";
import { KeeperStartError } from "./kept-runs.ts";
import { structuredResultOf } from "./result-text.ts";
import { type AdmittedCall, type RunOwner, startAdmittedRun } from "./run-wiring.ts";
import { RunWorkspaces } from "./workspaces.ts";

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
	/** The plan of each run that this host runs itself, from which a keeper can resume it. */
	readonly plans = new WeakMap<Run, Plan>();
	readonly #workspaces: RunWorkspaces;
	/** Plans one call at a time, so that handles and queue positions are assigned in the order of the calls. */
	readonly #planInOrder = pLimit(1);

	constructor(parts: HostComponents) {
		this.#parts = parts;
		this.#workspaces = new RunWorkspaces(parts.ctx.cwd, parts.uplink);
	}

	/** Starts a call's child process early, while the host's model is still streaming the call's `task` argument. */
	startChildEarly(callId: string, call: SubagentCall): void {
		const { supervisor, isClosed } = this.#parts;
		if (isClosed || call.fork || call.worktree || this.#needsKeeper(call, call.background)) return;
		void supervisor.earlyChildren
			.start(callId, this.#plan(call))
			.then((plan) => plan && preloadChangeRecorder(plan.job));
	}

	/**
	 * Starts a run for a call. Throws if the call is refused, in which case no model was called and nothing was stored.
	 */
	async start(given: SubagentCall, { callId = "", signal, isScripted }: SubagentCallOrigin = {}): Promise<StartedRun> {
		const { supervisor, questions, budget, kept } = this.#parts;
		try {
			const call = expandSkillCall(this.#parts, given);
			const planCall = async (mayDropExtensions?: string[]) => {
				validateTask(call);
				const planned = await this.#plan(call, await supervisor.earlyChildren.newSessionId(callId), mayDropExtensions);
				return [planned, await this.#workspaces.factoryFor(planned)] as const;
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
			kept.refresh();
			const exhausted = budget.whyExhausted();
			if (exhausted) throw new Error(`No new run can start. ${exhausted}`);
			if (signal?.aborted || this.#parts.isClosed)
				throw new Error(`The run did not start. ${ENDING_TURN_ABORTED.cause}`);

			const background = call.detach || (call.background ?? (plan.prefersBackground && !isScripted));
			const notes = [consentProblem];
			if (this.#needsKeeper(call, background)) {
				supervisor.earlyChildren.drop(callId);
				try {
					return await kept.start({ ...plan, notes: [...plan.notes, ...notes.flatMap((text) => text ?? [])] }, call);
				} catch (error) {
					if (call.detach || !(error instanceof KeeperStartError) || this.#parts.isClosed) throw error;
					notes.push(`It ran in pi's own process, where a reload could have ended it. ${error.message}`);
				}
			}
			const run = this.#startHere({ plan, callId, workspaceFor }, call.task, background);
			for (const text of notes) if (text) run.dispatch({ type: "note", note: resultNoteOf(text) });
			return run;
		} finally {
			supervisor.earlyChildren.drop(callId);
		}
	}

	async #plan(call: SubagentCall, newId?: string, mayDropExtensions?: string[]): Promise<Plan> {
		const { pi, ctx, uplink, runs } = this.#parts;
		const caller: CallerContext = { pi, ctx, job: uplink?.job, mayDropExtensions };
		if (call.sessionId) rejectDeletedRun(runs, call.sessionId);
		return planRun(caller, { ...call, sessionId: call.sessionId && runs.resolve(call.sessionId) }, newId);
	}

	/** A pi without a UI cannot reload, and waits for its background runs, so it needs a keeper only to detach one. */
	#needsKeeper({ detach }: SubagentCall, background: boolean | undefined): boolean {
		return !this.#parts.uplink && (detach === true || (background === true && this.#parts.ctx.hasUI));
	}

	#startHere(call: Pick<AdmittedCall, "plan" | "callId" | "workspaceFor">, task: string, background: boolean): Run {
		const host = this.#parts;
		const { pi, ctx, uplink, runs, supervisor, delivery, questions, budget, trace, abortedRuns } = host;
		const { sessionId, agent } = call.plan.session;
		const admitted = admitCall(call.plan, admittingHostOf(ctx, background));
		const identity = { sessionId, handle: runs.handleFor(sessionId, agent) };
		const publicFields = { ...identity, agent, task };
		const owner: RunOwner = {
			runs,
			supervisor,
			ask: (question, signal) => questions.ask(question, signal),
			addSpending: (run, spending) => budget.addSpending(run, spending),
			addSpan: (span) => (uplink ? uplink.send({ type: "span", span }) : trace.add(span)),
			onRecording: () => host.emit("recording"),
			onEnd(run) {
				abortedRuns.addIfAborted(run);
				pi.events.emit("subagent:end", { ...publicFields, result: structuredResultOf(run.result, adviceForModel(pi)) });
				host.emit("end", run.state.facts, identity);
			},
		};
		const { run, exited } = startAdmittedRun(owner, { ...call, ...admitted, identity });
		if (!uplink && call.plan.settings.earlyStart) void exited.then(() => this.#workspaces.preloadWorktreeCodeSoon());
		this.plans.set(run, call.plan);
		if (!uplink && !isScriptMode()) rememberDelegationIn(ctx.cwd);
		try {
			if (background) delivery.trackBackgroundResult(run);
			else delivery.trackForegroundResult(run);
		} catch (error) {
			run.fail(error);
		}
		pi.events.emit("subagent:start", publicFields);
		return run;
	}
}
