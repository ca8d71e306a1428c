/** Children that start while the host's model is still writing their call. They know no task, and do nothing. */
import type { Child, Launcher } from "../launch/launcher.ts";
import type { Plan } from "../plan/plan.ts";
import { debug } from "../util/debug.ts";
import type { Queue, Release } from "./queue.ts";

export interface EarlyChild {
	child: Child;
	releaseSlot: Release;
}

interface Waiting extends EarlyChild {
	fingerprint: string;
	/** The ID that it was started with, if that is of a new session. */
	newId?: string;
}

export class EarlyChildren {
	readonly #launcher: Launcher;
	readonly #queue: Queue;
	/** By the ID of their tool call. A call that is dropped while it is planned gets no child. */
	readonly #starting = new Map<string, Promise<unknown>>();
	readonly #waiting = new Map<string, Waiting>();
	readonly #dying = new Set<Promise<unknown>>();

	constructor(launcher: Launcher, queue: Queue) {
		this.#launcher = launcher;
		this.#queue = queue;
	}

	/** Resolves with the plan once the child has started, or is known not to. */
	start(callId: string, planning: Promise<Plan>): Promise<Plan | undefined> {
		const starting = planning
			.then((plan) => this.#spawn(callId, plan).then(() => plan))
			// Whatever is wrong with the call is reported when it is made.
			.catch((error: unknown) => void debug("starting a child early", error));
		this.#starting.set(callId, starting);
		return starting;
	}

	/** The session ID that the call's child was started with, once it has one or is known to get none. */
	async newSessionId(callId: string): Promise<string | undefined> {
		await this.#starting.get(callId);
		return this.#waiting.get(callId)?.newId;
	}

	/** Hands over the call's child if it is the one that the plan would start, and ends it if not. */
	claim(callId: string, { launch }: Plan): EarlyChild | undefined {
		const waiting = this.#waiting.get(callId);
		const fits = waiting && !waiting.child.hasExited && waiting.fingerprint === this.#launcher.fingerprint(launch);
		if (fits) this.#waiting.delete(callId);
		this.drop(callId);
		return fits ? waiting : undefined;
	}

	drop(callId: string): void {
		const waiting = this.#waiting.get(callId);
		this.#starting.delete(callId);
		this.#waiting.delete(callId);
		if (!waiting) return;
		const dying = waiting.child.kill().finally(() => {
			waiting.releaseSlot();
			this.#dying.delete(dying);
		});
		this.#dying.add(dying);
	}

	/** Frees the slot of the child whose call is furthest off. */
	dropLatest(): void {
		const callId = [...this.#waiting.keys()].at(-1);
		if (callId !== undefined) this.drop(callId);
	}

	/** Resolves when no process of theirs is left. */
	async dropAll(): Promise<void> {
		for (const callId of this.#starting.keys()) this.drop(callId);
		await Promise.all(this.#dying);
	}

	async #spawn(callId: string, { settings, site, launch, resumes, runsCodeAtStart }: Plan): Promise<void> {
		if (!settings.earlyStart || site || runsCodeAtStart) return;
		this.#queue.resize(settings.maxConcurrency);
		const releaseSlot = this.#queue.isFull ? undefined : await this.#queue.take();
		if (!releaseSlot || !this.#starting.has(callId)) return releaseSlot?.();
		try {
			const fingerprint = this.#launcher.fingerprint(launch);
			const child = this.#launcher.reserve().start(launch);
			child.channel.send({ type: "prepare" });
			this.#waiting.set(callId, { child, releaseSlot, fingerprint, newId: resumes ? undefined : launch.sessionId });
		} catch (error) {
			releaseSlot();
			throw error;
		}
	}
}
