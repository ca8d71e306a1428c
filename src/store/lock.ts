/**
 * The lock that gives a session a single writer. The lock is held for as long as its process lives, and has no expiry,
 * so a killed host's session can be resumed at once, and a suspended host does not lose its session. A heartbeat
 * decides only about a holder whose process cannot be looked up, such as a process on another machine.
 */
import {
	closeSync,
	existsSync,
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
import { HEARTBEAT_TIMEOUT_MS, isProcessAlive, ownProcessIdentity } from "../processes/liveness.ts";
import { processStartTime } from "../processes/table.ts";
import { logDebugError, tryOrLog } from "../util/debug.ts";
import { once } from "../util/lazy.ts";
import { errorCode } from "../util/text.ts";

/** A lock file is named `lock.<pid>.<process start time>.<host name>`. Its content is the holder's PID namespace ID. */
const LOCK_FILE_NAME = /^lock\.(\d+)\.(\w+)\.(.*)$/;
/** Written at the start of a lock file on release, so that the file holds no lock even if it cannot be deleted. */
const RELEASED = "released";
const HEARTBEAT_MS = 5000;

const encodedHostname = (): string => encodeURIComponent(hostname());
const ownLockFileName = once(() => `lock.${process.pid}.${processStartTime(process.pid)}.${encodedHostname()}`);

export interface SessionLock {
	/**
	 * Throws if the lock is no longer held, because it was released, its file was deleted, or another pi took it over.
	 */
	verify(): void;
	release(): void;
}

/** Takes a session's lock, and deletes the lock files of dead processes. Throws if a live process holds the lock. */
export function lockSession(directory: string, sessionId: string): SessionLock {
	// Only a keeper writes a live state, and any pi can reach a run that a keeper has.
	const refuse = (holder: string): Error =>
		new Error(
			readdirSync(directory).some((name) => name.startsWith("live-"))
				? `The session ${sessionId} is already running in the background. Wait for it or stop it first, as with /agents wait or /agents stop and that ID.`
				: `The session ${sessionId} is already running ${holder}. Wait for it to end, or stop it.`,
		);
	const own = holderOf(directory, ownLockFileName());
	if (own) throw refuse(own);

	// Create our lock file first and look for others second: of two processes that race, at least one sees the other.
	const lock = createLockFile(join(directory, ownLockFileName()));
	try {
		for (const name of listLockFiles(directory).filter((other) => other !== ownLockFileName())) {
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

/** Describes where a session is running, as in "in another pi (process 12)". Undefined if no process holds its lock. */
export function describeLockHolder(directory: string): string | undefined {
	return listLockFiles(directory)
		.map((name) => holderOf(directory, name))
		.find(Boolean);
}

function createLockFile(path: string): SessionLock {
	const descriptor = openSync(path, "w", 0o600);
	// On a full disk the lock file stays empty, but its name still identifies the holder.
	tryOrLog(`writing ${path}`, () => writeSync(descriptor, ownProcessIdentity().space));
	let state: "held" | "releasing" | "released" = "held";

	const release = (): void => {
		if (state === "released") return;
		state = "releasing";
		// A lock file cannot be deleted from a directory that has become read-only, but its descriptor can still write.
		const isMarked = tryOrLog(`writing ${path}`, () => writeSync(descriptor, RELEASED, 0)) !== undefined;
		try {
			rmSync(path, { force: true });
		} catch (error) {
			logDebugError(`removing ${path}`, error);
			if (!isMarked) return;
		}
		state = "released";
		clearInterval(heartbeat);
		closeSync(descriptor);
	};
	const beat = (): void => tryOrLog(`touching ${path}`, () => futimesSync(descriptor, new Date(), new Date()));
	const heartbeat = setInterval(() => (state === "held" ? beat() : release()), HEARTBEAT_MS).unref();

	return {
		release,
		verify() {
			if (state !== "held" || fstatSync(descriptor).nlink === 0 || !existsSync(path))
				throw new Error(`The session's lock, ${path}, is gone. Its folder was deleted, or another pi took it over.`);
		},
	};
}

const listLockFiles = (directory: string): string[] =>
	readdirSync(directory).filter((name) => LOCK_FILE_NAME.test(name));

/** Describes the process that holds one lock file. Returns undefined if the file is stale, released or deleted. */
function holderOf(directory: string, name: string): string | undefined {
	const [, pid, started = "", machineName = ""] = LOCK_FILE_NAME.exec(name) ?? [];
	const found = readLockFile(join(directory, name));
	if (!found || found.space.startsWith(RELEASED)) return undefined;
	const ownSpace = ownProcessIdentity().space;
	// A lock file is empty if version 0.1 wrote it or the disk was full. The host name then stands for the PID namespace.
	const space = found.space === "" && machineName === encodedHostname() ? ownSpace : found.space;
	if (space === ownSpace && name === ownLockFileName()) return "in this host";
	if (!isProcessAlive({ pid: Number(pid), started, space }, found.touchedAt)) return undefined;
	return space === ownSpace
		? `in another pi (process ${pid})`
		: `on ${machineName} (if that pi is gone, it is free within ${HEARTBEAT_TIMEOUT_MS / 1000} s)`;
}

function readLockFile(path: string): { space: string; touchedAt: number } | undefined {
	try {
		return { space: readFileSync(path, "utf8"), touchedAt: statSync(path).mtimeMs };
	} catch (error) {
		if (errorCode(error) === "ENOENT") return undefined;
		throw error;
	}
}
