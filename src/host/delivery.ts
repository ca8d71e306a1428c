/** Tells the host's model, once, how each background run ended. */
import { existsSync } from "node:fs";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { RunView } from "../domain/view.ts";
import type { Uplink } from "../protocol/messages.ts";
import type { Registry } from "../runs/registry.ts";
import type { RunResult } from "../runs/result.ts";
import type { Run } from "../runs/run.ts";
import { sessionDirectory } from "../store/sessions.ts";
import { attempt } from "../util/debug.ts";
import { writing } from "../util/files.ts";
import { once } from "../util/lazy.ts";
import { onEndingSignal, whenIdle } from "../util/pi-workarounds.ts";
import { HOST_SESSION } from "./host-session.ts";
import { type Debt, openDebts, RESULT_MESSAGE, recordDebt } from "./owed-results.ts";
import { detailsOf, reportText } from "./result-text.ts";
import { storedResult } from "./stored-runs.ts";

export class Delivery {
	readonly #pi: ExtensionAPI;
	readonly #ctx: ExtensionContext;
	readonly #registry: Registry;
	readonly #uplink: Uplink | undefined;
	/** The background runs whose result the model has yet to get. */
	readonly #promised = new Set<Run>();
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
		this.#promised.add(run);
		void run.ended.then(() => attempt("sending a result", () => this.#sendWhenIdle()));
	}

	/** The results that the model is owed by runs that are not, or no longer, this process's. */
	get owedByOthers(): Debt[] {
		const own = new Set(this.pending.map((run) => run.identity.sessionId));
		return openDebts(this.#ctx).filter(({ sessionId }) => !own.has(sessionId));
	}

	/** Call when the model has been given a result in another way. */
	markCollected({ sessionId, calledAt }: RunView): void {
		const run = this.pending.find(({ view }) => view.sessionId === sessionId && view.calledAt === calledAt);
		const debt = run?.view ?? this.owedByOthers.find((other) => other.sessionId === sessionId);
		if (run) this.#promised.delete(run);
		if (debt) this.#cancelDebt(debt);
	}

	/** Sends, without waking the model, what a killed host owed it, and what could not be written before. */
	sendOwed(): void {
		this.#retryAtEachPrompt();
		for (const debt of this.owedByOthers) {
			const { sessionId, calledAt } = debt;
			if (!existsSync(sessionDirectory(sessionId))) this.#cancelDebt(debt);
			// It may still be going in another pi, or be unreadable for now. Then it stays owed.
			const view = this.#registry.find(sessionId);
			const result = view?.endedAt && attempt("reading an owed result", () => storedResult(sessionId, view.handle));
			if (result) this.#send(result, false, calledAt);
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
			this.#send(run.result, wake && run === ready.at(-1));
		}
		return ready.length > 0;
	}

	/** pi reports a failure to write the message as an error of its own. */
	#send(result: RunResult, triggerTurn: boolean, calledAt: number = result.view.calledAt): void {
		// A subagent may have answered already, and would take this for a reason to add a remark.
		const reminder = this.#uplink ? "Only your last message is returned, so make it your whole answer.\n" : "";
		const details = { ...detailsOf(result.view), calledAt };
		const message = { customType: RESULT_MESSAGE, content: reminder + reportText(result), display: true, details };
		this.#pi.sendMessage(message, { triggerTurn });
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
