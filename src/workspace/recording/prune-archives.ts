/**
 * Frees disk space by deleting the journal steps and git objects that no remaining session needs from the change
 * archives.
 */
import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { ARCHIVE_TEMP_FOLDER_PREFIX, ChangeArchive, hashDirectoryPath } from "../archive/archive.ts";
import { archivesDirectory } from "../archive/locations.ts";
import { DELTA_OPTIONS } from "../archive/packing.ts";
import { TRACKERS_FOLDER } from "../tracker/tracker.ts";
import { ChangeJournal } from "./journal.ts";
import { findOpenSteps, removeOpenStep } from "./open-steps.ts";
import { findUnarchivedFileInventories } from "./unarchived.ts";

/**
 * The git ref namespace, in an archive, where one ref per session protects that session's worktree trees from garbage
 * collection.
 */
export const SESSION_REFS_PREFIX = "refs/sessions";

/** The git ref, in an archive, that protects every file version mentioned in the journal from garbage collection. */
const KEPT_REF = "refs/kept";

/** Tells `pruneArchives` which sessions still exist, and which archives running sessions are using. */
export interface RemainingSessions {
	sessionIds(): string[];
	/**
	 * Whether a run in progress uses `archive`. Such an archive must not be pruned, because the run has stored git
	 * objects that no ref or journal step refers to yet.
	 */
	isInUse(archive: ChangeArchive): boolean;
}

/** Prunes every change archive. Resolves with the number of archives that were skipped because they are in use. */
export async function pruneArchives(remaining: RemainingSessions): Promise<number> {
	const directory = archivesDirectory();
	const names = existsSync(directory) ? readdirSync(directory).filter((name) => name.endsWith(".git")) : [];
	const alive = new Set(remaining.sessionIds());
	for (const { id, claimant, aliveUntil } of findOpenSteps()) {
		if (aliveUntil && !claimant.lineage.some((sessionId) => alive.has(sessionId))) removeOpenStep(id);
	}
	for (const file of findUnarchivedFileInventories((lineage) => !lineage.some((id) => alive.has(id))))
		rmSync(file, { force: true });
	let skipped = 0;
	for (const archive of names.map((name) => new ChangeArchive(join(directory, name)))) {
		await archive.withLock(async () => {
			const hasOpenStep = findOpenSteps().some(
				({ place }) => ChangeArchive.forCheckout(place.home).directory === archive.directory,
			);
			if (hasOpenStep || remaining.isInUse(archive)) skipped++;
			else await pruneArchive(archive, remaining.sessionIds());
		});
	}
	return skipped;
}

async function pruneArchive(archive: ChangeArchive, sessionIds: string[]): Promise<void> {
	const { git, directory } = archive;
	const journal = new ChangeJournal(archive);
	const hasSteps = journal.keepOnlySessions(sessionIds);
	const sessionsWithRefs = await git.lines(["for-each-ref", "--format=%(refname:lstrip=2)", SESSION_REFS_PREFIX]);
	const gone = sessionsWithRefs.filter((id) => !sessionIds.includes(id));
	if (!hasSteps && gone.length === sessionsWithRefs.length) return rmSync(directory, { recursive: true, force: true });

	// The trackers' indexes are only a cache, which the next run rebuilds, and scratch folders are leftovers. Delete
	// both.
	for (const name of readdirSync(directory).filter(
		(one) => one === TRACKERS_FOLDER || one.startsWith(ARCHIVE_TEMP_FOLDER_PREFIX),
	))
		rmSync(join(directory, name), { recursive: true, force: true });
	await git.raw(["update-ref", "--stdin"], {
		input: gone.map((id) => `delete ${SESSION_REFS_PREFIX}/${id}\n`).join(""),
	});
	// git compares the objects whose names end alike, so each version's name ends with a hash of its file's path.
	const entries = journal
		.read()
		.flatMap(({ changes }) => changes)
		.flatMap(({ path, before, after }) =>
			[before ?? [], after ?? []].flat().map((entry) => [`${entry.oid}-${hashDirectoryPath(path)}`, entry] as const),
		);
	await git.raw(["update-ref", KEPT_REF, await archive.writeTree(new Map(entries))]);
	await git.raw(["repack", "-a", "-d", "-q", "-n", ...DELTA_OPTIONS, "--no-write-bitmap-index"], {
		diesWithHost: true,
	});
	await git.raw(["prune", "--expire=now"]);
}
