/** Starts and tracks the runs that this host launches directly, which share one queue of concurrency slots. */
import type { RunEnding } from "../domain/status.ts";
import type { Launcher } from "../launch/launcher.ts";
import type { StopOrSteer } from "../protocol/messages.ts";
import { EarlyStartedChildren } from "./early-children.ts";
import { ENDING_HOST_LEFT } from "./endings.ts";
import { executeRunLifecycle, type RunSetup } from "./lifecycle.ts";
import { ConcurrencyQueue, type ReleaseConcurrencySlot } from "./queue.ts";
import type { Run } from "./run.ts";

export class RunSupervisor {
	readonly earlyChildren: EarlyStartedChildren;
	readonly #launcher: Launcher;
	readonly queue = new ConcurrencyQueue();
	/** Maps each run to a promise that resolves when its processes have exited, which can be after the run has ended. */
	readonly #lifecycles = new Map<Run, Promise<void>>();
	/** Resolves when every run that was queued so far has got a concurrency slot or has been stopped. */
	#queueEmptied: Promise<unknown> = Promise.resolve();

	constructor(launcher: Launcher) {
		this.#launcher = launcher;
		this.earlyChildren = new EarlyStartedChildren(launcher, this.queue);
	}

	get activeRuns(): Run[] {
		return [...this.#lifecycles.keys()].filter((run) => !run.hasEnded);
	}

	find(sessionId: string): Run | undefined {
		return this.activeRuns.find((run) => run.identity.sessionId === sessionId);
	}

	/** Whether no run is going, and the processes of those that have ended are gone. */
	get isIdle(): boolean {
		return this.#lifecycles.size === 0;
	}

	/** Stops or steers a run, or a run nested in the run `parent`. Resolves with whether that run was still active. */
	async stopOrSteer(sessionId: string, parent: string | undefined, control: StopOrSteer): Promise<boolean> {
		const run = this.find(sessionId);
		if (run) return control.action === "steer" ? run.steer(control.text) : run.stop(control.ending);
		return (await this.find(parent ?? "")?.controlNested(sessionId, control)) ?? false;
	}

	/**
	 * Queues a run and executes it. Resolves when the run's processes have exited, which can be later than its result.
	 *
	 * @param callId The ID of the tool call, used to find a child process that was started early for that call.
	 */
	supervise(
		run: Run,
		parts: Pick<RunSetup, "plan" | "session" | "workspace" | "listener">,
		callId = "",
	): Promise<void> {
		this.queue.resize(parts.plan.settings.maxConcurrency);
		const early = this.earlyChildren.claim(callId, parts.plan);
		const slot = early ? Promise.resolve(early.releaseSlot) : this.#takeSlot(run);
		const firstInQueue = this.#queueEmptied;
		this.#queueEmptied = firstInQueue.then(() => slot);
		const lifecycle = executeRunLifecycle(run, {
			...parts,
			launcher: this.#launcher,
			firstInQueue,
			slot,
			earlyChild: early?.child,
		}).then(() => {
			this.#lifecycles.delete(run);
		});
		this.#lifecycles.set(run, lifecycle);
		return lifecycle;
	}

	/** Gives every active run one last turn to report, because a limit that all the runs share has been reached. */
	notifyLimitReached(cause: string): void {
		for (const run of this.activeRuns) run.notifyLimitReached(cause);
	}

	/**
	 * Interrupts every run, and kills the spare and early-started children. Resolves once all their processes have
	 * exited.
	 */
	async shutDown(ending: RunEnding = ENDING_HOST_LEFT): Promise<void> {
		for (const run of this.activeRuns) run.stop(ending);
		await Promise.all([this.#launcher.close(), this.earlyChildren.dropAll(), ...this.#lifecycles.values()]);
	}

	/**
	 * Waits for a concurrency slot, and kills an early-started child if the queue is full. That child's tool call may not
	 * execute until this run returns, so letting it keep its slot could deadlock.
	 */
	#takeSlot(run: Run): Promise<ReleaseConcurrencySlot | undefined> {
		if (this.queue.isFull) this.earlyChildren.dropLatest();
		return this.queue.take(run.signal, (isWaiting) => {
			if (isWaiting) void this.earlyChildren.dropAll();
			run.dispatch({ type: "waiting", reason: isWaiting ? "free memory" : undefined });
		});
	}
}
