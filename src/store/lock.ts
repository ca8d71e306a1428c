/**
 * One writer a session. The lock belongs to a live process and not to a span of time, so the session of a host that
 * was killed resumes at once, and that of a host that was suspended is not taken from it. Only a holder whose process
 * cannot be looked up from here, such as one on another machine, is judged by its heartbeat.
 */
import {
	closeSync,
	fstatSync,
	futimesSync,
	openSync,
	readdirSync,
	readFileSync,
	rmSync,
	statSync,
	writeSync,
} from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { processSpace, startOfProcess, UNKNOWN_START } from "../processes/table.ts";
import { attempt, debug } from "../util/debug.ts";
import { once } from "../util/lazy.ts";
import { errorCode } from "../util/text.ts";

/** The name of a claim has its process, that process's start, and its machine. The file has the `processSpace`. */
const CLAIM = /^lock\.(\d+)\.(\w+)\.(.*)$/;
/** Starts a claim that could not be deleted. */
const RELEASED = "released";
const HEARTBEAT_MS = 5000;
const STALE_AFTER_MS = 30_000;

const machine = (): string => encodeURIComponent(hostname());
const ownSpace = once(processSpace);
const ownClaim = once(() => `lock.${process.pid}.${startOfProcess(process.pid)}.${machine()}`);

export interface Lock {
	/** Throws if another pi has taken the session over. */
	verify(): void;
	release(): void;
}

/** Throws if someone has it. */
export function lockSession(directory: string, sessionId: string): Lock {
	const refuse = (holder: string): Error =>
		new Error(`The session ${sessionId} is already running ${holder}. Wait for it to end, or stop it.`);
	const own = holderOf(directory, ownClaim());
	if (own) throw refuse(own);

	// Claim first and look second: of two that race, at least one sees the other.
	const lock = claim(join(directory, ownClaim()));
	try {
		for (const name of claims(directory).filter((other) => other !== ownClaim())) {
			const holder = holderOf(directory, name);
			if (holder) throw refuse(holder);
			rmSync(join(directory, name), { force: true });
		}
	} catch (error) {
		lock.release();
		throw error;
	}
	return lock;
}

/** Where the session is running, as in "in another pi (process 12)". Undefined if nobody has its lock. */
export function lockHolder(directory: string): string | undefined {
	return claims(directory)
		.map((name) => holderOf(directory, name))
		.find(Boolean);
}

function claim(path: string): Lock {
	const descriptor = openSync(path, "w", 0o600);
	// On a full disk the claim stays empty, and its name still says whose it is.
	attempt(`writing ${path}`, () => writeSync(descriptor, ownSpace()));
	let state: "held" | "releasing" | "released" = "held";

	const release = (): void => {
		if (state === "released") return;
		state = "releasing";
		// A folder that has become read-only keeps the file, but the open file can still be written.
		const isMarked = attempt(`writing ${path}`, () => writeSync(descriptor, RELEASED, 0)) !== undefined;
		try {
			rmSync(path, { force: true });
		} catch (error) {
			debug(`removing ${path}`, error);
			if (!isMarked) return;
		}
		state = "released";
		clearInterval(heartbeat);
		closeSync(descriptor);
	};
	const beat = (): void => attempt(`touching ${path}`, () => futimesSync(descriptor, new Date(), new Date()));
	const heartbeat = setInterval(() => (state === "held" ? beat() : release()), HEARTBEAT_MS).unref();

	return {
		release,
		verify() {
			if (state !== "held" || fstatSync(descriptor).nlink === 0)
				throw new Error(`The session's lock, ${path}, is gone. Its folder was deleted, or another pi took it over.`);
		},
	};
}

const claims = (directory: string): string[] => readdirSync(directory).filter((name) => CLAIM.test(name));

/** Undefined for a claim that is stale, released or gone. */
function holderOf(directory: string, name: string): string | undefined {
	const [, pid, started, where = ""] = CLAIM.exec(name) ?? [];
	const found = readClaim(join(directory, name));
	if (!found || found.space.startsWith(RELEASED)) return undefined;
	const isBeating = Date.now() - found.touchedAt < STALE_AFTER_MS;
	const isVisible = found.space === "" ? where === machine() : found.space === ownSpace();
	if (!isVisible) {
		return isBeating ? `on ${where} (if that pi is gone, it is free within ${STALE_AFTER_MS / 1000} s)` : undefined;
	}
	if (name === ownClaim()) return "in this host";
	const now = startOfProcess(Number(pid));
	const isSameProcess = [started, now].includes(UNKNOWN_START) ? now !== undefined && isBeating : now === started;
	return isSameProcess ? `in another pi (process ${pid})` : undefined;
}

function readClaim(path: string): { space: string; touchedAt: number } | undefined {
	try {
		return { space: readFileSync(path, "utf8"), touchedAt: statSync(path).mtimeMs };
	} catch (error) {
		if (errorCode(error) === "ENOENT") return undefined;
		throw error;
	}
}
