/**
 * Defines `Host`, the state of a pi that delegates to subagents, whether the user started that pi or it is itself a
 * child. `Host` creates its components, and has the operations that involve more than one of them.
 */
import { EventEmitter } from "node:events";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { readEnvVariable } from "../domain/environment.ts";
import type { RunView, SessionIdentity } from "../domain/view.ts";
import { cleanUpAbandonedRun } from "../history/abandoned-runs.ts";
import { ProjectRunHistory } from "../history/project-runs.ts";
import { readStoredRunResult, readStoredRunView, updateStoredRun, whyRunIsUnreadable } from "../history/stored-runs.ts";
import { isScriptMode } from "../launch/host-command.ts";
import { PiLauncher } from "../launch/pi-launcher.ts";
import type { CallerContext } from "../plan/caller.ts";
import type { StopOrSteer, Uplink } from "../protocol/messages.ts";
import { RunRegistry } from "../runs/registry.ts";
import { relayRunViewsToHost } from "../runs/relay.ts";
import type { RunResult } from "../runs/result.ts";
import type { SavedRunFacts } from "../runs/state.ts";
import { RunSupervisor } from "../runs/supervisor.ts";
import { ChromeTrace } from "../runs/trace.ts";
import { expandShortSessionId } from "../store/sessions.ts";
import { markSeen, markUnseen } from "../store/unseen.ts";
import { logDebugError } from "../util/debug.ts";
import { resolveUserPath } from "../util/paths.ts";
import { RecentlyAbortedRuns } from "./aborted-runs.ts";
import { SubagentCostBudget } from "./budget.ts";
import type { HostComponents } from "./components.ts";
import { ResultDelivery } from "./delivery.ts";
import { CallDispatcher } from "./dispatcher.ts";
import { RunHandover } from "./handover.ts";
import { readKnownSessions, saveRunHandle } from "./host-session.ts";
import { KeptCallClaims } from "./kept-claims.ts";
import { KeptRuns } from "./kept-runs.ts";
import { listOwedResults } from "./owed-results.ts";
import { UserQuestionQueue } from "./questions.ts";

/** Returns the `Host`, importing and creating it on first use so that its code does not slow down pi's start. */
export type GetOrCreateHost = (ctx: ExtensionContext) => Promise<Host>;

/**
 * A pi process in its role of delegating to subagents. Emits `end` when a run that it started directly has ended,
 * `recording` when such a run begins a recording step, and `closing` when pi is about to leave the session.
 */
export class Host
	extends EventEmitter<{ end: [SavedRunFacts, SessionIdentity]; recording: []; closing: [] }>
	implements CallerContext, HostComponents
{
	readonly pi: ExtensionAPI;
	readonly ctx: ExtensionContext;
	readonly uplink: Uplink | undefined;
	readonly runs: RunRegistry;
	readonly history: ProjectRunHistory;
	readonly supervisor: RunSupervisor;
	readonly dispatcher: CallDispatcher;
	readonly delivery: ResultDelivery;
	readonly questions: UserQuestionQueue;
	readonly budget: SubagentCostBudget;
	readonly claims: KeptCallClaims;
	readonly kept: KeptRuns;
	readonly handover: RunHandover;
	readonly trace = new ChromeTrace();
	readonly abortedRuns: RecentlyAbortedRuns;
	isClosed = false;

	constructor(pi: ExtensionAPI, ctx: ExtensionContext, uplink: Uplink | undefined) {
		super();
		this.pi = pi;
		this.ctx = ctx;
		this.uplink = uplink;
		this.runs = new RunRegistry(readKnownSessions(ctx, uplink?.job?.forkedAt), readStoredRunView, expandShortSessionId);
		this.history = new ProjectRunHistory(ctx.cwd, this.runs);
		this.questions = new UserQuestionQueue(ctx, this.runs, uplink);
		this.budget = new SubagentCostBudget(pi, ctx, uplink);
		// Only the top host keeps a spare child process, and not in script mode, where the host makes just one call.
		this.supervisor = new RunSupervisor(new PiLauncher(!uplink && !isScriptMode()));
		this.claims = new KeptCallClaims(pi, ctx, this.budget.limits);
		this.delivery = new ResultDelivery(pi, ctx, this.runs, uplink, this.claims);
		this.abortedRuns = new RecentlyAbortedRuns(pi);
		this.kept = new KeptRuns(this);
		this.dispatcher = new CallDispatcher(this);
		this.handover = new RunHandover(this, (run) => this.dispatcher.plans.get(run));

		this.runs.on("named", (identity) => {
			try {
				saveRunHandle(pi, identity);
			} catch (error) {
				logDebugError(`recording the handle ${identity.handle}`, error);
				this.supervisor.find(identity.sessionId)?.fail(error);
			}
		});
		if (!uplink) return;
		relayRunViewsToHost(this.runs, uplink);
		uplink.nested = {
			control: (sessionId, control) => this.stopOrSteer(sessionId, control),
			limit: (cause) => this.supervisor.notifyLimitReached(cause),
			hasUndelivered: () => this.supervisor.activeRuns.length > 0 || this.delivery.undeliveredRuns.length > 0,
			interruptWait: () => this.delivery.interruptWait(),
		};
	}

	get job(): CallerContext["job"] {
		return this.uplink?.job;
	}

	/** Stops or steers a run, even a nested one. Resolves with whether it was still active, here or in a keeper. */
	async stopOrSteer(sessionId: string, control: StopOrSteer): Promise<boolean> {
		const parent = this.runs.find(sessionId)?.parent;
		const isHere = this.uplink || this.supervisor.find(sessionId) || this.supervisor.find(parent ?? "");
		return (isHere ? this.supervisor : this.kept).stopOrSteer(sessionId, parent, control);
	}

	/** Lets a run outlive this pi. Resolves with false if the run ended first. */
	async detach(sessionId: string): Promise<boolean> {
		const run = this.supervisor.find(sessionId);
		if (run && !run.view.background) this.sendToBackground(sessionId);
		if (run) return this.handover.move(run, true);
		const kept = this.kept.follow(sessionId);
		await kept?.send({ action: "detach" });
		return kept?.view.kept === "detached";
	}

	canSendToBackground({ sessionId, background }: RunView): boolean {
		return !background && this.supervisor.find(sessionId) !== undefined;
	}

	sendToBackground(sessionId: string): void {
		const run = this.supervisor.find(sessionId);
		if (!run) return;
		this.delivery.trackBackgroundResult(run);
		run.dispatch({ type: "backgrounded" });
	}

	/**
	 * Waits for a run to end and returns its result, marked as delivered so that the model is not sent it again. Resolves
	 * with undefined if `signal` aborts first.
	 */
	async collectResult(reference: string, signal?: AbortSignal): Promise<RunResult | undefined> {
		const sessionId = this.runs.resolve(reference);
		const run =
			this.supervisor.find(sessionId) ??
			(this.uplink ? undefined : this.kept.follow(sessionId, true)) ??
			this.delivery.undeliveredRuns.findLast((one) => one.view.sessionId === sessionId);
		await this.whileWaitingForRuns(this.runs.whenEnded(sessionId, signal));
		if (signal?.aborted) return undefined;
		if (!run) await cleanUpAbandonedRun(sessionId);
		const result = run?.result ?? readStoredRunResult(sessionId, this.runs.find(sessionId)?.handle);
		this.markCollected(result.view);
		return result;
	}

	/** Records that someone who waited for a run has its result, so that it is neither sent nor announced again. */
	markCollected(view: RunView): void {
		this.claims.bill(view, view.handle);
		this.delivery.markDelivered(view);
		markSeen(view.sessionId);
	}

	/**
	 * When a pi session is reopened or reloaded, follows its kept runs again, cleans up after the runs that a kill cut off,
	 * and sends the model the results that it never received.
	 */
	async recoverOwedResults(): Promise<void> {
		for (const { sessionId } of this.uplink ? [] : listOwedResults(this.ctx)) this.kept.follow(sessionId);
		await Promise.all(this.delivery.untrackedOwedResults.map(({ sessionId }) => cleanUpAbandonedRun(sessionId)));
		this.delivery.sendStoredResults();
	}

	/** Returns one line of explanation for each run of this session whose record is damaged, missing or too new. */
	describeUnreadableRuns(): string[] {
		return this.runs.identities().flatMap(({ sessionId, handle }) => {
			const why = whyRunIsUnreadable(sessionId);
			return why ? `${handle} cannot be shown: ${why} [${sessionId}]` : [];
		});
	}

	/**
	 * Awaits `waiting`. A child first tells its own host that it is waiting for subagents, so that the wait does not
	 * count towards the inactivity timeout.
	 */
	whileWaitingForRuns<T>(waiting: Promise<T>): Promise<T> {
		return this.uplink?.waitFor("its subagents", waiting) ?? this.kept.keepAliveDuring(waiting);
	}

	/** Stops listing a run's question as waiting for the user. The question can still be answered by resuming the run. */
	async dismissQuestion(sessionId: string): Promise<void> {
		await updateStoredRun(sessionId, (_facts, dispatch) => dispatch({ type: "dismissed" }));
		this.runs.reloadFromDisk(sessionId);
	}

	/**
	 * Stops the runs that do not outlive the host, and writes the trace file if one was requested. Resolves, once their
	 * processes have exited, with the runs that the shutdown interrupted.
	 *
	 * @param isReload Whether pi only reloads, which the kept runs survive even if they are not detached.
	 * @param beforeStopping The last chance to detach runs, or to move them to a keeper.
	 */
	async shutDown(isReload = false, beforeStopping?: () => Promise<void>): Promise<RunView[]> {
		const relabelled = this.abortedRuns.markInterrupted();
		const stoppedIds = this.supervisor.activeRuns
			.filter(({ view }) => !view.background)
			.map(({ view }) => view.sessionId);
		await this.delivery.close(async () => {
			this.emit("closing");
			await beforeStopping?.().catch((error: unknown) => logDebugError("keeping runs", error));
			this.isClosed = true;
			stoppedIds.push(...this.supervisor.activeRuns.map(({ view }) => view.sessionId));
			const [keptIds] = await Promise.all([this.kept.close(isReload), this.supervisor.shutDown()]);
			stoppedIds.push(...keptIds);
		});
		const interruptedIds = new Set([...(await relabelled), ...stoppedIds]);
		const path = readEnvVariable("PI_SUBAGENT_TRACE");
		if (path && !this.uplink) this.trace.write(resolveUserPath(path, process.cwd()), this.runs.all());
		const interrupted = [...interruptedIds]
			.flatMap((sessionId) => this.runs.find(sessionId) ?? [])
			.filter(({ status }) => status === "interrupted" || status === "stopped");
		if (this.ctx.hasUI) for (const { sessionId } of interrupted) markUnseen(sessionId);
		return interrupted;
	}
}
