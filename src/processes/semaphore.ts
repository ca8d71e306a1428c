/**
 * A counting semaphore that several processes share through a folder. Each claim is an empty file that names its
 * process, so the claim of a process that was killed lapses by itself.
 */
import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { tryOrLog } from "../util/debug.ts";
import { errorCode } from "../util/text.ts";
import { isProcessAlive, ownProcessIdentity } from "./liveness.ts";

const POLL_MS = 100;
/** How long a process that was found alive is not looked up again. On macOS each look starts `ps`. */
const LIVENESS_KEPT_MS = 2000;
/** A claim is named `<time>.<topic><label>.<pid>.<process start time>.<state>`, so that the names sort by age. */
const CLAIM_NAME = /^\d+\.[\w-]+\.(\d+)\.(\w*)\.(waiting|holding)$/;

const lastSeenAlive = new Map<string, number>();
let lastClaimTime = 0;

function isOfLiveProcess(name: string): boolean {
	const [, pid = "", started = ""] = CLAIM_NAME.exec(name) ?? [];
	const [key, now] = [`${pid} ${started}`, Date.now()];
	if (now - (lastSeenAlive.get(key) ?? 0) < LIVENESS_KEPT_MS) return true;
	const isAlive = isProcessAlive({ ...ownProcessIdentity(), pid: Number(pid), started }, now);
	if (isAlive) lastSeenAlive.set(key, now);
	return isAlive;
}

export class FileSemaphore {
	readonly directory: string;
	readonly #topic: string;

	/** @param topic Tells apart the semaphores in one folder. No topic may be the beginning of another. */
	constructor(directory: string, topic = "") {
		this.directory = directory;
		this.#topic = topic;
	}

	/** The names of the claims that are held or waited for, oldest first. Removes those of processes that have ended. */
	claims(): string[] {
		let names: string[] = [];
		try {
			names = readdirSync(this.directory).filter((name) => CLAIM_NAME.test(name));
		} catch (error) {
			if (errorCode(error) !== "ENOENT") throw error;
		}
		const { live = [], dead = [] } = Object.groupBy(names, (name) => (isOfLiveProcess(name) ? "live" : "dead"));
		for (const name of dead) this.#remove(name);
		return live.filter((name) => name.split(".")[1]?.startsWith(this.#topic)).sort();
	}

	/** The labels that the present holders gave to `hold`. */
	labels(): string[] {
		return this.claims().map((name) => name.split(".")[1]?.slice(this.#topic.length) ?? "");
	}

	/** Counts one more holder whatever the limit, and returns the function that releases the claim. */
	hold(label?: string): () => void {
		const name = `${newClaimStem(this.#topic, label)}.holding`;
		this.#create(name);
		return () => this.#remove(name);
	}

	/** Waits its turn until fewer than `limit` claims are held. Resolves with undefined if `signal` aborts first. */
	async take(limit: number, signal?: AbortSignal): Promise<(() => void) | undefined> {
		const stem = newClaimStem(this.#topic);
		const [waiting, holding] = [`${stem}.waiting`, `${stem}.holding`];
		const isHeld = (name: string): boolean => name.endsWith(".holding");
		this.#create(waiting);
		try {
			while (!signal?.aborted) {
				if (this.claims().filter((name) => isHeld(name) || name < waiting).length < limit) {
					// Claim first and look second: of two that race, at least one sees the other.
					this.#create(holding);
					if (this.claims().filter(isHeld).length <= limit) return () => this.#remove(holding);
					this.#remove(holding);
				}
				await delay(POLL_MS, undefined, { signal }).catch(() => {});
			}
			return undefined;
		} finally {
			this.#remove(waiting);
		}
	}

	#create(name: string, tries = 3): void {
		try {
			mkdirSync(this.directory, { recursive: true, mode: 0o700 });
			writeFileSync(join(this.directory, name), "");
		} catch (error) {
			// Another process may remove the folder while it is empty.
			if (errorCode(error) !== "ENOENT" || tries === 0) throw error;
			this.#create(name, tries - 1);
		}
	}

	#remove(name: string): void {
		tryOrLog(`removing the claim ${name}`, () => rmSync(join(this.directory, name), { force: true }));
	}
}

function newClaimStem(topic: string, label: string = randomUUID().slice(0, 8)): string {
	const { pid, started } = ownProcessIdentity();
	lastClaimTime = Math.max(Date.now(), lastClaimTime + 1);
	return `${lastClaimTime}.${topic}${label}.${pid}.${started}`;
}
