/**
 * Collects the timed spans of a session's runs, and writes them in Chrome's trace-event format, which Perfetto opens.
 */
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type { RunView, TraceSpan } from "../domain/view.ts";

const MAX_SPANS = 100_000;

export class ChromeTrace {
	readonly #spans: TraceSpan[] = [];

	add(span: TraceSpan): void {
		if (this.#spans.length < MAX_SPANS) this.#spans.push(span);
	}

	/**
	 * Writes the trace file, with at least one track for each run that has spans. Returns the number of collected spans.
	 */
	write(path: string, views: RunView[]): number {
		const events: object[] = [{ ph: "M", name: "process_name", pid: 1, args: { name: "pi subagents" } }];
		const bySession = Map.groupBy(this.#spans, (span) => span.sessionId);
		let tracks = 0;
		for (const view of views) {
			// Spans on one trace track must not overlap, so parallel tool calls are put on additional tracks.
			const lanes: { tid: number; freeAt: number }[] = [];
			for (const { category, name, start, end } of bySession
				.get(view.sessionId)
				?.toSorted((a, b) => a.start - b.start) ?? []) {
				const [ts, until] = [Math.round(start * 1000), Math.round(end * 1000)];
				let lane = lanes.find(({ freeAt }) => freeAt <= ts);
				if (!lane) {
					lane = { tid: ++tracks, freeAt: 0 };
					const label = lanes.push(lane) === 1 ? `${view.handle}: ${view.description}` : `${view.handle} (parallel)`;
					events.push({ ph: "M", name: "thread_name", pid: 1, tid: lane.tid, args: { name: label } });
				}
				lane.freeAt = until;
				events.push({
					ph: "X",
					cat: category,
					name,
					pid: 1,
					tid: lane.tid,
					ts,
					dur: until - ts,
					args: { sessionId: view.sessionId },
				});
			}
		}
		mkdirSync(dirname(path), { recursive: true });
		writeFileSync(path, JSON.stringify({ traceEvents: events, displayTimeUnit: "ms" }), { mode: 0o600 });
		return this.#spans.length;
	}
}
