/** One call that a keeper runs, as a pi sees it: through the call's live state, and in the end through its record. */
import { existsSync, rmSync } from "node:fs";
import { isRunActive } from "../domain/status.ts";
import type { RunView, SessionIdentity } from "../domain/view.ts";
import { cleanUpAbandonedRun } from "../history/abandoned-runs.ts";
import { isProcessAlive } from "../processes/liveness.ts";
import { ENDING_KEEPER_LOST } from "../runs/endings.ts";
import { restoreRunState } from "../runs/record.ts";
import { type RunResult, runResultOf } from "../runs/result.ts";
import type { StartedRun } from "../runs/run.ts";
import type { RunState } from "../runs/state.ts";
import { type CallId, type KeeperOrder, type LiveState, readLiveState, writeOrder } from "../store/kept.ts";
import { sessionDirectory } from "../store/locations.ts";
import { readStoredRun, type StoredRun } from "../store/sessions.ts";
import { logDebugError, tryOrLog } from "../util/debug.ts";
import { pollUntil } from "../util/waiting.ts";
import { watchFolder } from "../util/watch.ts";

/** How long a keeper gets to act on an order. One that takes longer is suspended or stuck. */
const ORDER_TIMEOUT_MS = 10_000;
/** How often a keeper whose state keeps changing is looked up among the processes. */
const LIVENESS_INTERVAL_MS = 900;

export class KeptRun implements StartedRun {
	readonly identity: SessionIdentity;
	readonly call: CallId;
	/** The call's latest live state. Until the first one has been read, there is only the record. */
	live: LiveState | undefined;
	/** The call's state from its record, once it has ended. Undefined if the record no longer describes the call. */
	finalState: RunState | undefined;
	readonly #ended = Promise.withResolvers<RunResult>();
	readonly #onChange: () => void;
	readonly #stopWatching: () => void;
	#view: RunView;
	#result: RunResult | undefined;
	#isEnding = false;
	#isClosed = false;
	#seenAliveAt = 0;

	/** @param onChange Called after each look at the run, and a last time when the run has ended. */
	constructor(view: RunView, onChange: () => void) {
		const { sessionId, handle, calledAt } = view;
		this.identity = { sessionId, handle };
		this.call = { sessionId, calledAt };
		this.#view = view;
		this.#onChange = onChange;
		this.#stopWatching = watchFolder(sessionDirectory(sessionId), /^live-\d+\.json$/, () => this.refresh());
	}

	get view(): RunView {
		return this.#result?.view ?? this.#view;
	}

	get ended(): Promise<RunResult> {
		return this.#ended.promise;
	}

	get hasEnded(): boolean {
		return this.#result !== undefined;
	}

	/** The run's result. Only meaningful once the run has ended. */
	get result(): RunResult {
		return this.#result ?? { ...ENDING_KEEPER_LOST, view: this.#view, output: "", notes: [], task: "delivered" };
	}

	refresh(): void {
		if (this.#isEnding || this.#isClosed) return;
		const live = readLiveState(this.call);
		const hasEnded = (!live || Date.now() - this.#seenAliveAt >= LIVENESS_INTERVAL_MS) && this.#endIfRecordHasEnded();
		if (live && !hasEnded) this.#show(live);
	}

	/** Sends the keeper an order, and resolves once it has acted on it or the run has ended. Throws if it does not react. */
	async send(order: KeeperOrder): Promise<void> {
		const path = writeOrder(this.call, order);
		const isDone = (): boolean => {
			this.refresh();
			return !existsSync(path) || this.#isEnding;
		};
		if (!(await pollUntil(isDone, ORDER_TIMEOUT_MS)))
			throw new Error(
				`The keeper of ${this.identity.handle}, process ${this.live?.keeper.pid}, does not react. It will act once it does.`,
			);
		if (this.#isEnding) rmSync(path, { force: true });
		this.refresh();
	}

	get isKeeperAlive(): boolean {
		return this.live !== undefined && isProcessAlive(this.live.keeper, Date.now());
	}

	/** Stops following the run, which goes on. */
	close(): void {
		this.#isClosed = true;
		this.#stopWatching();
	}

	#endIfRecordHasEnded(): boolean {
		const { sessionId, calledAt } = this.call;
		const readRun = (): StoredRun | undefined =>
			[tryOrLog("reading a kept run", () => readStoredRun(sessionId))].find(
				(run) => run?.record.call.calledAt === calledAt,
			);
		const stored = readRun();
		if (stored?.holder && isRunActive(stored.record)) {
			this.#seenAliveAt = Date.now();
			return false;
		}
		this.#isEnding = true;
		// A record that still shows the run as active is that of a keeper that was killed.
		if (stored && isRunActive(stored.record))
			void cleanUpAbandonedRun(sessionId)
				.catch((error: unknown) => logDebugError("cleaning up after a keeper", error))
				.then(() => this.#end(readRun() ?? stored));
		else this.#end(stored);
		return true;
	}

	#show(live: LiveState): void {
		this.live = live;
		this.#view = { ...live.view, ...this.identity };
		this.#onChange();
	}

	#end(stored: StoredRun | undefined): void {
		if (this.#isClosed) return;
		const state = stored && restoreRunState({ ...stored, holder: undefined });
		this.close();
		this.finalState = state;
		const cause = "Its result cannot be read, because its session was deleted, or another pi resumed it at once.";
		const view = {
			...this.#view,
			status: ENDING_KEEPER_LOST.status,
			activity: cause,
			endedAt: Date.now(),
			kept: undefined,
		};
		this.#result = state ? runResultOf(this.identity, state) : { ...this.result, cause, view };
		this.#onChange();
		this.#ended.resolve(this.#result);
	}
}
