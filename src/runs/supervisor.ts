/** The runs that this host has started itself and that are still going, with the queue that they share. */
import type { Launcher } from "../launch/launcher.ts";
import { EarlyChildren } from "./early-children.ts";
import { HOST_LEFT } from "./endings.ts";
import { type RunSetup, runToEnd } from "./lifecycle.ts";
import { Queue, type Release } from "./queue.ts";
import type { Run } from "./run.ts";

export class Supervisor {
	readonly early: EarlyChildren;
	readonly #launcher: Launcher;
	readonly #queue = new Queue();
	/** Each run with the promise that its processes are gone, which outlasts its result. */
	readonly #lives = new Map<Run, Promise<void>>();
	/** Resolves when every call so far has left the queue. */
	#queueEmptied: Promise<unknown> = Promise.resolve();

	constructor(launcher: Launcher) {
		this.#launcher = launcher;
		this.early = new EarlyChildren(launcher, this.#queue);
	}

	get runs(): Run[] {
		return [...this.#lives.keys()].filter((run) => !run.hasEnded);
	}

	find(sessionId: string): Run | undefined {
		return this.runs.find((run) => run.identity.sessionId === sessionId);
	}

	/**
	 * Takes a run through its life. Resolves when its processes are gone, which is after its result is out.
	 * @param callId The tool call, for which a child may be waiting.
	 */
	supervise(
		run: Run,
		parts: Pick<RunSetup, "plan" | "session" | "workspace" | "listener">,
		callId = "",
	): Promise<void> {
		this.#queue.resize(parts.plan.settings.maxConcurrency);
		const early = this.early.claim(callId, parts.plan);
		const slot = early ? Promise.resolve(early.releaseSlot) : this.#takeSlot(run.signal);
		const firstInQueue = this.#queueEmptied;
		this.#queueEmptied = firstInQueue.then(() => slot);
		const life = runToEnd(run, {
			...parts,
			launcher: this.#launcher,
			firstInQueue,
			slot,
			earlyChild: early?.child,
		}).then(() => {
			this.#lives.delete(run);
		});
		this.#lives.set(run, life);
		return life;
	}

	/** Gives every run its last turn, because a limit that they share is reached. */
	limitAll(cause: string): void {
		for (const run of this.runs) run.limit(cause);
	}

	/** Resolves when no process of any run is left. */
	async shutDown(): Promise<void> {
		for (const run of this.runs) run.stop(HOST_LEFT);
		await Promise.all([this.#launcher.close(), this.early.dropAll(), ...this.#lives.values()]);
	}

	/** Real calls take a slot before early children do, whose own call may be waiting for this one to return. */
	#takeSlot(signal: AbortSignal): Promise<Release | undefined> {
		if (this.#queue.isFull) this.early.dropLatest();
		return this.#queue.take(signal);
	}
}
