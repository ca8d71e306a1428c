/**
 * Defines `Host`, the state of a pi that delegates to subagents, whether the user started that pi or it is itself a
 * child. `Host` creates its components, and has the operations that involve more than one of them.
 */
import { EventEmitter } from "node:events";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { variable } from "../domain/environment.ts";
import type { RunView } from "../domain/view.ts";
import { finishAbandoned } from "../history/abandoned-runs.ts";
import { History } from "../history/project-runs.ts";
import { amendRun, storedResult, storedView, whyUnreadable } from "../history/stored-runs.ts";
import { isStartedForScript } from "../launch/host-command.ts";
import { PiLauncher } from "../launch/pi-launcher.ts";
import type { Caller } from "../plan/caller.ts";
import type { Control, Uplink } from "../protocol/messages.ts";
import { Registry } from "../runs/registry.ts";
import { relayViews } from "../runs/relay.ts";
import type { RunResult } from "../runs/result.ts";
import type { Run } from "../runs/run.ts";
import { Supervisor } from "../runs/supervisor.ts";
import { Trace } from "../runs/trace.ts";
import { expandShortId } from "../store/sessions.ts";
import { debug } from "../util/debug.ts";
import { resolveUserPath } from "../util/paths.ts";
import { AbortedRuns } from "./aborted-runs.ts";
import { Budget } from "./budget.ts";
import { Delivery } from "./delivery.ts";
import { Dispatcher } from "./dispatcher.ts";
import { knownSessions, recordHandle } from "./host-session.ts";
import type { HostParts } from "./parts.ts";
import { Questions } from "./questions.ts";

/** Returns the `Host`, importing and creating it on first use so that its code does not slow down pi's start. */
export type OpenHost = (ctx: ExtensionContext) => Promise<Host>;

/**
 * A pi process in its role of delegating to subagents. Emits `end` when a run that it started directly has ended, and
 * `closing` when pi is about to leave the session.
 */
export class Host extends EventEmitter<{ end: [Run]; closing: [] }> implements Caller, HostParts {
	readonly pi: ExtensionAPI;
	readonly ctx: ExtensionContext;
	readonly uplink: Uplink | undefined;
	readonly runs: Registry;
	readonly history: History;
	readonly supervisor: Supervisor;
	readonly dispatcher: Dispatcher;
	readonly delivery: Delivery;
	readonly questions: Questions;
	readonly budget: Budget;
	readonly trace = new Trace();
	readonly abortedRuns: AbortedRuns;
	isClosed = false;

	constructor(pi: ExtensionAPI, ctx: ExtensionContext, uplink: Uplink | undefined) {
		super();
		this.pi = pi;
		this.ctx = ctx;
		this.uplink = uplink;
		this.runs = new Registry(knownSessions(ctx, uplink?.job?.forkedAt), storedView, expandShortId);
		this.history = new History(ctx.cwd, this.runs);
		this.questions = new Questions(ctx, this.runs, uplink);
		this.budget = new Budget(pi, ctx, uplink);
		// Only the top host keeps a spare child process, and not in script mode, where the host makes just one call.
		this.supervisor = new Supervisor(new PiLauncher(!uplink && !isStartedForScript()));
		this.delivery = new Delivery(pi, ctx, this.runs, uplink);
		this.abortedRuns = new AbortedRuns(pi);
		this.dispatcher = new Dispatcher(this);

		this.runs.on("named", (identity) => {
			try {
				recordHandle(pi, identity);
			} catch (error) {
				debug(`recording the handle ${identity.handle}`, error);
				this.supervisor.find(identity.sessionId)?.fail(error);
			}
		});
		if (!uplink) return;
		relayViews(this.runs, uplink);
		uplink.nested = {
			control: (sessionId, control) => this.control(sessionId, control),
			limit: (cause) => this.supervisor.limitAll(cause),
			hasUndelivered: () => this.supervisor.runs.length > 0 || this.delivery.pending.length > 0,
			interruptWait: () => this.delivery.interruptWait(),
		};
	}

	get job(): Caller["job"] {
		return this.uplink?.job;
	}

	/** Stops or steers a run, even a nested one. Resolves with whether the run was still active under this host. */
	async control(sessionId: string, control: Control): Promise<boolean> {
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
		this.delivery.promise(run);
		run.dispatch({ type: "backgrounded" });
	}

	/**
	 * Waits for a run to end and returns its result, marked as delivered so that the model is not sent it again. Resolves
	 * with undefined if `signal` aborts first.
	 */
	async collect(reference: string, signal?: AbortSignal): Promise<RunResult | undefined> {
		const sessionId = this.runs.resolve(reference);
		const run =
			this.supervisor.find(sessionId) ?? this.delivery.pending.findLast((one) => one.view.sessionId === sessionId);
		await this.whileWaitingForRuns(this.runs.whenEnded(sessionId, signal));
		if (signal?.aborted) return undefined;
		if (!run) await finishAbandoned(sessionId);
		const result = run?.result ?? storedResult(sessionId, this.runs.find(sessionId)?.handle);
		this.delivery.markCollected(result.view);
		return result;
	}

	/**
	 * When a pi session is reopened after its host was killed, cleans up after the runs that were cut off, and sends the
	 * model the results that it never received.
	 */
	async recover(): Promise<void> {
		await Promise.all(this.delivery.owedByOthers.map(({ sessionId }) => finishAbandoned(sessionId)));
		this.delivery.sendOwed();
	}

	/** Returns one line of explanation for each run of this session whose record is damaged, missing or too new. */
	unreadableRuns(): string[] {
		return this.runs.identities().flatMap(({ sessionId, handle }) => {
			const why = whyUnreadable(sessionId);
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
	async dismiss(sessionId: string): Promise<void> {
		await amendRun(sessionId, (_facts, dispatch) => dispatch({ type: "dismissed" }));
		this.runs.reread(sessionId);
	}

	/**
	 * Stops all runs, and writes the trace file if one was requested. Resolves, once all the runs' processes have exited,
	 * with the runs that the shutdown interrupted.
	 */
	async shutDown(): Promise<RunView[]> {
		const activeIds = this.supervisor.runs.map((run) => run.identity.sessionId);
		this.isClosed = true;
		this.emit("closing");
		const relabelled = this.abortedRuns.markInterrupted();
		await this.delivery.close(() => this.supervisor.shutDown());
		const interruptedIds = new Set([...(await relabelled), ...activeIds]);
		const path = variable("PI_SUBAGENT_TRACE");
		if (path && !this.uplink) this.trace.write(resolveUserPath(path, process.cwd()), this.runs.all());
		return [...interruptedIds]
			.flatMap((sessionId) => this.runs.find(sessionId) ?? [])
			.filter(({ status }) => status === "interrupted" || status === "stopped");
	}
}
