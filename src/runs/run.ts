/** One call of a subagent, as those who wait for it or act on it see it. */
import type { JsonValue } from "@earendil-works/pi-ai";
import type { Ending } from "../domain/status.ts";
import type { RunView } from "../domain/view.ts";
import type { Channel } from "../protocol/channel.ts";
import type { ChildMessage, Control, HostMessage } from "../protocol/messages.ts";

export interface RunResult extends Ending {
	view: RunView;
	/** The answer, or as much of it as there was. */
	output: string;
	data?: JsonValue;
	notes: string[];
	/** False if it ended before the agent had the task, which a resume must then repeat. */
	hasBegun: boolean;
	worktree?: { path: string; branch: string; stat: string };
}

export class Run {
	readonly view: RunView;
	readonly task: string;
	/** Lines for the result, by topic. */
	readonly notes = new Map<string, string>();
	/** Steering that the agent has not read. */
	readonly unread: string[] = [];
	/** The absolute paths that it edited in the shared directory. */
	readonly edited = new Set<string>();
	result: RunResult | undefined;
	readonly #ended = Promise.withResolvers<RunResult>();
	readonly #detached = Promise.withResolvers<undefined>();
	readonly #decided = new AbortController();
	#ending: Ending | undefined;
	#channel: Channel<HostMessage, ChildMessage> | undefined;

	constructor(view: RunView, task: string) {
		this.view = view;
		this.task = task;
	}

	get ended(): Promise<RunResult> {
		return this.#ended.promise;
	}

	/** Resolves when the run is sent to the background. */
	get detached(): Promise<undefined> {
		return this.#detached.promise;
	}

	/** Aborts once it is decided how the run ends. */
	get signal(): AbortSignal {
		return this.#decided.signal;
	}

	/** Whether a child has its task. */
	get isConnected(): boolean {
		return this.#channel !== undefined;
	}

	get ending(): Ending | undefined {
		return this.#ending;
	}

	/** The first cause is the true one. What follows it, such as the child's exit, is only its effect. */
	end(ending: Ending): void {
		this.#ending ??= ending;
		this.#decided.abort();
	}

	/** Returns false if it is too late. */
	steer(text: string): boolean {
		if (this.#ending) return false;
		this.unread.push(text);
		this.send({ type: "steer", text });
		return true;
	}

	send(message: HostMessage): void {
		void this.#channel?.send(message);
	}

	/** Passes an order down to a nested run. Resolves with whether that run was still going. */
	async controlNested(sessionId: string, control: Control): Promise<boolean> {
		return (await this.#channel?.request<boolean>({ type: "control", sessionId, control })) ?? false;
	}

	/** Call once the child has its task. */
	connect(channel: Channel<HostMessage, ChildMessage>): void {
		this.#channel = channel;
		for (const text of this.unread) this.send({ type: "steer", text });
	}

	detach(): void {
		this.view.background = true;
		this.#detached.resolve(undefined);
	}

	finish(result: RunResult): void {
		this.result = result;
		this.#channel = undefined;
		this.#ended.resolve(result);
	}
}
