/** Defines `Run`, which owns the live state of one subagent call. */
import { ENDING_PAUSED, type RunEnding } from "../domain/status.ts";
import type { RunView, SessionIdentity } from "../domain/view.ts";
import type { IpcChannel } from "../protocol/channel.ts";
import type { HostMessage, StopOrSteer } from "../protocol/messages.ts";
import type { RunRecord } from "../store/record.ts";
import { logDebugError, tryOrLog } from "../util/debug.ts";
import { errorMessage } from "../util/text.ts";
import type { RunEvent } from "./events.ts";
import { runRecordOf } from "./record.ts";
import { type RunResult, runResultOf } from "./result.ts";
import { type RunState, reduceRunState, unreadSteeringMessages } from "./state.ts";
import { runViewOf } from "./view.ts";

/** Saves a run's record while holding its session's lock. The run calls `close` to release the lock when it ends. */
export interface RunRecordWriter {
	save(record: RunRecord): void;
	close(): void;
}

/** What a host needs of a call that it has started, whether it runs the call itself or a keeper does. */
export type StartedRun = Pick<Run, "identity" | "view" | "ended" | "hasEnded" | "result">;

/**
 * One subagent call in progress. Applies events to its state, saves the record, and can be awaited, steered or stopped.
 */
export class Run {
	readonly identity: SessionIdentity;
	readonly #recordWriter: RunRecordWriter;
	readonly #decided = new AbortController();
	readonly #ended = Promise.withResolvers<RunResult>();
	readonly #onEvent: (event: RunEvent) => void;
	#state: RunState;
	#channel: IpcChannel<HostMessage> | undefined;

	/** @param onEvent Called with each event, after the run's state and its record on disk have been updated. */
	constructor(
		identity: SessionIdentity,
		state: RunState,
		recordWriter: RunRecordWriter,
		onEvent: (event: RunEvent) => void = () => {},
	) {
		this.#onEvent = onEvent;
		this.identity = identity;
		this.#state = state;
		this.#recordWriter = recordWriter;
	}

	get state(): RunState {
		return this.#state;
	}

	get view(): RunView {
		return runViewOf(this.identity, this.#state);
	}

	get ended(): Promise<RunResult> {
		return this.#ended.promise;
	}

	/** The run's result. Only meaningful once the run has ended. */
	get result(): RunResult {
		return runResultOf(this.identity, this.#state);
	}

	get hasEnded(): boolean {
		return this.#state.facts.endedAt !== undefined;
	}

	/**
	 * A signal that aborts as soon as the run's final status is decided, which may be before its processes have exited.
	 */
	get signal(): AbortSignal {
		return this.#decided.signal;
	}

	dispatch(event: RunEvent): void {
		const [before, hadEnded] = [this.#state, this.hasEnded];
		// An ended run has released the session's lock, so its state must not change. Late events from the child still go
		// to the listener, which uses them to close trace spans.
		if (!hadEnded) this.#state = reduceRunState(before, event, Date.now());
		if (this.#state.facts !== before.facts) this.#save();
		if (this.#state.facts.ending) this.#decided.abort();
		if (this.hasEnded && !hadEnded) {
			this.#recordWriter.close();
			this.#channel = undefined;
			this.#ended.resolve(this.result);
		}
		// An error in the event listener is only logged, so that it cannot keep the run from ending its processes.
		tryOrLog(`announcing ${event.type}`, () => this.#onEvent(event));
	}

	/** Stops the run with the given final status. Returns false if the run's final status was already decided. */
	stop(ending: RunEnding): boolean {
		const wasUndecided = !this.signal.aborted;
		this.dispatch({ type: "decided", ending });
		return wasUndecided;
	}

	fail(error: unknown): void {
		logDebugError(`running ${this.identity.handle}`, error);
		this.dispatch({ type: "fault", cause: errorMessage(error) });
	}

	/** Sends the agent a steering message. Returns false if the run's final status is already decided. */
	steer(text: string): boolean {
		if (this.signal.aborted) return false;
		this.dispatch({ type: "steered", text });
		this.#channel?.send({ type: "steer", text });
		return true;
	}

	/**
	 * Tells the run that a shared limit was reached, so the agent gets one last turn to report. A run whose child has not
	 * been sent its task has nothing to report, and is stopped at once.
	 */
	notifyLimitReached(cause: string): void {
		if (this.#channel) this.#channel.send({ type: "limit", cause });
		else this.stop({ status: "limited", cause });
	}

	/** Ends the run as soon as no tool call of it is in progress. A run whose child has no task yet ends at once. */
	pause(): void {
		if (this.#channel) this.#channel.send({ type: "pause" });
		else this.stop(ENDING_PAUSED);
	}

	/** Asks this run's child to stop or steer a nested run. Resolves with whether the nested run was still active. */
	async controlNested(sessionId: string, control: StopOrSteer): Promise<boolean> {
		return (await this.#channel?.request({ type: "control", sessionId, control })) === true;
	}

	/**
	 * Attaches the child's IPC channel, and sends the steering messages that were queued before the child started. Call
	 * this only after the child has been sent its task.
	 */
	connect(channel: IpcChannel<HostMessage>): void {
		this.#channel = channel;
		for (const text of unreadSteeringMessages(this.#state.facts)) channel.send({ type: "steer", text });
	}

	/** Saves the run's record. A failure to save fails the run, because work that cannot be stored would be lost. */
	#save(): void {
		const save = (): void => this.#recordWriter.save(runRecordOf(this.#state.facts));
		try {
			save();
		} catch (error) {
			this.#state = reduceRunState(this.#state, { type: "fault", cause: errorMessage(error) }, Date.now());
			tryOrLog(`saving the record of ${this.identity.handle}`, save);
		}
	}
}
