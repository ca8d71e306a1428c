/**
 * A host's side of kept runs, the background runs that a keeper process runs for it. Starts them, follows them through
 * their files, and passes orders on. A run that another pi started is followed in the same way.
 */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { adviceForModel } from "../domain/advice.ts";
import type { RecordedDirectory } from "../domain/changes.ts";
import { isRunActive } from "../domain/status.ts";
import type { RunView, SessionIdentity } from "../domain/view.ts";
import { readStoredRunView, tryReadRunRecord } from "../history/stored-runs.ts";
import { KeeperProcess } from "../launch/keeper-process.ts";
import type { SubagentCall } from "../plan/caller.ts";
import type { Plan } from "../plan/plan.ts";
import type { StopOrSteer } from "../protocol/messages.ts";
import { ENDING_HOST_LEFT } from "../runs/endings.ts";
import type { RunRegistry } from "../runs/registry.ts";
import type { SavedRunFacts } from "../runs/state.ts";
import type { RunSupervisor } from "../runs/supervisor.ts";
import type { ChromeTrace } from "../runs/trace.ts";
import { tryOrLog } from "../util/debug.ts";
import { saveConversationNow } from "../util/pi-workarounds.ts";
import { errorMessage } from "../util/text.ts";
import { pollUntil } from "../util/waiting.ts";
import { admittingHostOf } from "./admission.ts";
import type { SubagentCostBudget } from "./budget.ts";
import type { ResultDelivery } from "./delivery.ts";
import {
	KEEPER_PROTOCOL,
	type KeeperSpanMessage,
	type KeeperStartReply,
	type KeeperStartRequest,
} from "./keeper-messages.ts";
import type { KeptCallClaims } from "./kept-claims.ts";
import { KeptRunQuestions } from "./kept-questions.ts";
import { KeptRun } from "./kept-run.ts";
import type { UserQuestionQueue } from "./questions.ts";
import { structuredResultOf } from "./result-text.ts";

/** How long a host that is leaving waits for its kept runs to end, and then for their keeper to exit. */
const SHUTDOWN_WAIT_MS = 30_000;

/** The error of a keeper that could not start, in which case no run has been admitted. */
export class KeeperStartError extends Error {}

interface KeptRunsHost {
	pi: ExtensionAPI;
	ctx: ExtensionContext;
	runs: RunRegistry;
	supervisor: RunSupervisor;
	delivery: ResultDelivery;
	claims: KeptCallClaims;
	budget: SubagentCostBudget;
	questions: UserQuestionQueue;
	trace: ChromeTrace;
	emit(event: "end", facts: SavedRunFacts, identity: SessionIdentity): unknown;
	emit(event: "recording"): unknown;
}

interface Following {
	/** Whether this conversation made the call. Otherwise this pi only watches the run. */
	isOwn: boolean;
	asksQuestions: boolean;
	task: string;
	placeCount: number;
}

export class KeptRuns {
	readonly #host: KeptRunsHost;
	readonly #questions: KeptRunQuestions;
	readonly #followed = new Map<KeptRun, Following>();
	/** A run of each keeper that this process has started, by the keeper's process ID. */
	readonly #runByKeeper = new Map<number, KeptRun>();
	readonly #starting = new Set<Promise<unknown>>();
	#keeper: KeeperProcess<KeeperStartRequest> | undefined;

	constructor(host: KeptRunsHost) {
		this.#host = host;
		this.#questions = new KeptRunQuestions(host.questions, (text) => host.ctx.ui.notify(text));
	}

	/** The directories in which the followed runs record changes. */
	get places(): RecordedDirectory[] {
		return [...this.#followed.keys()].flatMap(({ live }) => live?.places ?? []);
	}

	/** The runs that this process has started and not detached, which end when it leaves the conversation. */
	get attached(): KeptRun[] {
		return [...this.#followed.keys()].filter(
			({ live, view }) => live?.hostPid === process.pid && view.kept === "attached",
		);
	}

	get detached(): KeptRun[] {
		return [...this.#followed].flatMap(([run, { isOwn }]) => (isOwn && run.view.kept === "detached" ? run : []));
	}

	get isAnyActive(): boolean {
		return this.#followed.size > 0;
	}

	/** Has a keeper admit and run a call. Throws if the call is refused. */
	start(plan: Plan, { task, detach }: Pick<SubagentCall, "task" | "detach">): Promise<KeptRun> {
		const { pi, runs, delivery } = this.#host;
		const { sessionId, agent } = plan.session;
		const starting = runs.withReservedHandle(sessionId, agent, async (handle) => {
			this.#shareLimits(true);
			await this.#admit(plan, handle, detach === true);
			const view = readStoredRunView({ sessionId, handle });
			if (!view) throw new Error(`The session ${sessionId} was started, but its record cannot be read.`);
			const run = this.#follow(view, { isOwn: true, asksQuestions: true, task, placeCount: 0 });
			try {
				runs.update(view);
				delivery.trackBackgroundResult(run);
			} catch (error) {
				await run.send({ action: "stop", sessionId, ending: { status: "failed", cause: errorMessage(error) } });
				throw error;
			}
			pi.events.emit("subagent:start", { sessionId, handle, agent, task });
			run.refresh();
			return run;
		});
		this.#starting.add(starting);
		return starting.finally(() => {
			this.#starting.delete(starting);
			this.#shareLimits();
		});
	}

	/**
	 * Follows a session's call if a keeper is running it, and returns it.
	 *
	 * @param asksQuestions Whether this pi's user is to be asked the run's questions, also those that were put off.
	 */
	follow(sessionId: string, asksQuestions = false): KeptRun | undefined {
		const { ctx, runs, delivery } = this.#host;
		let run = [...this.#followed.keys()].find(({ call }) => call.sessionId === sessionId);
		if (!run) {
			const record = tryReadRunRecord(sessionId);
			const view =
				record?.call?.kept && readStoredRunView({ sessionId, handle: runs.handleFor(sessionId, record.agent) });
			if (!view?.kept) return undefined;
			const isOwn = record?.parent === ctx.sessionManager.getSessionId();
			run = this.#follow(view, {
				isOwn,
				asksQuestions: isOwn,
				task: record?.tasks?.split("\n").at(-1) ?? "",
				placeCount: 0,
			});
			if (isOwn) delivery.trackOwedResult(run);
			this.#shareLimits();
		}
		const following = this.#followed.get(run);
		if (following && asksQuestions) following.asksQuestions = true;
		if (asksQuestions) this.#questions.forgetPutOff(run);
		run.refresh();
		return run;
	}

	/** Looks at every followed run now, without waiting for a report of changed files. */
	refresh(): void {
		for (const run of this.#followed.keys()) run.refresh();
	}

	/** Stops or steers a kept run, or a run nested in the kept run `parent`. Resolves with whether it was still active. */
	async stopOrSteer(sessionId: string, parent: string | undefined, control: StopOrSteer): Promise<boolean> {
		const run = this.follow(sessionId) ?? (parent === undefined ? undefined : this.follow(parent));
		const view = this.#host.runs.find(sessionId);
		if (!run || !view || !isRunActive(view)) return false;
		const timesSent = (text: string): number =>
			tryReadRunRecord(sessionId)?.call?.steering.sent.filter((sent) => sent === text).length ?? 0;
		const before = control.action === "steer" ? timesSent(control.text) : 0;
		await run.send({ ...control, sessionId });
		// The run may have ended before the order arrived, and its record tells whether it did.
		if (control.action === "steer") return timesSent(control.text) > before;
		return (tryReadRunRecord(sessionId)?.call?.ending ?? control.ending).cause === control.ending.cause;
	}

	/** Awaits `waiting`, and keeps a pi without a UI from exiting meanwhile, since following a run does not. */
	async keepAliveDuring<T>(waiting: Promise<T>): Promise<T> {
		const timer = setInterval(() => {}, SHUTDOWN_WAIT_MS);
		return waiting.finally(() => clearInterval(timer));
	}

	/**
	 * Stops following. Unless pi only reloads, first ends the runs that are not detached, and waits until their processes
	 * are gone. Resolves with the session IDs of those runs.
	 */
	async close(isReload: boolean): Promise<string[]> {
		this.#questions.withdrawAll();
		await Promise.allSettled(this.#starting);
		const ending = isReload ? [] : this.attached;
		await Promise.allSettled(
			ending.map((run) => run.send({ action: "stop", sessionId: run.call.sessionId, ending: ENDING_HOST_LEFT })),
		);
		const haveExited = (): boolean => {
			this.refresh();
			const busy = [...this.#followed.keys()]
				.filter((run) => !ending.includes(run))
				.map(({ live }) => live?.keeper.pid);
			const idle = [...this.#runByKeeper].filter(([pid]) => !busy.includes(pid));
			return ending.every(({ hasEnded }) => hasEnded) && !idle.some(([, run]) => run.isKeeperAlive);
		};
		if (!isReload) await pollUntil(haveExited, SHUTDOWN_WAIT_MS);
		for (const run of this.#followed.keys()) run.close();
		this.#followed.clear();
		if (this.#runByKeeper.size > 0) this.#host.budget.limits.removeIfUnused();
		return ending.map(({ call }) => call.sessionId);
	}

	/** Sends a plan to the keeper. A keeper exits after its last run, so one that is just leaving is replaced. */
	async #admit(plan: Plan, handle: string, isDetached: boolean): Promise<void> {
		const { ctx, budget, trace } = this.#host;
		const caller = admittingHostOf(ctx, true);
		for (let triesLeft = 3; ; triesLeft--) {
			if (!this.#keeper?.isUsable) {
				this.#keeper = new KeeperProcess();
				this.#keeper.channel.listen((message) => trace.add((message as KeeperSpanMessage).span));
			}
			const keeper = this.#keeper;
			const request = {
				protocol: KEEPER_PROTOCOL,
				plan,
				handle,
				caller,
				isDetached,
				hostPid: process.pid,
				costs: budget.limits.costs,
			};
			const earlierCall = tryReadRunRecord(plan.session.sessionId)?.call?.calledAt;
			const reply = (await keeper.request(request)) as KeeperStartReply | undefined;
			if (reply && "refusal" in reply) throw new Error(reply.refusal);
			// A keeper that was killed before it could reply may have admitted the call, which then reads as interrupted.
			if (reply || tryReadRunRecord(plan.session.sessionId)?.call?.calledAt !== earlierCall) return;
			const failure = await keeper.exited;
			if (failure !== undefined || triesLeft === 0)
				throw new KeeperStartError(`The process that keeps background runs could not start: ${failure ?? "it exited"}`);
		}
	}

	#follow(view: RunView, following: Following): KeptRun {
		const run = new KeptRun(view, () => tryOrLog(`following ${view.handle}`, () => this.#onChange(run, following)));
		this.#followed.set(run, following);
		return run;
	}

	#onChange(run: KeptRun, following: Following): void {
		const host = this.#host;
		const { runs, claims, budget, supervisor } = host;
		const { view, live, call, identity } = run;
		if (live?.hostPid === process.pid) this.#runByKeeper.set(live.keeper.pid, run);
		// A script's conversation is not saved for this, or `pi -c` would open it in place of the user's own.
		if (following.isOwn && view.kept === "detached" && host.ctx.hasUI)
			tryOrLog("saving the conversation", () => saveConversationNow(host.ctx));
		const isBilledHere = following.isOwn && claims.bill(call, identity.handle) === "billed";
		if (run.hasEnded) runs.endNested(call.sessionId);
		// A later call of the session may already be under way in this pi.
		if ((runs.find(call.sessionId)?.calledAt ?? 0) <= call.calledAt) runs.update(view);
		for (const nested of run.hasEnded ? [] : (live?.nested ?? [])) runs.updateNested(view, nested);
		if (following.asksQuestions) this.#questions.update(run);
		const placeCount = live?.places.length ?? 0;
		if (placeCount > following.placeCount) host.emit("recording");
		following.placeCount = placeCount;
		const exhausted = following.isOwn && supervisor.activeRuns.length > 0 ? budget.whyExhausted() : undefined;
		if (exhausted) supervisor.notifyLimitReached(exhausted);
		if (!run.hasEnded) return;
		this.#followed.delete(run);
		this.#shareLimits();
		if (!isBilledHere) return;
		const result = structuredResultOf(run.result, adviceForModel(host.pi));
		host.pi.events.emit("subagent:end", { ...identity, agent: view.agent, task: following.task, result });
		if (run.finalState) host.emit("end", run.finalState.facts, identity);
	}

	/** Shares the host's limits for as long as a keeper has a run of this conversation, or is about to get one. */
	#shareLimits(isStarting = false): void {
		const { budget, supervisor } = this.#host;
		const wasShared = budget.isShared;
		budget.isShared = isStarting || this.#starting.size > 0 || [...this.#followed.values()].some(({ isOwn }) => isOwn);
		supervisor.queue.shareThrough(budget.isShared ? budget.limits.slots : undefined);
		if (wasShared && !budget.isShared) budget.limits.removeIfUnused();
	}
}
