/** Turns a child's events into what the live view shows, and into the spans of the trace. */
import type { ChildEvent } from "../child/events.ts";
import type { RunView, Span } from "../domain/view.ts";
import { clip, oneLine } from "../util/text.ts";

const PARTIAL_KEPT = 16_000;
const DRAFT_KEPT = 4000;

const now = (): number => performance.timeOrigin + performance.now();

export class Progress {
	/** The start of the last text that the agent wrote, for a run that ends with no answer. */
	partial = "";
	readonly #view: RunView;
	readonly #record: (span: Span) => void;
	readonly #open = new Map<string, Omit<Span, "end">>();
	#turns = 0;
	#isNewMessage = true;

	constructor(view: RunView, record: (span: Span) => void) {
		this.#view = view;
		this.#record = record;
	}

	begin(key: string, category: Span["category"], name: string): void {
		this.#open.set(key, { sessionId: this.#view.sessionId, category, name, start: now() });
		if (this.#view.endedAt === undefined) this.#view.activity = name;
	}

	close(key: string): void {
		const span = this.#open.get(key);
		this.#open.delete(key);
		if (span) this.#record({ ...span, end: now() });
	}

	closeAll(): void {
		for (const key of this.#open.keys()) this.close(key);
	}

	/** Events may still come after the run has ended, since its end travels on the other channel. */
	observe(event: ChildEvent): void {
		const activity = this.#advance(event);
		if (this.#view.endedAt !== undefined) this.#view.draft = undefined;
		else if (activity) this.#view.activity = activity;
	}

	#advance(event: ChildEvent): string | undefined {
		switch (event.type) {
			case "turn_start":
				this.close("startup");
				this.begin("turn", "turn", `turn ${++this.#turns}`);
				return "thinking";
			case "thinking":
				return "thinking";
			case "text_start":
				if (!this.#isNewMessage) this.#write("\n\n");
				return "writing";
			case "text":
				this.#write(event.delta);
				return undefined;
			case "message_end":
				this.close("turn");
				this.#isNewMessage = true;
				this.#view.draft = undefined;
				return undefined;
			case "tool_start":
				this.begin(`tool ${event.id}`, "tool", describeTool(event.name, event.input));
				return undefined;
			case "tool_end":
				this.close(`tool ${event.id}`);
				return [...this.#open.values()].at(-1)?.name;
			case "retry":
				return `retrying: ${oneLine(event.cause, 80)}`;
			case "compaction_start":
				return "compacting";
		}
	}

	#write(text: string): void {
		if (this.#isNewMessage) this.partial = "";
		this.#isNewMessage = false;
		if (this.partial.length < PARTIAL_KEPT - 1) this.partial = clip(this.partial + text, PARTIAL_KEPT);
		this.#view.draft = ((this.#view.draft ?? "") + text).slice(-DRAFT_KEPT);
	}
}

function describeTool(name: string, input: Record<string, unknown>): string {
	const subject =
		[input.command, input.pattern, input.path, input.agent, input.action].find((value) => typeof value === "string") ??
		"";
	return oneLine(`${typeof input.command === "string" ? "$" : name} ${subject}`, 120);
}
