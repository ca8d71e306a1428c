/** Tells the host's model, once, how each run ended that no call is waiting for. */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { adviceForModel } from "../domain/advice.ts";
import { isActive } from "../domain/status.ts";
import type { RunView } from "../domain/view.ts";
import { storedResult } from "../history/stored-runs.ts";
import type { Uplink } from "../protocol/messages.ts";
import type { Registry } from "../runs/registry.ts";
import type { RunResult } from "../runs/result.ts";
import type { Run } from "../runs/run.ts";
import { attempt, debug } from "../util/debug.ts";
import { writing } from "../util/files.ts";
import { once } from "../util/lazy.ts";
import { onEndingSignal, whenIdle } from "../util/pi-workarounds.ts";
import { errorMessage } from "../util/text.ts";
import { RESULT_MESSAGE } from "./entry-types.ts";
import { HOST_SESSION } from "./host-session.ts";
import { type Debt, openDebts, recordDebt } from "./owed-results.ts";
import { reportOf, supersededText } from "./result-text.ts";

export class Delivery {
	readonly #pi: ExtensionAPI;
	readonly #ctx: ExtensionContext;
	readonly #registry: Registry;
	readonly #uplink: Uplink | undefined;
	/** The background runs whose result the model has yet to get. */
	readonly #promised = new Set<Run>();
	/** The foreground runs that a call is waiting for. */
	readonly #awaited = new Set<Run>();
	#stopWaitingForIdle: (() => void) | undefined;
	#interruptWait: (() => void) | undefined;
	#isClosing = false;

	constructor(pi: ExtensionAPI, ctx: ExtensionContext, registry: Registry, uplink: Uplink | undefined) {
		this.#pi = pi;
		this.#ctx = ctx;
		this.#registry = registry;
		this.#uplink = uplink;
	}

	get pending(): Run[] {
		return [...this.#promised];
	}

	/** Throws, and promises nothing, if the host's session cannot be written. */
	promise(run: Run): void {
		writing(HOST_SESSION, () => recordDebt(this.#pi, run.view, true));
		this.#listenToTurns();
		this.#retryAtEachPrompt();
		this.#awaited.delete(run);
		this.#promised.add(run);
		void run.ended.then(() => attempt("sending a result", () => this.#sendWhenIdle()));
	}

	/** A foreground result is owed too. If the host is killed, the model would otherwise never hear of the run. */
	insure(run: Run): void {
		this.#awaited.add(run);
		attempt("recording a result as owed", () => recordDebt(this.#pi, run.view, true));
	}

	/** The results that the model is owed by runs that are not, or no longer, this process's. */
	get owedByOthers(): Debt[] {
		const own = new Set([...this.#promised, ...this.#awaited].map((run) => run.identity.sessionId));
		return openDebts(this.#ctx, this.#uplink?.job?.forkedAt).filter(({ sessionId }) => !own.has(sessionId));
	}

	/** Call when the model has been given a result in another way. */
	markCollected({ sessionId, calledAt }: RunView): void {
		const isIt = ({ view }: Run): boolean => view.sessionId === sessionId && view.calledAt === calledAt;
		const run = [...this.#promised, ...this.#awaited].find(isIt);
		const debt = run?.view ?? this.owedByOthers.find((other) => other.sessionId === sessionId);
		if (run) for (const runs of [this.#promised, this.#awaited]) runs.delete(run);
		if (debt) this.#cancelDebt(debt);
	}

	sendQuietly(result: RunResult): void {
		this.markCollected(result.view);
		attempt("sending a result", () => this.#sendResult(result, false));
	}

	/** Sends, without waking the model, what a killed host owed it, and what could not be written before. */
	sendOwed(): void {
		this.#retryAtEachPrompt();
		for (const debt of this.owedByOthers) {
			const view = this.#registry.find(debt.sessionId);
			// One that is still going in another pi stays owed.
			if (!view || !isActive(view)) this.#sendStored(debt);
		}
	}

	interruptWait(): void {
		this.#interruptWait?.();
	}

	/** Sends the results of the runs that `ending` ends, and never wakes the model again. */
	async close(ending: () => Promise<void>): Promise<void> {
		this.#isClosing = true;
		this.#stopWaitingForIdle?.();
		await ending();
		this.#sendReady(false);
	}

	/**
	 * A busy host gets its results between two turns. pi's own queue would not do, as Esc empties it. pi rebuilds the
	 * whole context for these handlers, so a host pays for them only once it has a background run.
	 */
	readonly #listenToTurns = once((): void => {
		const [pi, ctx] = [this.#pi, this.#ctx];
		pi.on("turn_end", ({ toolResults, outcome }) => {
			if (toolResults.length > 0 && outcome === "completed") this.#sendReady(false);
		});
		pi.on("agent_before_settle", async () => {
			// With no person to keep it open, pi would exit, or a child would answer, before these have reported.
			if (!ctx.hasUI && !ctx.hasPendingMessages()) await this.#untilOneHasEnded();
			return this.#sendReady(false) ? { continue: true } : undefined;
		});
		// After Esc the person wants quiet, so what is ready is shown without waking the model.
		pi.on("agent_settled", ({ aborted }) => void this.#sendReady(!aborted && !this.#isClosing));
	});

	readonly #retryAtEachPrompt = once((): void => {
		this.#pi.on("input", () => void (this.#ctx.isIdle() && this.sendOwed()));
	});

	#sendWhenIdle(): void {
		this.#stopWaitingForIdle?.();
		if (this.#isClosing) return;
		if (this.#ctx.isIdle()) this.#sendReady(true);
		else this.#stopWaitingForIdle = whenIdle(this.#ctx, () => this.#sendReady(true));
	}

	/** Returns whether there was anything to send. */
	#sendReady(wake: boolean): boolean {
		const ready = this.pending.filter((run) => run.hasEnded);
		for (const run of ready) {
			this.#promised.delete(run);
			this.#sendResult(run.result, wake && run === ready.at(-1));
		}
		return ready.length > 0;
	}

	#sendResult(result: RunResult, wake: boolean): void {
		const { text, details } = reportOf(result, adviceForModel(this.#pi));
		this.#send(text, { ...details, calledAt: result.view.calledAt }, wake);
	}

	#sendStored({ sessionId, calledAt }: Debt): void {
		const handle = this.#registry.identities().find((identity) => identity.sessionId === sessionId)?.handle;
		try {
			const result = storedResult(sessionId, handle);
			const preface = calledAt === undefined || calledAt === result.view.calledAt ? "" : supersededText(result.view);
			const { text, details } = reportOf(result, adviceForModel(this.#pi));
			this.#send(preface + text, { ...details, calledAt }, false);
		} catch (error) {
			debug(`reading the result of ${sessionId}`, error);
			const text = `The result of subagent ${handle ?? sessionId} cannot be read. ${errorMessage(error)}`;
			this.#send(text, { sessionId, calledAt }, false);
		}
	}

	/** `details` settles the debt. pi reports a failure to write the message as an error of its own. */
	#send(text: string, details: Debt, triggerTurn: boolean): void {
		// A subagent may have answered already, and would take this for a reason to add a remark.
		const reminder = this.#uplink ? "Only your last message is returned, so make it your whole answer.\n" : "";
		this.#pi.sendMessage(
			{ customType: RESULT_MESSAGE, content: reminder + text, display: true, details },
			{ triggerTurn },
		);
	}

	/** If this cannot be written, the model gets the result a second time, which does less harm than failing now. */
	#cancelDebt(debt: Debt): void {
		attempt("recording a result as delivered", () => recordDebt(this.#pi, debt, false));
	}

	async #untilOneHasEnded(): Promise<void> {
		const { pending } = this;
		if (pending.length === 0 || pending.some((run) => run.hasEnded)) return;
		const interrupted = Promise.withResolvers<void>();
		this.#interruptWait = () => interrupted.resolve();
		const stopListening = onEndingSignal(this.#interruptWait);
		const next = Promise.race([interrupted.promise, ...pending.map((run) => run.ended)]);
		await (this.#uplink?.waitFor("its subagents", next) ?? next);
		stopListening();
	}
}
