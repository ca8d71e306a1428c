/**
 * Starts child processes while the host's model is still streaming their tool call, to hide pi's start-up time. Such a
 * child has no task yet, and stays idle until the finished call claims it.
 */
import type { Child, Launcher } from "../launch/launcher.ts";
import type { Plan } from "../plan/plan.ts";
import { logDebugError } from "../util/debug.ts";
import type { ConcurrencyQueue, ReleaseConcurrencySlot } from "./queue.ts";

/** A child process that was started before its tool call was complete, with the concurrency slot that it holds. */
export interface EarlyStartedChild {
	child: Child;
	releaseSlot: ReleaseConcurrencySlot;
}

interface UnclaimedChild extends EarlyStartedChild {
	fingerprint: string;
	/** The session ID that the child was started with. Absent if the call resumes an existing session. */
	newId?: string;
}

export class EarlyStartedChildren {
	readonly #launcher: Launcher;
	readonly #queue: ConcurrencyQueue;
	/**
	 * The early starts that were requested, by tool call ID. A call that is removed from this map while it is still being
	 * planned gets no child.
	 */
	readonly #starting = new Map<string, Promise<unknown>>();
	readonly #unclaimed = new Map<string, UnclaimedChild>();
	readonly #pendingKills = new Set<Promise<unknown>>();

	constructor(launcher: Launcher, queue: ConcurrencyQueue) {
		this.#launcher = launcher;
		this.#queue = queue;
	}

	/**
	 * Starts a child for an unfinished tool call, if its plan allows that and a slot is free. Resolves with the plan, or
	 * with undefined if planning or spawning failed.
	 */
	start(callId: string, planning: Promise<Plan>): Promise<Plan | undefined> {
		const starting = planning
			.then((plan) => this.#spawn(callId, plan).then(() => plan))
			// An error is only logged here, because the finished call is planned again and reports the error then.
			.catch((error: unknown) => void logDebugError("starting a child early", error));
		this.#starting.set(callId, starting);
		return starting;
	}

	/**
	 * Waits for a tool call's early start to finish, and resolves with the new session ID that its child was given.
	 * Resolves with undefined if the call has no early child, or resumes a session.
	 */
	async newSessionId(callId: string): Promise<string | undefined> {
		await this.#starting.get(callId);
		return this.#unclaimed.get(callId)?.newId;
	}

	/**
	 * Returns a tool call's early child if it was launched exactly as the final plan requires, and kills it otherwise.
	 */
	claim(callId: string, { launch }: Plan): EarlyStartedChild | undefined {
		const unclaimed = this.#unclaimed.get(callId);
		const isUsable =
			unclaimed && !unclaimed.child.hasExited && unclaimed.fingerprint === this.#launcher.fingerprint(launch);
		if (isUsable) this.#unclaimed.delete(callId);
		this.drop(callId);
		return isUsable ? unclaimed : undefined;
	}

	/** Cancels the early start of a tool call, and kills its child if it has one. */
	drop(callId: string): void {
		const unclaimed = this.#unclaimed.get(callId);
		this.#starting.delete(callId);
		this.#unclaimed.delete(callId);
		if (!unclaimed) return;
		const killing = unclaimed.child.kill().finally(() => {
			unclaimed.releaseSlot();
			this.#pendingKills.delete(killing);
		});
		this.#pendingKills.add(killing);
	}

	/** Kills the most recently started unclaimed child, whose tool call is due last, to free its concurrency slot. */
	dropLatest(): void {
		const callId = [...this.#unclaimed.keys()].at(-1);
		if (callId !== undefined) this.drop(callId);
	}

	/** Kills every unclaimed child, and resolves once all their processes have exited. */
	async dropAll(): Promise<void> {
		for (const callId of this.#starting.keys()) this.drop(callId);
		await Promise.all(this.#pendingKills);
	}

	async #spawn(
		callId: string,
		{ settings, worktreeLocation: site, launch, resumedTranscript: resumes, runsCodeAtStart }: Plan,
	): Promise<void> {
		if (!settings.earlyStart || site || runsCodeAtStart) return;
		this.#queue.resize(settings.maxConcurrency);
		const releaseSlot = this.#queue.isFull ? undefined : await this.#queue.take();
		if (!releaseSlot || !this.#starting.has(callId)) return releaseSlot?.();
		try {
			const fingerprint = this.#launcher.fingerprint(launch);
			const child = this.#launcher.reserve().start(launch);
			child.channel.send({ type: "prepare" });
			this.#unclaimed.set(callId, { child, releaseSlot, fingerprint, newId: resumes ? undefined : launch.sessionId });
		} catch (error) {
			releaseSlot();
			throw error;
		}
	}
}
