/**
 * Times a run's phases (queueing, start-up, model turns and tool calls) from its events, as spans for the trace file.
 */

import { describeToolCall } from "../domain/tool-kinds.ts";
import type { TraceSpan } from "../domain/view.ts";
import type { RunEvent } from "./events.ts";

const now = (): number => performance.timeOrigin + performance.now();

export class TraceSpanTimer {
	readonly #sessionId: string;
	readonly #onSpan: (span: TraceSpan) => void;
	readonly #open = new Map<string, Omit<TraceSpan, "end">>();
	#turns = 0;

	constructor(sessionId: string, onSpan: (span: TraceSpan) => void) {
		this.#sessionId = sessionId;
		this.#onSpan = onSpan;
		this.#begin("queue", "queue", "queued");
	}

	observe(event: RunEvent): void {
		if (event.type === "left_queue") {
			this.#close("queue");
			this.#begin("startup", "startup", "starting");
		} else if (event.type === "turn_start") {
			this.#close("startup");
			this.#begin("turn", "turn", `turn ${++this.#turns}`);
		} else if (event.type === "message_end") {
			this.#close("turn");
		} else if (event.type === "tool_start") {
			this.#begin(`tool ${event.id}`, "tool", describeToolCall(event.name, event.input));
		} else if (event.type === "tool_end") {
			this.#close(`tool ${event.id}`);
		}
	}

	closeAll(): void {
		for (const key of this.#open.keys()) this.#close(key);
	}

	#begin(key: string, category: TraceSpan["category"], name: string): void {
		this.#open.set(key, { sessionId: this.#sessionId, category, name, start: now() });
	}

	#close(key: string): void {
		const span = this.#open.get(key);
		this.#open.delete(key);
		if (span) this.#onSpan({ ...span, end: now() });
	}
}
