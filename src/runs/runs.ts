/** The runs of one host session: the way in for a call, and the place that tools and views act through. */
import { EventEmitter } from "node:events";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import pLimit from "p-limit";
import type { Catalog } from "../agents/catalog.ts";
import { variable } from "../domain/environment.ts";
import { isActive } from "../domain/status.ts";
import type { RunView, Span } from "../domain/view.ts";
import type { Control, Spending } from "../protocol/messages.ts";
import { unlessAborted } from "../util/abort.ts";
import { resolveUserPath, shortPath } from "../util/paths.ts";
import { errorMessage, oneLine, someOf } from "../util/text.ts";
import { type Admitted, admit, checkTask } from "./admit.ts";
import { Budget } from "./budget.ts";
import { EarlyChildren, type Waiting } from "./early.ts";
import { ABORTED, HOST_LEFT } from "./endings.ts";
import { type Call, type Host, projectOf } from "./host.ts";
import { planRun } from "./plan.ts";
import { Questions } from "./questions.ts";
import { relabelAborted } from "./relabel.ts";
import { Roll } from "./roll.ts";
import { Run, type RunResult } from "./run.ts";
import { Slots } from "./slots.ts";
import { supervise } from "./supervise.ts";
import { catalogOf } from "./target.ts";
import { Trace } from "./trace.ts";
import { queuedView } from "./views.ts";

export interface Origin {
	callId?: string;
	signal?: AbortSignal;
	/** A script waits for its result, so the agent's own `background` does not count. */
	isScripted?: boolean;
}

export class Runs extends EventEmitter<{
	change: [RunView];
	span: [Span];
	end: [Run];
	background: [Run];
	reported: [Run];
	wake: [];
	closing: [];
	closed: [];
}> {
	readonly host: Host;
	readonly ctx: ExtensionContext;
	readonly roll: Roll;
	readonly questions: Questions = new Questions(this);
	readonly trace: Trace = new Trace();
	readonly early: EarlyChildren;
	/** This host's own calls that are going, or whose result the model has yet to get. */
	readonly calls = new Set<Run>();
	isClosed = false;
	readonly #budget: Budget;
	readonly #slots = new Slots();
	readonly #inOrder = pLimit(1);
	readonly #cleanUps = new Set<Promise<void>>();
	/** For each run, the files that each run beside it edited. */
	readonly #neighbours = new WeakMap<Run, Map<string, Set<string>>>();

	constructor(host: Host, ctx: ExtensionContext) {
		super();
		this.setMaxListeners(0);
		this.host = host;
		this.ctx = ctx;
		this.roll = new Roll(host, ctx, (view) => this.emit("change", view));
		this.early = new EarlyChildren(this.#slots, (cleanUp) => this.#track(cleanUp));
		this.#budget = new Budget(host, ctx);
		if (!host.uplink) this.on("span", (span) => this.trace.add(span));
		relabelAborted(this);
	}

	get active(): Run[] {
		return [...this.calls].filter((run) => !run.result);
	}

	/** Those of `calls` that nobody waits for. */
	get background(): Run[] {
		return [...this.calls].filter((run) => run.view.background);
	}

	/** The agents that can be called now. */
	catalog(): Catalog {
		return catalogOf(this.host, projectOf(this.host, this.ctx));
	}

	/** Starts the child for a call whose arguments, all but the task, are written. */
	anticipate(callId: string, call: Call): void {
		if (!this.isClosed && !call.fork && !call.worktree)
			this.early.start(callId, () => planRun(this.host, this.ctx, this.#byId(call)));
	}

	/** Throws if the call is refused. Then no model was called and nothing is stored. */
	async start(call: Call, { callId, signal, isScripted }: Origin = {}): Promise<Run> {
		// Calls are planned in turn, so that their handles and their places in the queue follow their order.
		const taken = this.early.take(callId);
		const planned = this.#inOrder(async () => {
			checkTask(call.task);
			return planRun(this.host, this.ctx, this.#byId(call), (await taken)?.newId);
		});

		let admitted: Admitted;
		let waiting: Waiting | undefined;
		try {
			const plan = await planned;
			waiting = await taken;
			await this.questions.requireConsent(plan.agent, plan.project, signal);
			const spent = this.#budget.exhausted();
			if (spent) throw new Error(`No new run can start. ${spent}`);
			if (signal?.aborted || this.isClosed) throw new Error(`The run did not start. ${ABORTED.cause}`);
			admitted = admit(plan, this.ctx, oneLine(call.description ?? call.task, 60));
		} catch (error) {
			this.early.dismiss(await taken);
			throw error;
		}

		const { plan, record } = admitted;
		const { sessionId, agent } = record;
		const background = call.background ?? (plan.agent.background && !isScripted);
		const view = queuedView(this.roll.handleFor(sessionId, agent), record, background);
		const run = new Run(view, call.task);
		this.#neighbours.set(run, new Map(this.active.map((other) => [other.view.handle, other.edited])));
		for (const other of this.active) this.#neighbours.get(other)?.set(view.handle, run.edited);
		this.calls.add(run);
		this.#slots.size = plan.settings.maxConcurrency;
		this.#track(supervise(this, run, admitted, this.early.match(waiting, plan)));
		try {
			this.roll.add(view);
			if (view.background) this.emit("background", run);
		} catch (error) {
			run.end({ status: "failed", cause: `Could not write the host's session: ${errorMessage(error)}` });
		}
		this.host.pi.events.emit("subagent:start", { sessionId, handle: view.handle, agent, task: call.task });
		return run;
	}

	/** Stops or steers a run at any depth. Resolves with whether it was still going. */
	async control(sessionId: string, control: Control): Promise<boolean> {
		const run = this.ownRun(sessionId);
		if (!run) {
			const parent = this.roll.find(sessionId)?.parent;
			return (await (parent ? this.ownRun(parent) : undefined)?.controlNested(sessionId, control)) ?? false;
		}
		if (control.action === "steer") return run.steer(control.text);
		const wasGoing = run.ending === undefined;
		run.end(control.ending);
		return wasGoing;
	}

	sendToBackground(run: Run): void {
		run.detach();
		this.emit("background", run);
	}

	ownRun(sessionId: string): Run | undefined {
		return this.active.find((run) => run.view.sessionId === sessionId);
	}

	async whenEnded(view: RunView, signal?: AbortSignal): Promise<void> {
		const { promise, resolve } = Promise.withResolvers<void>();
		const check = (): void => void (isActive(view) || resolve());
		this.on("change", check);
		check();
		await unlessAborted(promise, signal);
		this.off("change", check);
	}

	/** Tells the host above, if there is one, that this silence is a wait for children and not inactivity. */
	waitingForChildren<T>(work: Promise<T>): Promise<T> {
		return this.host.uplink?.waitFor("its subagents", work) ?? work;
	}

	/** Call when the model has been given the run's result. */
	markReported(run: Run): void {
		this.calls.delete(run);
		this.emit("reported", run);
	}

	takeSlot(signal: AbortSignal): Promise<(() => void) | undefined> {
		// A call that is made goes before one that is not, which may be waiting for this one to return.
		if (this.#slots.isFull) setImmediate(() => this.early.dropAll());
		return this.#slots.take(signal);
	}

	bill(view: RunView, spending: Spending): void {
		this.#budget.add(view.handle, spending);
		const cause = this.#budget.exhausted();
		if (cause) this.limit(cause);
		this.emit("change", view);
	}

	/** Gives every run its last turn. One that is still queued has nothing to report. */
	limit(cause: string): void {
		for (const run of this.active) {
			if (run.isConnected) run.send({ type: "limit", cause });
			else run.end({ status: "limited", cause });
		}
	}

	noteEdit(run: Run, path: string): void {
		run.edited.add(path);
		this.host.uplink?.send({ type: "edited", path });
	}

	conclude(run: Run, result: RunResult): void {
		for (const [handle, edited] of this.#neighbours.get(run) ?? []) {
			const both = [...run.edited].filter((path) => edited.has(path)).map((path) => shortPath(path, this.ctx.cwd));
			if (both.length > 0)
				result.notes.push(
					`Warning: ${handle} ran at the same time and also edited ${someOf(both, 10)}. Check for overwritten changes.`,
				);
		}
		run.finish(result);
		this.roll.endNested(run.view);
		this.emit("change", run.view);
		this.emit("end", run);
	}

	/** Resolves when no process of any run is left. */
	async shutDown(): Promise<void> {
		this.isClosed = true;
		this.emit("closing");
		this.early.dropAll();
		for (const run of this.active) run.end(HOST_LEFT);
		while (this.#cleanUps.size > 0) await Promise.all(this.#cleanUps);
		this.emit("closed");
		const path = variable("PI_SUBAGENT_TRACE");
		if (path && !this.host.uplink) this.trace.write(resolveUserPath(path, process.cwd()), this.roll.all());
	}

	#byId(call: Call): Call {
		return { ...call, sessionId: call.sessionId && this.roll.resolve(call.sessionId) };
	}

	#track(cleanUp: Promise<void>): void {
		const tracked = cleanUp.finally(() => this.#cleanUps.delete(tracked));
		this.#cleanUps.add(tracked);
	}
}
