/**
 * Tells, without starting git, whether any git command has changed a worktree's state since it was created or last
 * saved. Most agents run none, and their work then needs none of the searches for commits, merges and stashes.
 */
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import type { ArchivedWorktree } from "../../domain/worktree.ts";
import { tryOrLog } from "../../util/debug.ts";
import { gitDirectoryOf, statSignatureOfFiles } from "../git/repository.ts";
import { branchRefOf } from "./registration.ts";

/** The files of a checkout's own git directory that change when its HEAD moves, or its index or settings change. */
const OWN_FILES = ["HEAD", "logs/HEAD", "MERGE_HEAD", "index", "config.worktree", "reftable/tables.list"];
/** The files of the shared git directory that can hold the worktree's branch or the stash. */
const SHARED_FILES = ["packed-refs", "logs/refs/stash", "reftable/tables.list"];

/** A hash of the stat data of the worktree's git files. Undefined if the worktree is not linked to a repository. */
function gitStampOf(worktree: ArchivedWorktree): string | undefined {
	const { path, root, start, tip } = worktree;
	return tryOrLog(`reading the git directory of ${path}`, () => {
		const own = gitDirectoryOf(path);
		const shared = resolve(own, readFileSync(join(own, "commondir"), "utf8").trimEnd());
		// Once the branch has commits, the user can merge them, and that changes which of them count as the agent's.
		const directories = tip === start ? [own] : [own, gitDirectoryOf(root)];
		const files = [
			join(path, ".git"),
			...directories.flatMap((directory) => OWN_FILES.map((name) => join(directory, name))),
			...[...SHARED_FILES, branchRefOf(worktree)].map((name) => join(shared, name)),
		];
		return createHash("sha1")
			.update(`${start} ${tip} ${statSignatureOfFiles(files)}`)
			.digest("hex");
	});
}

export const isGitUntouched = (worktree: ArchivedWorktree): boolean =>
	worktree.copy.gitStamp !== undefined && worktree.copy.gitStamp === gitStampOf(worktree);

export const withGitStamp = (worktree: ArchivedWorktree): ArchivedWorktree => ({
	...worktree,
	copy: { ...worktree.copy, gitStamp: gitStampOf(worktree) },
});
