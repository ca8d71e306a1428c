/** The pi that delegates, whether the user started it or it is a child: its parts, and what takes several of them. */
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

/** Loads and makes the host on first use, which keeps all of it off the path of pi's start. */
export type OpenHost = (ctx: ExtensionContext) => Promise<Host>;

/** `end` is emitted for the host's own runs, and `closing` when it is about to leave its session. */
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
		// A tree has one spare, and a script's host makes one call.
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

	/** Stops or steers a run at any depth. Resolves with whether it was still going under this host. */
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

	/** Waits for a run's result and takes it, so that it is not sent again. Resolves with undefined on an abort. */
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

	/** For a session that is opened after its host was killed. */
	async recover(): Promise<void> {
		await Promise.all(this.delivery.owedByOthers.map(({ sessionId }) => finishAbandoned(sessionId)));
		this.delivery.sendOwed();
	}

	/** A line for each run of this session whose record is damaged, newer or missing. */
	unreadableRuns(): string[] {
		return this.runs.identities().flatMap(({ sessionId, handle }) => {
			const why = whyUnreadable(sessionId);
			return why ? `${handle} cannot be shown: ${why} [${sessionId}]` : [];
		});
	}

	/** Tells the host above, if there is one, that this silence is a wait for children and not inactivity. */
	whileWaitingForRuns<T>(waiting: Promise<T>): Promise<T> {
		return this.uplink?.waitFor("its subagents", waiting) ?? waiting;
	}

	/** Takes a question off the lists. A resume still answers it. */
	async dismiss(sessionId: string): Promise<void> {
		await amendRun(sessionId, (_facts, dispatch) => dispatch({ type: "dismissed" }));
		this.runs.reread(sessionId);
	}

	/** Resolves, when no process of any run is left, with the runs that this has interrupted. */
	async shutDown(): Promise<RunView[]> {
		const going = this.supervisor.runs.map((run) => run.identity.sessionId);
		this.isClosed = true;
		this.emit("closing");
		const relabelled = this.abortedRuns.markInterrupted();
		await this.delivery.close(() => this.supervisor.shutDown());
		const cutOff = new Set([...(await relabelled), ...going]);
		const path = variable("PI_SUBAGENT_TRACE");
		if (path && !this.uplink) this.trace.write(resolveUserPath(path, process.cwd()), this.runs.all());
		return [...cutOff]
			.flatMap((sessionId) => this.runs.find(sessionId) ?? [])
			.filter(({ status }) => status === "interrupted" || status === "stopped");
	}
}
