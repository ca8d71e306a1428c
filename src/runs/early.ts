/** Children that start while the host's model is still writing their call. They know no task, and do nothing. */
import { Child } from "../child/child.ts";
import type { Plan } from "./plan.ts";
import type { Slots } from "./slots.ts";

export interface Waiting {
	child: Child;
	releaseSlot: () => void;
	/** The ID that it was started with, if that is of a new session. */
	newId?: string;
	/** All that its call must still agree with. */
	key: string;
}

const keyOf = ({ launch, job, settings }: Plan): string =>
	JSON.stringify([launch, { ...job, lastEntryId: undefined, schema: undefined }, settings]);

export class EarlyChildren {
	readonly #slots: Slots;
	readonly #track: (cleanUp: Promise<void>) => void;
	readonly #byCall = new Map<string, Promise<Waiting | undefined>>();

	constructor(slots: Slots, track: (cleanUp: Promise<void>) => void) {
		this.#slots = slots;
		this.#track = track;
	}

	start(callId: string, planning: () => Promise<Plan>): void {
		// Whatever is wrong with the call is reported when it is made.
		if (!this.#byCall.has(callId))
			this.#byCall.set(
				callId,
				this.#spawn(planning).catch(() => undefined),
			);
	}

	/** Removes the call's child from those that wait. The caller must `match` or `dismiss` it. */
	async take(callId: string | undefined): Promise<Waiting | undefined> {
		const waiting = this.#byCall.get(callId ?? "");
		this.#byCall.delete(callId ?? "");
		return waiting;
	}

	/** Returns the child if it is the one that the plan would start, and ends it if not. */
	match(waiting: Waiting | undefined, plan: Plan): Waiting | undefined {
		if (waiting?.key === keyOf(plan) && !waiting.child.hasExited) return waiting;
		this.dismiss(waiting);
		return undefined;
	}

	dismiss(waiting: Waiting | undefined): void {
		if (waiting) this.#track(waiting.child.kill().then(waiting.releaseSlot));
	}

	drop(callId: string): void {
		this.#track(this.take(callId).then((waiting) => this.dismiss(waiting)));
	}

	dropAll(): void {
		for (const callId of this.#byCall.keys()) this.drop(callId);
	}

	async #spawn(planning: () => Promise<Plan>): Promise<Waiting | undefined> {
		const plan = await planning();
		if (!plan.settings.earlyStart || plan.isolation) return undefined;
		this.#slots.size = plan.settings.maxConcurrency;
		const releaseSlot = this.#slots.isFull ? undefined : await this.#slots.take();
		if (!releaseSlot) return undefined;
		try {
			return {
				child: new Child(plan.launch),
				releaseSlot,
				newId: plan.stored ? undefined : plan.sessionId,
				key: keyOf(plan),
			};
		} catch (error) {
			releaseSlot();
			throw error;
		}
	}
}
