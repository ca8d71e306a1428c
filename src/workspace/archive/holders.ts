/**
 * Ties an archive's lock to the process that holds it. The lock file alone counts as stale after 10 s without a
 * heartbeat, so a pi that was suspended while holding it would wake up and write alongside the next holder.
 */
import { mkdirSync, readdirSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { crc32 } from "node:zlib";
import { isProcessAlive, ownProcessIdentity } from "../../processes/liveness.ts";
import { tryOrLog } from "../../util/debug.ts";
import { openStepsDirectory } from "./locations.ts";

const [HEARTBEAT_MS, RETRY_MS, PATIENCE_MS] = [5000, 100, 5 * 60_000];

/** This process's identity as part of a file name, from which `findLiveOwnerPid` reads it back. */
export function ownerProcessFileNameTag(): string {
	const { pid, started, space } = ownProcessIdentity();
	return `by-${pid}-${started}-${crc32(space)}-`;
}

/** The PID of the process whose `ownerProcessFileNameTag` is in the name of the file or folder at `path`, if that process is alive. */
export function findLiveOwnerPid(path: string): number | undefined {
	const [, pid, started = "", spaceHash = ""] = /by-(\d+)-(\w*)-(\d+)-/.exec(basename(path)) ?? [];
	const own = ownProcessIdentity().space;
	const space = Number(spaceHash) === crc32(own) ? own : spaceHash;
	const touchedAt = statSync(path, { throwIfNoEntry: false })?.mtimeMs;
	return pid && touchedAt && isProcessAlive({ pid: Number(pid), started, space }, touchedAt) ? Number(pid) : undefined;
}

/** Runs `work` once no other live process holds the archive at `directory`. Call with the archive's lock file held. */
export async function withExclusiveArchiveAccess<T>(
	directory: string,
	signal: AbortSignal | undefined,
	work: () => Promise<T>,
): Promise<T> {
	const [folder, prefix] = [openStepsDirectory(), `${basename(directory)}.held-`];
	const own = join(folder, prefix + ownerProcessFileNameTag());
	mkdirSync(folder, { recursive: true, mode: 0o700 });
	for (const deadline = Date.now() + PATIENCE_MS; ; await delay(RETRY_MS * Math.random(), undefined, { signal })) {
		// Claim first and look second: of two processes that race, at least one sees the other.
		writeFileSync(own, "");
		const others = readdirSync(folder)
			.filter((name) => name.startsWith(prefix))
			.map((name) => join(folder, name))
			.filter((file) => file !== own);
		const holder = others.map(findLiveOwnerPid).find(Boolean);
		for (const file of holder ? [own] : others) rmSync(file, { force: true });
		if (!holder) break;
		if (Date.now() > deadline)
			throw new Error(
				`Another pi (process ${holder}) is holding the record of changes. Resume or end it, and try again`,
			);
	}
	const touch = (): void => tryOrLog(`touching ${own}`, () => utimesSync(own, new Date(), new Date()));
	const heartbeat = setInterval(touch, HEARTBEAT_MS).unref();
	try {
		return await work();
	} finally {
		clearInterval(heartbeat);
		rmSync(own, { force: true });
	}
}
