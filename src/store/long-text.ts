import { appendFileSync } from "node:fs";
import { DEFAULT_MAX_BYTES, DEFAULT_MAX_LINES, formatSize, truncateHead } from "@earendil-works/pi-coding-agent";
import { errorMessage } from "../util/text.ts";

/** Room for the notes and the footer that go around the text in a result. */
const LIMITS = { maxBytes: DEFAULT_MAX_BYTES - 2048, maxLines: DEFAULT_MAX_LINES - 20 };

/** Collects text of any length. Only as much as fits a tool result stays in memory; then all of it goes to a file. */
export class LongText {
	readonly #path: string;
	#head = "";
	#bytes = 0;
	#overflowed = false;
	#failure: string | undefined;

	constructor(path: string) {
		this.#path = path;
	}

	add(text: string): this {
		this.#bytes += Buffer.byteLength(text);
		if (this.#overflowed) return this.#write(text);
		this.#head += text;
		const cut = truncateHead(this.#head, LIMITS);
		if (!cut.truncated) return this;
		this.#overflowed = true;
		this.#write(this.#head);
		// pi cuts at a line's end, which leaves little or nothing where one line is very long.
		const start = Buffer.from(this.#head).subarray(0, LIMITS.maxBytes);
		const byLines = cut.truncatedBy === "lines" || cut.outputBytes > LIMITS.maxBytes / 2;
		this.#head = byLines ? Buffer.from(cut.content).toString() : new TextDecoder().decode(start, { stream: true });
		return this;
	}

	toString(): string {
		if (!this.#overflowed) return this.#head;
		const rest = this.#failure ? `The rest could not be saved: ${this.#failure}` : `Read the whole in ${this.#path}`;
		return `${this.#head}\n\n[Cut at ${formatSize(Buffer.byteLength(this.#head))} of ${formatSize(this.#bytes)}. ${rest}]`;
	}

	#write(text: string): this {
		try {
			if (!this.#failure) appendFileSync(this.#path, text, { mode: 0o600 });
		} catch (error) {
			this.#failure = errorMessage(error);
		}
		return this;
	}
}
