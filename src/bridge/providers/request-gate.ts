/**
 * Holds back a run's next request to its provider: until the provider's limit has ended, until it is the run's turn
 * among those that waited, and until one of the provider's slots is free.
 */
import { setTimeout as delay } from "node:timers/promises";
import { logDebugError } from "../../util/debug.ts";
import { formatClockTime } from "../../util/text.ts";
import type { BridgeContext } from "../bridge-context.ts";
import { SharedProvider } from "./shared-provider.ts";
import { WaitAllowance } from "./wait-allowance.ts";

/** The least time between the requests of two runs that have waited. */
const SPREAD_MS = 250;
/** A provider refuses at once, so a request that has had no reply for this long counts as accepted. */
const LONGEST_TURN_MS = 10_000;
/** A wait sleeps in steps and looks at the clock, since a timer does not count the time that the machine is asleep. */
const LONGEST_SLEEP_MS = 1000;

export class ProviderRequestGate {
	readonly allowance: WaitAllowance;
	/** False if waiting is off. The gate then only counts slots. */
	readonly waitsForLimits: boolean;
	readonly #bridge: BridgeContext;
	#wait: { provider: string; until: number; withdraw(): void } | undefined;
	#releaseTurn: (() => void) | undefined;
	#releaseSlot: (() => void) | undefined;
	#turnTimer: NodeJS.Timeout | undefined;

	constructor(bridge: BridgeContext, waitsForLimits: boolean) {
		this.#bridge = bridge;
		this.allowance = new WaitAllowance(bridge.job);
		this.waitsForLimits = waitsForLimits;
	}

	/** Whether the open request is the first of this run after a wait. */
	get isTryingAfterWait(): boolean {
		return this.#releaseTurn !== undefined;
	}

	/** When the tree's wait for a provider ends, or 0 if no run waits for it. */
	limitedUntil(provider: string): number {
		const own = this.#wait?.provider === provider ? this.#wait.until : 0;
		return this.waitsForLimits ? Math.max(own, this.#sharedOf(provider).limitedUntil) : 0;
	}

	/** Makes this run, and every other run of the tree, wait until `until` before it asks the provider. */
	announceWait(provider: string, until: number): void {
		const earlier = this.#wait;
		this.#wait = { provider, until, withdraw: () => {} };
		try {
			this.#wait.withdraw = this.#sharedOf(provider).announceWait(until);
		} catch (error) {
			logDebugError("announcing a wait", error);
		}
		earlier?.withdraw();
	}

	/** Fails the run and returns false if it may not wait until `until`. */
	async mayWaitUntil(provider: string, until: number, providerMessage?: string): Promise<boolean> {
		const { time, description } = await this.allowance.bound();
		if (until <= time) return true;
		const said = providerMessage ? ` The provider said: ${providerMessage.slice(0, 1000)}` : "";
		const cause = `The limit of ${provider} lasts until ${formatClockTime(until)}, and ${description}.${said}`;
		this.#bridge.ending ??= { status: "failed", cause };
		return false;
	}

	/** Resolves when the run may send a request, or has been aborted. `close` must follow when the request has ended. */
	async open(provider: string, signal: AbortSignal | undefined): Promise<void> {
		const { job, link } = this.#bridge;
		const slots = job.providerSlots[provider.toLowerCase()];
		if (this.#wait?.provider !== provider) this.#withdrawWait();
		do {
			this.#releaseClaims();
			if (this.limitedUntil(provider) > 0 && !(await this.#waitForTurn(provider, signal))) return;
			if (slots) {
				const slot = this.#sharedOf(provider).slots.take(slots, signal);
				this.#releaseSlot = await link.declareWaitIfSlow(`a free slot of ${provider}`, slot);
			}
			// Another run may have been refused meanwhile.
		} while (!signal?.aborted && this.limitedUntil(provider) > Date.now());
		if (this.#releaseTurn) this.#turnTimer = setTimeout(() => this.endTurn(), LONGEST_TURN_MS).unref();
	}

	/** Lets the next waiting run ask. Call `endTurn` once the provider has accepted the request. */
	endTurn(): void {
		if (!this.#releaseTurn) return;
		clearTimeout(this.#turnTimer);
		if ((this.#wait?.until ?? 0) <= Date.now()) this.#withdrawWait();
		this.#releaseTurn();
		this.#releaseTurn = undefined;
	}

	/** Gives up the turn and the slot of a request that has ended. A wait that was announced for later stays. */
	close(): void {
		this.endTurn();
		this.#releaseClaims();
	}

	dispose(): void {
		this.close();
		this.#withdrawWait();
	}

	/** Resolves with false if the run was aborted, or has failed since it may not wait so long. */
	async #waitForTurn(provider: string, signal: AbortSignal | undefined): Promise<boolean> {
		const { link, ctx } = this.#bridge;
		const sleep = (ms: number): Promise<void> => delay(ms, undefined, { signal }).catch(() => {});
		const [until, began] = [this.limitedUntil(provider), Date.now()];
		if (until > began) {
			if (!(await this.mayWaitUntil(provider, until))) {
				ctx.abort();
				return false;
			}
			// The wait is announced by each run, so that it lasts if the run that met the limit is stopped.
			this.announceWait(provider, until);
		}
		const takeTurn = async (): Promise<void> => {
			while (Date.now() < until && !signal?.aborted) await sleep(Math.min(until - Date.now(), LONGEST_SLEEP_MS));
			// On a disk that cannot be written, each run waits by itself.
			this.#releaseTurn = await this.#sharedOf(provider)
				.turn.take(1, signal)
				.catch(() => () => {});
			if (this.limitedUntil(provider) <= Date.now()) await sleep(SPREAD_MS);
		};
		await link.waitFor(
			until > began ? `${provider} until ${formatClockTime(until)}` : `its turn at ${provider}`,
			takeTurn(),
		);
		link.note(this.allowance.addWait(provider, Date.now() - began), "limit wait");
		return !signal?.aborted;
	}

	#releaseClaims(): void {
		this.#releaseTurn?.();
		this.#releaseSlot?.();
		this.#releaseTurn = undefined;
		this.#releaseSlot = undefined;
	}

	#withdrawWait(): void {
		this.#wait?.withdraw();
		this.#wait = undefined;
	}

	#sharedOf(provider: string): SharedProvider {
		return new SharedProvider(this.#bridge.job.treeId, provider);
	}
}
