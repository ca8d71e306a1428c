/** Counts how long a run has waited for providers' limits, and decides how much longer it may. */
import type { Job } from "../../domain/job.ts";
import { sessionDirectory } from "../../store/locations.ts";
import { tryOrLog } from "../../util/debug.ts";
import { importSerially } from "../../util/lazy.ts";
import { formatClockTime, formatDuration } from "../../util/text.ts";

const DEFAULT_ALLOWANCE_MS = 15 * 60_000;

export class WaitAllowance {
	readonly #job: Job;
	readonly #waitedMsByProvider = new Map<string, number>();

	constructor(job: Job) {
		this.#job = job;
	}

	get waitedMs(): number {
		return [...this.#waitedMsByProvider.values()].reduce((sum, ms) => sum + ms, 0);
	}

	/** Adds a wait, and returns the sentence for the run's result about all its waits so far. */
	addWait(provider: string, milliseconds: number): string {
		this.#waitedMsByProvider.set(provider, (this.#waitedMsByProvider.get(provider) ?? 0) + milliseconds);
		const waits = [...this.#waitedMsByProvider].map(([name, ms]) => `${formatDuration(ms)} for the limit of ${name}`);
		return `It waited ${waits.join(", and ")}.`;
	}

	/** The last moment until which the run may wait, and the words that name that bound. */
	async bound(): Promise<{ time: number; description: string }> {
		const { limitWaitMs, lineage } = this.#job;
		// A run can be detached while it goes on, so the deadline is read anew each time, from the top run's record.
		const { readRunRecord } = await importSerially(() => import("../../store/record.ts"));
		const record = tryOrLog("reading the deadline", () => readRunRecord(sessionDirectory(lineage[0] ?? "")));
		const deadline = record?.call?.kept?.deadline;
		const allowanceMs = limitWaitMs ?? DEFAULT_ALLOWANCE_MS;
		const time = Date.now() + allowanceMs - this.waitedMs;
		if (deadline === undefined || (limitWaitMs !== undefined && time < deadline))
			return {
				time,
				description: `it may wait only ${formatDuration(allowanceMs)} in all (PI_SUBAGENT_LIMIT_WAIT_MS)`,
			};
		const description = `its deadline is ${formatClockTime(deadline)} (PI_SUBAGENT_DETACHED_TIMEOUT_MS), which also bounds PI_SUBAGENT_LIMIT_WAIT_MS`;
		return { time: deadline, description };
	}
}
