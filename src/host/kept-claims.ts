/**
 * Lets only one pi bill a kept call and deliver its result, although several may have its conversation open. That pi holds
 * a lock. The conversation's file is the only record of what has been billed and delivered, so a kill at any moment
 * neither repeats nor skips anything.
 */
import { existsSync, mkdirSync, readFileSync, rmdirSync } from "node:fs";
import type { ExtensionAPI, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { type CallId, followerLockDirectory, readSpendingLog } from "../store/kept.ts";
import { describeLockHolder, lockSession, type SessionLock } from "../store/lock.ts";
import { costKeyOf, type SharedLimits } from "../store/shared-limits.ts";
import { parseTranscriptLine } from "../store/transcript.ts";
import { markSeen } from "../store/unseen.ts";
import { tryOrLog } from "../util/debug.ts";
import { listSubagentSpending, recordSubagentSpending } from "./host-session.ts";
import { isDeliveredIn } from "./owed-results.ts";

const RELEASE_POLL_MS = 500;

interface Claim {
	call: CallId;
	lock: SessionLock;
	/** How many of the call's responses the conversation has been billed for. */
	billed: number;
}

export class KeptCallClaims {
	readonly #pi: ExtensionAPI;
	readonly #ctx: ExtensionContext;
	readonly #limits: SharedLimits;
	readonly #held = new Map<string, Claim>();
	/** The keys of the calls that another pi has delivered. This pi's copy of the conversation does not show that. */
	readonly #deliveredElsewhere = new Set<string>();
	#releaseTimer: NodeJS.Timeout | undefined;

	constructor(pi: ExtensionAPI, ctx: ExtensionContext, limits: SharedLimits) {
		this.#pi = pi;
		this.#ctx = ctx;
		this.#limits = limits;
	}

	/** Adds a kept call's new responses to pi's total, if the call is this conversation's and no other pi does that. */
	bill(call: CallId, handle: string): "billed" | "not kept" | "of another conversation" | "of another pi" {
		const [log, key] = [readSpendingLog(call), costKeyOf(call)];
		if (!log) return "not kept";
		if (log.conversationId !== this.#ctx.sessionManager.getSessionId()) return "of another conversation";
		this.#limits.mergeCosts({ [key]: log.responses.reduce((sum, { usage }) => sum + usage.cost.total, 0) });
		const claim = this.#held.get(key) ?? tryOrLog(`claiming ${key}`, () => this.#claim(call));
		if (!claim) return "of another pi";
		tryOrLog(`billing ${key}`, () => {
			for (const spending of log.responses.slice(claim.billed)) {
				recordSubagentSpending(this.#pi, handle, spending, key);
				claim.billed++;
			}
		});
		return "billed";
	}

	/** Whether this pi is to send the result of a call that has ended. That is always so for a call that was not kept. */
	mayDeliver(call: CallId, handle: string): boolean {
		const key = costKeyOf(call);
		const state = this.#deliveredElsewhere.has(key) ? "of another pi" : this.bill(call, handle);
		if (state !== "billed") return state === "not kept";
		if (isDeliveredIn(this.#entriesOnDisk(call), call)) this.#deliveredElsewhere.add(key);
		else markSeen(call.sessionId);
		return !this.#deliveredElsewhere.has(key);
	}

	/** Releases the calls for which `isDone` is true, and by default all. */
	release(isDone: (call: CallId) => boolean = () => true): void {
		for (const [key, { call, lock }] of [...this.#held].filter(([, claim]) => isDone(claim.call))) {
			this.#held.delete(key);
			lock.release();
			tryOrLog(`removing the lock of ${key}`, () => rmdirSync(followerLockDirectory(call)));
		}
		if (this.#held.size > 0) return;
		clearInterval(this.#releaseTimer);
		this.#releaseTimer = undefined;
	}

	#claim(call: CallId): Claim | undefined {
		const [directory, key] = [followerLockDirectory(call), costKeyOf(call)];
		if (existsSync(directory) && describeLockHolder(directory)) return undefined;
		mkdirSync(directory, { recursive: true });
		const lock = lockSession(directory, call.sessionId);
		const billedIn = (entries: SessionEntry[]): number =>
			listSubagentSpending(entries).filter(({ costKey }) => costKey === key).length;
		const billed = Math.max(billedIn(this.#entriesOnDisk(call)), billedIn(this.#ctx.sessionManager.getEntries()));
		this.#held.set(key, { call, lock, billed });
		// pi writes a message some time after it is sent, and the lock must be held until then.
		const isDone = (held: CallId): boolean =>
			this.#deliveredElsewhere.has(costKeyOf(held)) || isDeliveredIn(this.#ctx.sessionManager.getEntries(), held);
		this.#releaseTimer ??= setInterval(
			() => tryOrLog("releasing calls", () => this.release(isDone)),
			RELEASE_POLL_MS,
		).unref();
		return this.#held.get(key);
	}

	/** The entries about a session in the conversation's file, to which another pi may have appended. */
	#entriesOnDisk({ sessionId }: CallId): SessionEntry[] {
		const file = this.#ctx.sessionManager.getSessionFile();
		const lines = (file && tryOrLog(`reading ${file}`, () => readFileSync(file, "utf8").split("\n"))) || [];
		return lines.flatMap((line) => {
			const entry = line.includes(sessionId) ? parseTranscriptLine(line) : undefined;
			return entry && entry.type !== "session" ? entry : [];
		});
	}
}
