/** One call of a subagent: the owner of its state, and the handle for those who wait for it or act on it. */
import type { Ending } from "../domain/status.ts";
import type { Identity, RunView } from "../domain/view.ts";
import type { Channel } from "../protocol/channel.ts";
import type { Control, HostMessage } from "../protocol/messages.ts";
import type { RunRecord } from "../store/record.ts";
import { attempt, debug } from "../util/debug.ts";
import { errorMessage } from "../util/text.ts";
import type { RunEvent } from "./events.ts";
import { recordOf } from "./record.ts";
import { type RunResult, resultOf } from "./result.ts";
import { advance, type RunState, unreadSteering } from "./state.ts";
import { viewOf } from "./view.ts";

/** The run's hold on its stored session, which it gives up when it ends. */
export interface RecordKeeper {
	save(record: RunRecord): void;
	close(): void;
}

export class Run {
	readonly identity: Identity;
	readonly #keeper: RecordKeeper;
	readonly #decided = new AbortController();
	readonly #ended = Promise.withResolvers<RunResult>();
	readonly #onEvent: (event: RunEvent) => void;
	#state: RunState;
	#channel: Channel<HostMessage> | undefined;

	/** @param onEvent Gets each event once the state, and the record on disk, have taken it in. */
	constructor(
		identity: Identity,
		state: RunState,
		keeper: RecordKeeper,
		onEvent: (event: RunEvent) => void = () => {},
	) {
		this.#onEvent = onEvent;
		this.identity = identity;
		this.#state = state;
		this.#keeper = keeper;
	}

	get state(): RunState {
		return this.#state;
	}

	get view(): RunView {
		return viewOf(this.identity, this.#state);
	}

	get ended(): Promise<RunResult> {
		return this.#ended.promise;
	}

	/** Meaningful once it has ended. */
	get result(): RunResult {
		return resultOf(this.identity, this.#state);
	}

	get hasEnded(): boolean {
		return this.#state.facts.endedAt !== undefined;
	}

	/** Aborts once it is decided how the run ends. */
	get signal(): AbortSignal {
		return this.#decided.signal;
	}

	dispatch(event: RunEvent): void {
		const [before, hadEnded] = [this.#state, this.hasEnded];
		// After the end the session may be another call's. What still comes from the child only closes spans.
		if (!hadEnded) this.#state = advance(before, event, Date.now());
		if (this.#state.facts !== before.facts) this.#save();
		if (this.#state.facts.ending) this.#decided.abort();
		if (this.hasEnded && !hadEnded) {
			this.#keeper.close();
			this.#channel = undefined;
			this.#ended.resolve(this.result);
		}
		// A listener that throws must not keep the run from ending its processes.
		attempt(`announcing ${event.type}`, () => this.#onEvent(event));
	}

	/** Returns false if its ending was decided already. */
	stop(ending: Ending): boolean {
		const wasGoing = !this.signal.aborted;
		this.dispatch({ type: "decided", ending });
		return wasGoing;
	}

	fail(error: unknown): void {
		debug(`running ${this.identity.handle}`, error);
		this.dispatch({ type: "fault", cause: errorMessage(error) });
	}

	/** Returns false if it is too late. */
	steer(text: string): boolean {
		if (this.signal.aborted) return false;
		this.dispatch({ type: "steered", text });
		this.#channel?.send({ type: "steer", text });
		return true;
	}

	/** Gives the agent its last turn. One that has no task yet has nothing to report, and just ends. */
	limit(cause: string): void {
		if (this.#channel) this.#channel.send({ type: "limit", cause });
		else this.stop({ status: "limited", cause });
	}

	/** Passes an order down to a nested run. Resolves with whether that run was still going. */
	async controlNested(sessionId: string, control: Control): Promise<boolean> {
		return (await this.#channel?.request({ type: "control", sessionId, control })) === true;
	}

	/** Call once the child has been sent its task. */
	connect(channel: Channel<HostMessage>): void {
		this.#channel = channel;
		for (const text of unreadSteering(this.#state.facts)) channel.send({ type: "steer", text });
	}

	/** Work that cannot be stored would be lost, so a failure to save ends the run. */
	#save(): void {
		const save = (): void => this.#keeper.save(recordOf(this.#state.facts));
		try {
			save();
		} catch (error) {
			this.#state = advance(this.#state, { type: "fault", cause: errorMessage(error) }, Date.now());
			attempt(`saving the record of ${this.identity.handle}`, save);
		}
	}
}
