/**
 * Defines `Host`, the state of a pi that delegates to subagents, whether the user started that pi or it is itself a
 * child. `Host` creates its components, and has the operations that involve more than one of them.
 */
import { EventEmitter } from "node:events";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { readEnvVariable } from "../domain/environment.ts";
import type { RunView } from "../domain/view.ts";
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
import type { Run } from "../runs/run.ts";
import { RunSupervisor } from "../runs/supervisor.ts";
import { ChromeTrace } from "../runs/trace.ts";
import { expandShortSessionId } from "../store/sessions.ts";
import { logDebugError } from "../util/debug.ts";
import { resolveUserPath } from "../util/paths.ts";
import { RecentlyAbortedRuns } from "./aborted-runs.ts";
import { SubagentCostBudget } from "./budget.ts";
import type { HostComponents } from "./components.ts";
import { ResultDelivery } from "./delivery.ts";
import { CallDispatcher } from "./dispatcher.ts";
import { readKnownSessions, saveRunHandle } from "./host-session.ts";
import { UserQuestionQueue } from "./questions.ts";

/** Returns the `Host`, importing and creating it on first use so that its code does not slow down pi's start. */
export type GetOrCreateHost = (ctx: ExtensionContext) => Promise<Host>;

/**
 * A pi process in its role of delegating to subagents. Emits `end` when a run that it started directly has ended,
 * `recording` when such a run begins a recording step, and `closing` when pi is about to leave the session.
 */
export class Host
	extends EventEmitter<{ end: [Run]; recording: []; closing: [] }>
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
		this.delivery = new ResultDelivery(pi, ctx, this.runs, uplink);
		this.abortedRuns = new RecentlyAbortedRuns(pi);
		this.dispatcher = new CallDispatcher(this);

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

	/** Stops or steers a run, even a nested one. Resolves with whether the run was still active under this host. */
	async stopOrSteer(sessionId: string, control: StopOrSteer): Promise<boolean> {
		const run = this.supervisor.find(sessionId);
		if (run) return control.action === "steer" ? run.steer(control.text) : run.stop(control.ending);
		const owner = this.supervisor.find(this.runs.find(sessionId)?.parent ?? "");
		return (await owner?.controlNested(sessionId, control)) ?? false;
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
			this.delivery.undeliveredRuns.findLast((one) => one.view.sessionId === sessionId);
		await this.whileWaitingForRuns(this.runs.whenEnded(sessionId, signal));
		if (signal?.aborted) return undefined;
		if (!run) await cleanUpAbandonedRun(sessionId);
		const result = run?.result ?? readStoredRunResult(sessionId, this.runs.find(sessionId)?.handle);
		this.delivery.markDelivered(result.view);
		return result;
	}

	/**
	 * When a pi session is reopened after its host was killed, cleans up after the runs that were cut off, and sends the
	 * model the results that it never received.
	 */
	async recoverOwedResults(): Promise<void> {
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
		return this.uplink?.waitFor("its subagents", waiting) ?? waiting;
	}

	/** Stops listing a run's question as waiting for the user. The question can still be answered by resuming the run. */
	async dismissQuestion(sessionId: string): Promise<void> {
		await updateStoredRun(sessionId, (_facts, dispatch) => dispatch({ type: "dismissed" }));
		this.runs.reloadFromDisk(sessionId);
	}

	/**
	 * Stops all runs, and writes the trace file if one was requested. Resolves, once all the runs' processes have exited,
	 * with the runs that the shutdown interrupted.
	 */
	async shutDown(): Promise<RunView[]> {
		const activeIds = this.supervisor.activeRuns.map((run) => run.identity.sessionId);
		this.isClosed = true;
		this.emit("closing");
		const relabelled = this.abortedRuns.markInterrupted();
		await this.delivery.close(() => this.supervisor.shutDown());
		const interruptedIds = new Set([...(await relabelled), ...activeIds]);
		const path = readEnvVariable("PI_SUBAGENT_TRACE");
		if (path && !this.uplink) this.trace.write(resolveUserPath(path, process.cwd()), this.runs.all());
		return [...interruptedIds]
			.flatMap((sessionId) => this.runs.find(sessionId) ?? [])
			.filter(({ status }) => status === "interrupted" || status === "stopped");
	}
}
