/** The pi that delegates, whether the person started it or it is a child. Tools and views act through this alone. */
import { EventEmitter } from "node:events";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Catalog } from "../agents/catalog.ts";
import { variable } from "../domain/environment.ts";
import type { Spending } from "../domain/usage.ts";
import type { RunView } from "../domain/view.ts";
import { finishAbandoned } from "../history/abandoned-runs.ts";
import { History } from "../history/project-runs.ts";
import { amendRun, storedResult, storedView, whyUnreadable } from "../history/stored-runs.ts";
import { isStartedForScript } from "../launch/host-command.ts";
import { PiLauncher } from "../launch/pi-launcher.ts";
import type { Call, Caller } from "../plan/caller.ts";
import { catalogOf } from "../plan/target.ts";
import type { Control, Uplink } from "../protocol/messages.ts";
import { Registry } from "../runs/registry.ts";
import type { RunResult } from "../runs/result.ts";
import type { Run } from "../runs/run.ts";
import { Supervisor } from "../runs/supervisor.ts";
import { Trace } from "../runs/trace.ts";
import { debug } from "../util/debug.ts";
import { resolveUserPath } from "../util/paths.ts";
import { AbortedRuns } from "./aborted-runs.ts";
import { adviceFor } from "./advice.ts";
import { Budget } from "./budget.ts";
import { Delivery } from "./delivery.ts";
import { Dispatcher, type Origin } from "./dispatcher.ts";
import { knownSessions, recordHandle } from "./host-session.ts";
import { Questions } from "./questions.ts";
import { relayViews } from "./relay.ts";
import { nestedWorkNote, structuredContent } from "./result-text.ts";
import { Work } from "./work.ts";

/** Loads and makes the host on first use, which keeps all of it off the path of pi's start. */
export type OpenHost = (ctx: ExtensionContext) => Promise<Host>;

/** `end` is emitted for the host's own runs, and `closing` when it is about to leave its session. */
export class Host extends EventEmitter<{ end: [Run]; closing: [] }> implements Caller {
	readonly pi: ExtensionAPI;
	readonly ctx: ExtensionContext;
	readonly work: Work;
	readonly history: History;
	readonly #uplink: Uplink | undefined;
	readonly #registry: Registry;
	readonly #supervisor: Supervisor;
	readonly #dispatcher: Dispatcher;
	readonly #delivery: Delivery;
	readonly #questions: Questions;
	readonly #budget: Budget;
	readonly #trace = new Trace();
	readonly #closing = new AbortController();
	readonly #aborted: AbortedRuns;

	constructor(pi: ExtensionAPI, ctx: ExtensionContext, uplink: Uplink | undefined) {
		super();
		const registry = new Registry(knownSessions(ctx, uplink?.job?.forkedAt), storedView);
		const questions = new Questions(ctx, registry, uplink);
		const budget = new Budget(pi, ctx, uplink);
		// A tree has one spare, and a script's host makes one call.
		const supervisor = new Supervisor(new PiLauncher(!uplink && !isStartedForScript()), {
			onSpending: (run, spending) => this.#bill(run, spending),
			onQuestion: (run, question) => questions.ask(question, run.signal),
			onNestedView: (run, view) => {
				registry.updateNested(run.view, view);
				run.dispatch({
					type: "note",
					note: nestedWorkNote(registry.handleFor(view.sessionId, view.agent), view, adviceFor(pi)),
				});
			},
			onSpan: (span) => (uplink ? uplink.send({ type: "span", span }) : this.#trace.add(span)),
		});
		const closing = this.#closing.signal;
		this.pi = pi;
		this.ctx = ctx;
		this.work = new Work(registry, uplink);
		this.history = new History(ctx.cwd, registry);
		this.#uplink = uplink;
		this.#registry = registry;
		this.#questions = questions;
		this.#budget = budget;
		this.#supervisor = supervisor;
		this.#dispatcher = new Dispatcher({ pi, ctx, uplink, registry, supervisor, questions, budget, closing });
		this.#delivery = new Delivery(pi, ctx, registry, uplink);
		this.#aborted = new AbortedRuns(pi);

		registry.on("named", (identity) => {
			try {
				recordHandle(pi, identity);
			} catch (error) {
				debug(`recording the handle ${identity.handle}`, error);
				supervisor.find(identity.sessionId)?.fail(error);
			}
		});
		if (!uplink) return;
		relayViews(registry, uplink);
		uplink.nested = {
			control: (sessionId, control) => this.control(sessionId, control),
			limit: (cause) => this.#limit(cause),
			hasUndelivered: () => supervisor.runs.length > 0 || this.#delivery.pending.length > 0,
			interruptWait: () => this.#delivery.interruptWait(),
		};
	}

	get job(): Caller["job"] {
		return this.#uplink?.job;
	}

	get isClosed(): boolean {
		return this.#closing.signal.aborted;
	}

	/** The runs of this session, to look at. */
	get runs(): Pick<Registry, "all" | "seen" | "find" | "resolve" | "whenEnded" | "reread" | "on" | "off"> {
		return this.#registry;
	}

	/** The background runs whose result the model has yet to get. */
	get undelivered(): Run[] {
		return this.#delivery.pending;
	}

	/** The agents that can be called now. */
	catalog(): Catalog {
		return catalogOf(this);
	}

	anticipate(callId: string, call: Call): void {
		this.#dispatcher.anticipate(callId, call);
	}

	/** Ends the child that was started for a call which will not be made. */
	abandon(callId: string): void {
		this.#supervisor.early.drop(callId);
	}

	/** Throws if the call is refused. Then no model was called and nothing is stored. */
	start(call: Call, origin: Origin = {}): Promise<Run> {
		return this.#dispatcher.start(call, origin, (run) => this.#follow(run, call.task));
	}

	/** Stops or steers a run at any depth. Resolves with whether it was still going under this host. */
	async control(sessionId: string, control: Control): Promise<boolean> {
		const run = this.#supervisor.find(sessionId);
		if (run) return control.action === "steer" ? run.steer(control.text) : run.stop(control.ending);
		const owner = this.#supervisor.find(this.#registry.find(sessionId)?.parent ?? "");
		return (await owner?.controlNested(sessionId, control)) ?? false;
	}

	canSendToBackground({ sessionId, background }: RunView): boolean {
		return !background && this.#supervisor.find(sessionId) !== undefined;
	}

	sendToBackground(sessionId: string): void {
		const run = this.#supervisor.find(sessionId);
		if (!run) return;
		this.#delivery.promise(run);
		run.dispatch({ type: "backgrounded" });
	}

	/** Waits for a run's result and takes it, so that it is not sent again. Resolves with undefined on an abort. */
	async collect(reference: string, signal?: AbortSignal): Promise<RunResult | undefined> {
		const sessionId = this.#registry.resolve(reference);
		const run =
			this.#supervisor.find(sessionId) ?? this.undelivered.findLast((one) => one.view.sessionId === sessionId);
		await this.whileWaitingForRuns(this.#registry.whenEnded(sessionId, signal));
		if (signal?.aborted) return undefined;
		if (!run) await finishAbandoned(sessionId);
		const result = run?.result ?? storedResult(sessionId, this.#registry.find(sessionId)?.handle);
		this.markCollected(result);
		return result;
	}

	markCollected({ view }: RunResult): void {
		this.#delivery.markCollected(view);
	}

	/** Puts a result that the person has waited for in the host's conversation, and does not wake its model. */
	keepForModel(result: RunResult): void {
		this.#delivery.sendQuietly(result);
	}

	/** The runs of other processes, going or not, whose result the model has yet to get. */
	owedByOthers(): RunView[] {
		return this.#delivery.owedByOthers.flatMap(({ sessionId }) => this.#registry.find(sessionId) ?? []);
	}

	/** For a session that is opened after its host was killed. */
	async recover(): Promise<void> {
		await Promise.all(this.#delivery.owedByOthers.map(({ sessionId }) => finishAbandoned(sessionId)));
		this.#delivery.sendOwed();
	}

	/** A line for each run of this session whose record is damaged, newer or missing. */
	unreadableRuns(): string[] {
		return this.#registry.identities().flatMap(({ sessionId, handle }) => {
			const why = whyUnreadable(sessionId);
			return why ? `${handle} cannot be shown: ${why} [${sessionId}]` : [];
		});
	}

	/** Tells the host above, if there is one, that this silence is a wait for children and not inactivity. */
	whileWaitingForRuns<T>(waiting: Promise<T>): Promise<T> {
		return this.#uplink?.waitFor("its subagents", waiting) ?? waiting;
	}

	/** Takes a question off the lists. A resume still answers it. */
	async dismiss(sessionId: string): Promise<void> {
		await amendRun(sessionId, (_facts, dispatch) => dispatch({ type: "dismissed" }));
		this.#registry.reread(sessionId);
	}

	/** A question waits until the person stops typing. */
	noteKeyPress(): void {
		this.#questions.noteKeyPress();
	}

	/** Returns the number of spans. */
	writeTrace(path: string): number {
		return this.#trace.write(path, this.#registry.all());
	}

	/** Resolves, when no process of any run is left, with the runs that this has interrupted. */
	async shutDown(): Promise<RunView[]> {
		const going = this.#supervisor.runs.map((run) => run.identity.sessionId);
		this.#closing.abort();
		this.emit("closing");
		const relabelled = this.#aborted.markInterrupted();
		await this.#delivery.close(() => this.#supervisor.shutDown());
		const cutOff = new Set([...(await relabelled), ...going]);
		const path = variable("PI_SUBAGENT_TRACE");
		if (path && !this.#uplink) this.writeTrace(resolveUserPath(path, process.cwd()));
		return [...cutOff]
			.flatMap((sessionId) => this.#registry.find(sessionId) ?? [])
			.filter(({ status }) => status === "interrupted" || status === "stopped");
	}

	/** Keeps the registry, the model and other extensions informed of a run that has just been admitted. */
	#follow(run: Run, task: string): void {
		const about = { ...run.identity, agent: run.view.agent, task };
		const onEvent = (): void => {
			if (run.hasEnded) {
				run.off("event", onEvent);
				this.#aborted.noteEnd(run);
				this.#registry.endNested(about.sessionId);
			}
			this.#registry.update(run.view);
			if (!run.hasEnded) return;
			this.pi.events.emit("subagent:end", { ...about, result: structuredContent(run.result, adviceFor(this.pi)) });
			this.emit("end", run);
		};
		run.on("event", onEvent);
		this.#registry.update(run.view);
		try {
			if (run.view.background) this.#delivery.promise(run);
			else this.#delivery.insure(run);
		} catch (error) {
			run.fail(error);
		}
		this.pi.events.emit("subagent:start", about);
	}

	#bill(run: Run, spending: Spending): void {
		this.#budget.add(run, spending);
		const cause = this.#budget.exhausted();
		if (cause) this.#limit(cause);
	}

	#limit(cause: string): void {
		for (const run of this.#supervisor.runs) run.limit(cause);
	}
}
