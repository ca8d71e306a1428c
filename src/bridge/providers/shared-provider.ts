/** What the runs of one tree share about one provider: the wait for its limit, and its request slots. */
import { createHash } from "node:crypto";
import { FileSemaphore } from "../../processes/semaphore.ts";
import { providerClaimsDirectory } from "../../store/locations.ts";

export class SharedProvider {
	/** One claim for each open request. */
	readonly slots: FileSemaphore;
	/** After a wait, only the holder of this semaphore asks the provider, so that the runs do not all return at once. */
	readonly turn: FileSemaphore;
	/** One claim for each run that waits, labelled with the time at which it expects the limit to end. */
	readonly #waits: FileSemaphore;

	constructor(treeId: string, provider: string) {
		const key = createHash("sha256").update(`${treeId} ${provider}`).digest("hex").slice(0, 16);
		const semaphoreOf = (kind: string): FileSemaphore =>
			new FileSemaphore(providerClaimsDirectory(), `${key}-${kind}-`);
		this.slots = semaphoreOf("slot");
		this.turn = semaphoreOf("turn");
		this.#waits = semaphoreOf("wait");
	}

	/** When the limit ends. The time is past while the runs that waited take their turns, and 0 if no run waits. */
	get limitedUntil(): number {
		return Math.max(0, ...this.#waits.labels().map(Number));
	}

	/** Keeps every run of the tree from asking the provider before `time`. Returns the function that withdraws the wait. */
	announceWait(time: number): () => void {
		return this.#waits.hold(String(Math.ceil(time)));
	}
}
