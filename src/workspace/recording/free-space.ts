/** Deletes from the archives what no session needs any more. */
import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { Archive } from "../archive/archive.ts";
import { archivesDirectory } from "../archive/locations.ts";
import { TRACKERS } from "../tracker/tracker.ts";
import { Journal } from "./journal.ts";
import { findOpenSteps, removeOpenStep } from "./open-steps.ts";

/** Under it, a ref for each session holds the trees of its worktree. */
export const SESSION_REFS = "refs/sessions";

/** Holds the files that the journal names. */
const KEPT_REF = "refs/kept";

export interface Survivors {
	sessionIds(): string[];
	/** Whether a run that uses this archive is going. It has objects that nothing names yet. */
	isInUse(archive: Archive): boolean;
}

/** Resolves with the number of archives that had to be left for later. */
export async function freeSpace(survivors: Survivors): Promise<number> {
	const directory = archivesDirectory();
	const names = existsSync(directory) ? readdirSync(directory).filter((name) => name.endsWith(".git")) : [];
	const alive = new Set(survivors.sessionIds());
	for (const { id, claimant, aliveUntil } of findOpenSteps()) {
		if (aliveUntil && !claimant.lineage.some((sessionId) => alive.has(sessionId))) removeOpenStep(id);
	}
	let left = 0;
	for (const archive of names.map((name) => new Archive(join(directory, name)))) {
		await archive.locked(async () => {
			const hasOpenStep = findOpenSteps().some(({ place }) => Archive.of(place.home).directory === archive.directory);
			if (hasOpenStep || survivors.isInUse(archive)) left++;
			else await thinOut(archive, survivors.sessionIds());
		});
	}
	return left;
}

async function thinOut(archive: Archive, sessionIds: string[]): Promise<void> {
	const { git, directory } = archive;
	const journal = new Journal(archive);
	const hasSteps = journal.keepOnly(sessionIds);
	const holders = await git.lines(["for-each-ref", "--format=%(refname:lstrip=2)", SESSION_REFS]);
	const gone = holders.filter((id) => !sessionIds.includes(id));
	if (!hasSteps && gone.length === holders.length) return rmSync(directory, { recursive: true, force: true });

	// The snapshots of whole directories are a cache, which the next run makes again.
	for (const name of readdirSync(directory).filter((one) => one === TRACKERS || one.startsWith("scratch-")))
		rmSync(join(directory, name), { recursive: true, force: true });
	await git.raw(["update-ref", "--stdin"], { input: gone.map((id) => `delete ${SESSION_REFS}/${id}\n`).join("") });
	const entries = journal
		.read()
		.flatMap(({ changes }) => changes.flatMap(({ before, after }) => [before ?? [], after ?? []].flat()));
	await git.raw(["update-ref", KEPT_REF, await archive.treeOf(new Map(entries.map((entry) => [entry.oid, entry])))]);
	await git.raw(["repack", "-a", "-d", "-q", "-n", "--window=0", "--no-write-bitmap-index"], { isTethered: true });
	await git.raw(["prune", "--expire=now"]);
}
