/**
 * Sends the host's model, exactly once, the result of each run that no tool call is waiting for: a background run, or a
 * run whose host was killed. A result is "owed" from the start of its run until the model has received it.
 */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { adviceForModel } from "../domain/advice.ts";
import { isRunActive } from "../domain/status.ts";
import type { RunView } from "../domain/view.ts";
import { readStoredRunResult } from "../history/stored-runs.ts";
import type { Uplink } from "../protocol/messages.ts";
import type { RunRegistry } from "../runs/registry.ts";
import type { RunResult } from "../runs/result.ts";
import type { StartedRun } from "../runs/run.ts";
import { logDebugError, tryOrLog } from "../util/debug.ts";
import { explainWriteErrors } from "../util/files.ts";
import { once } from "../util/lazy.ts";
import { onTerminationSignal, whenPiIsIdle } from "../util/pi-workarounds.ts";
import { errorMessage } from "../util/text.ts";
import { RESULT_MESSAGE_TYPE } from "./entry-types.ts";
import { HOST_SESSION_LABEL } from "./host-session.ts";
import type { KeptCallClaims } from "./kept-claims.ts";
import { isSameCall, listCallsIn, listOwedResults, type OwedResult, recordOwedResult } from "./owed-results.ts";
import { formatSupersededResultNotice, resultMessageOf } from "./result-text.ts";

export class ResultDelivery {
	readonly #pi: ExtensionAPI;
	readonly #ctx: ExtensionContext;
	readonly #registry: RunRegistry;
	readonly #uplink: Uplink | undefined;
	/** The background runs whose result the host's model has not received yet. */
	readonly #backgroundRuns = new Set<StartedRun>();
	/** The foreground runs, whose result a pending `subagent` tool call will return. */
	readonly #foregroundRuns = new Set<StartedRun>();
	/** The background runs that are being moved to a keeper, whose ending is then no result. */
	readonly #heldBack = new Set<StartedRun>();
	readonly #claims: KeptCallClaims;
	#stopWaitingForIdle: (() => void) | undefined;
	#interruptWait: (() => void) | undefined;
	#isClosing = false;

	constructor(
		pi: ExtensionAPI,
		ctx: ExtensionContext,
		registry: RunRegistry,
		uplink: Uplink | undefined,
		claims: KeptCallClaims,
	) {
		this.#claims = claims;
		this.#pi = pi;
		this.#ctx = ctx;
		this.#registry = registry;
		this.#uplink = uplink;
	}

	/**
	 * The background runs, active or ended, whose result has not been sent to the host's model yet. A run that another
	 * branch of the conversation started is left out, and its result waits until the user returns to that branch.
	 */
	get undeliveredRuns(): StartedRun[] {
		const runs = [...this.#backgroundRuns];
		const calls = runs.length > 0 ? this.#callsOnBranch() : [];
		return runs.filter(({ view }) => calls.some((call) => isSameCall(call, view)));
	}

	/**
	 * Arranges for a background run's result to be sent to the host's model when the run ends. Throws, without tracking
	 * the run, if the host's session cannot be written.
	 */
	trackBackgroundResult(run: StartedRun): void {
		explainWriteErrors(HOST_SESSION_LABEL, () => recordOwedResult(this.#pi, run.view, true));
		this.trackOwedResult(run);
	}

	/** Like `trackBackgroundResult`, for a run whose result the host's session already records as owed. */
	trackOwedResult(run: StartedRun): void {
		this.#subscribeToTurnEvents();
		this.#retryAtEachPrompt();
		this.#foregroundRuns.delete(run);
		this.#backgroundRuns.add(run);
		void run.ended.then(() => tryOrLog("sending a result", () => this.#sendWhenIdle()));
	}

	/** Keeps a background run's result from being sent until the returned function is called. */
	holdBack(run: StartedRun): () => void {
		this.#heldBack.add(run);
		return () => {
			this.#heldBack.delete(run);
			tryOrLog("sending a result", () => this.#sendWhenIdle());
		};
	}

	/**
	 * Records a foreground run's result as owed in the host's session. If the host is killed before the tool call
	 * returns, the model is then still told about the run when the session is reopened.
	 */
	trackForegroundResult(run: StartedRun): void {
		this.#foregroundRuns.add(run);
		tryOrLog("recording a result as owed", () => recordOwedResult(this.#pi, run.view, true));
	}

	/**
	 * The results that the host's session records as owed, but whose runs this process is not tracking: those of a killed
	 * host or of another pi, and those whose message could not be written.
	 */
	get untrackedOwedResults(): OwedResult[] {
		const own = new Set([...this.#backgroundRuns, ...this.#foregroundRuns].map((run) => run.identity.sessionId));
		const calls = this.#callsOnBranch();
		return listOwedResults(this.#ctx, this.#uplink?.job?.forkedAt).filter(
			(owed) => !own.has(owed.sessionId) && calls.some((call) => isSameCall(call, owed)),
		);
	}

	/** Records that the model got a run's result some other way, such as from a tool call, so it is not sent again. */
	markDelivered({ sessionId, calledAt }: RunView): void {
		// What the model reads on one branch is not delivered to the branch that started the run.
		const call = { sessionId, calledAt };
		const isOfOtherBranch =
			listCallsIn(this.#ctx.sessionManager.getEntries()).some((other) => isSameCall(other, call)) &&
			!this.#callsOnBranch().some((other) => isSameCall(other, call));
		if (isOfOtherBranch) return;
		const run = [...this.#backgroundRuns, ...this.#foregroundRuns].find(({ view }) => isSameCall(view, call));
		const owed = run?.view ?? this.untrackedOwedResults.find((other) => other.sessionId === sessionId);
		if (run) for (const runs of [this.#backgroundRuns, this.#foregroundRuns]) runs.delete(run);
		if (owed) this.#recordAsDelivered(owed);
	}

	/** Adds a run's result to the host's conversation without starting a model turn. */
	sendWithoutNewTurn(result: RunResult): void {
		this.markDelivered(result.view);
		tryOrLog("sending a result", () => this.#sendResult(result, false));
	}

	/**
	 * Reads from disk and sends the results that a killed host still owed, or whose message could not be written earlier.
	 * Does not start a model turn.
	 */
	sendStoredResults(): void {
		this.#retryAtEachPrompt();
		for (const owed of this.untrackedOwedResults) {
			const view = this.#registry.find(owed.sessionId);
			// The result of a run that is still active in another pi stays owed until that run has ended.
			const call = { sessionId: owed.sessionId, calledAt: owed.calledAt ?? 0 };
			if ((!view || !isRunActive(view)) && this.#claims.mayDeliver(call, view?.handle ?? owed.sessionId))
				this.#sendStoredResult(owed);
		}
	}

	/** After the user has moved to another branch of the conversation, sends the results that were waiting for it. */
	sendResultsOfBranch(): void {
		this.#sendEndedResults(false);
		this.sendStoredResults();
	}

	/** Ends the wait for background runs that keeps a non-interactive host from finishing its turn. */
	interruptWait(): void {
		this.#interruptWait?.();
	}

	/**
	 * At shutdown, awaits `endRuns` and then sends the results of the background runs that have ended. No model turn is
	 * started after this call.
	 */
	async close(endRuns: () => Promise<void>): Promise<void> {
		this.#isClosing = true;
		this.#stopWaitingForIdle?.();
		await endRuns();
		this.#sendEndedResults(false);
		this.#claims.release();
	}

	/**
	 * Subscribes to pi's turn events, so that a busy host gets background results between two turns. pi's own message
	 * queue is not used, because Esc empties it. pi rebuilds the whole model context for these event handlers, so they
	 * are registered only once the host has a background run.
	 */
	readonly #subscribeToTurnEvents = once((): void => {
		const [pi, ctx] = [this.#pi, this.#ctx];
		pi.on("turn_end", ({ toolResults, outcome }) => {
			if (toolResults.length > 0 && outcome === "completed") this.#sendEndedResults(false);
		});
		pi.on("agent_before_settle", async () => {
			// Without a UI, pi would exit, or a child would give its answer, before its background runs have ended. So wait
			// for the next result here.
			if (!ctx.hasUI && !ctx.hasPendingMessages()) await this.#waitForAnyBackgroundRun();
			return this.#sendEndedResults(false) ? { continue: true } : undefined;
		});
		// After Esc the user does not want another model turn, so finished results are added without starting one.
		pi.on("agent_settled", ({ aborted }) => void this.#sendEndedResults(!aborted && !this.#isClosing));
	});

	readonly #retryAtEachPrompt = once((): void => {
		this.#pi.on("input", () => void (this.#ctx.isIdle() && this.sendStoredResults()));
	});

	#callsOnBranch(): OwedResult[] {
		return listCallsIn(this.#ctx.sessionManager.getBranch());
	}

	#sendWhenIdle(): void {
		this.#stopWaitingForIdle?.();
		if (this.#isClosing) return;
		if (this.#ctx.isIdle()) this.#sendEndedResults(true);
		else this.#stopWaitingForIdle = whenPiIsIdle(this.#ctx, () => this.#sendEndedResults(true));
	}

	/** Sends the result of every background run that has ended. Returns whether there was any such run. */
	#sendEndedResults(triggerTurn: boolean): boolean {
		const ended = this.undeliveredRuns.filter((run) => run.hasEnded && !this.#heldBack.has(run));
		for (const run of ended) this.#backgroundRuns.delete(run);
		const ready = ended.filter(({ view }) => this.#claims.mayDeliver(view, view.handle));
		for (const run of ready) this.#sendResult(run.result, triggerTurn && run === ready.at(-1));
		return ready.length > 0;
	}

	#sendResult(result: RunResult, triggerTurn: boolean): void {
		const { text, details } = resultMessageOf(result, adviceForModel(this.#pi));
		this.#send(text, { ...details, calledAt: result.view.calledAt }, triggerTurn);
	}

	#sendStoredResult({ sessionId, calledAt }: OwedResult): void {
		const handle = this.#registry.identities().find((identity) => identity.sessionId === sessionId)?.handle;
		try {
			const result = readStoredRunResult(sessionId, handle);
			const preface =
				calledAt === undefined || calledAt === result.view.calledAt ? "" : formatSupersededResultNotice(result.view);
			const { text, details } = resultMessageOf(result, adviceForModel(this.#pi));
			this.#send(preface + text, { ...details, calledAt }, false);
		} catch (error) {
			logDebugError(`reading the result of ${sessionId}`, error);
			const text = `The result of subagent ${handle ?? sessionId} cannot be read. ${errorMessage(error)}`;
			this.#send(text, { sessionId, calledAt }, false);
		}
	}

	/**
	 * Adds a result message to the host's session. The `details` stored with the message mark the result as delivered. If
	 * the message cannot be written, pi reports the error itself and the result stays owed.
	 */
	#send(text: string, details: OwedResult, triggerTurn: boolean): void {
		// A subagent that has already written its answer might reply to this result with only a short remark, which would
		// then replace the answer.
		const reminder = this.#uplink ? "Only your last message is returned, so make it your whole answer.\n" : "";
		this.#pi.sendMessage(
			{ customType: RESULT_MESSAGE_TYPE, content: reminder + text, display: true, details },
			{ triggerTurn },
		);
	}

	/**
	 * Records in the host's session that a result was delivered. A write error is only logged, because the model then
	 * merely gets the result a second time, which does less harm than failing the current call.
	 */
	#recordAsDelivered(owed: OwedResult): void {
		tryOrLog("recording a result as delivered", () => recordOwedResult(this.#pi, owed, false));
	}

	async #waitForAnyBackgroundRun(): Promise<void> {
		// A kept run goes on without this pi.
		const pending = this.undeliveredRuns.filter(({ view }) => !view.kept);
		if (pending.length === 0 || pending.some((run) => run.hasEnded)) return;
		const interrupted = Promise.withResolvers<void>();
		this.#interruptWait = () => interrupted.resolve();
		const stopListening = onTerminationSignal(this.#interruptWait);
		const next = Promise.race([interrupted.promise, ...pending.map((run) => run.ended)]);
		await (this.#uplink?.waitFor("its subagents", next) ?? next);
		stopListening();
	}
}
