/** What a conversation's host and keepers share, so that one concurrency limit and one cost cap hold for all of them. */
import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { FileSemaphore } from "../processes/semaphore.ts";
import { tryOrLog } from "../util/debug.ts";
import { writeFileAtomically } from "../util/files.ts";
import { parseJsonObject } from "../util/text.ts";
import type { CallId } from "./kept.ts";
import { sharedLimitsDirectory } from "./locations.ts";

const COST_FILE = /^costs-v1\.\d+\.json$/;

/** The key under which the cost of all the runs that a host runs itself is counted. */
export const COST_KEY_OF_HOST = "host";
export const costKeyOf = ({ sessionId, calledAt }: CallId): string => `${sessionId}@${calledAt}`;

export class SharedLimits {
	readonly slots: FileSemaphore;
	/**
	 * Dollars by key: one total for the host's own runs, and one for each kept call. A total only grows, so two processes
	 * merge what they know by taking the larger, and nothing counts twice.
	 */
	readonly #costs = new Map<string, number>();
	readonly #directory: string;
	#published = "";

	constructor(conversationId: string) {
		this.#directory = sharedLimitsDirectory(conversationId);
		this.slots = new FileSemaphore(this.#directory);
	}

	get costs(): Record<string, number> {
		return Object.fromEntries(this.#costs);
	}

	get totalCostUsd(): number {
		return [...this.#costs.values()].reduce((sum, cost) => sum + cost, 0);
	}

	addCost(key: string, usd: number): void {
		this.#costs.set(key, (this.#costs.get(key) ?? 0) + usd);
	}

	mergeCosts(costs: Record<string, unknown>): void {
		for (const [key, usd] of Object.entries(costs))
			if (typeof usd === "number" && usd > (this.#costs.get(key) ?? 0)) this.#costs.set(key, usd);
	}

	/** Reads what the other processes have spent, and writes what this one knows. */
	exchangeCosts(): void {
		tryOrLog("sharing costs", () => {
			mkdirSync(this.#directory, { recursive: true, mode: 0o700 });
			for (const path of this.#costFiles()) this.mergeCosts(parseJsonObject(readFileSync(path, "utf8")) ?? {});
			const [own, text] = [join(this.#directory, `costs-v1.${process.pid}.json`), JSON.stringify(this.costs)];
			if (text !== this.#published || !existsSync(own)) writeFileAtomically(own, text);
			this.#published = text;
		});
	}

	/** Removes the shared files, unless some process still has a run. */
	removeIfUnused(): void {
		tryOrLog("removing shared limits", () => {
			if (!existsSync(this.#directory) || this.slots.claims().length > 0) return;
			for (const path of this.#costFiles()) rmSync(path, { force: true });
			rmdirSync(this.#directory);
		});
	}

	#costFiles(): string[] {
		return readdirSync(this.#directory).flatMap((name) => (COST_FILE.test(name) ? join(this.#directory, name) : []));
	}
}
