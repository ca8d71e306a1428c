/** Rebuilds a worktree's trees in the archive from its git commits, for when the archive does not have the files. */
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ARCHIVED_TREE_KEYS, type ArchivedWorktree, type Worktree } from "../../domain/worktree.ts";
import { findGitRoot, realPath } from "../../util/paths.ts";
import { ChangeArchive, diffGitTrees } from "../archive/archive.ts";
import { archiveFiles } from "../archive/archive-files.ts";
import type { TreeEntry } from "../archive/change.ts";
import { Git } from "../git/git.ts";
import type { RawPath } from "../git/raw-paths.ts";
import { isLinkedWorktree } from "./registration.ts";

const SUBMODULE = 0o160000;
/**
 * The file, in a worktree's git directory, in which version 0.1 of this extension listed the files that it had copied
 * because of `.worktreeinclude`.
 */
const INCLUDED_LIST = "pi-subagent-included";
const TIMEOUT_MS = 5 * 60_000;

/**
 * Stores in the archive the files that differ between the commits `from` and `to`, as a checkout of `to` would write
 * them (after smudge filters). A file that `to` lacks maps to undefined.
 */
export async function archiveFilesChangedBetween(
	git: Git,
	archive: ChangeArchive,
	from: string,
	to: string,
): Promise<Map<RawPath, TreeEntry | undefined>> {
	const changes = await diffGitTrees(git, from, to);
	const paths = changes.filter(({ after }) => after && after.mode !== SUBMODULE).map(({ path }) => path);
	const { files } = await archive.withScratchFolder(async (folder) => {
		const [index, stage] = [join(folder, "index"), join(folder, "files")];
		await git.raw(["read-tree", to], { index });
		await git.raw(["checkout-index", `--prefix=${stage}/`, "-z", "--stdin"], {
			index,
			input: paths,
			diesWithHost: true,
		});
		return archiveFiles(archive, stage, paths);
	});
	return new Map(changes.map(({ path }) => [path, files.get(path)]));
}

/**
 * Resolves with the worktree and its archived trees (`copy`), and rebuilds the trees from the commits if they are
 * missing. They are missing if version 0.1 created the worktree, if its record was lost, or if the archive was deleted.
 *
 * @param projectCwd Used to find the user's checkout if the worktree's `root` was another worktree that is gone.
 */
export async function ensureArchivedTrees(worktree: Worktree, projectCwd: string): Promise<ArchivedWorktree> {
	const { copy: old, root, path } = worktree;
	const home = old?.home ?? (existsSync(root) ? root : realPath(findGitRoot(projectCwd) ?? root));
	if (!existsSync(home)) throw new Error(`Its checkout, ${home}, is gone. Its files are untouched in ${path}.`);
	const archive = ChangeArchive.forCheckout(home);
	await archive.withLock(() => {});
	if (old && (await archive.hasObjects(ARCHIVED_TREE_KEYS.map((name) => old[name])))) return { ...worktree, copy: old };

	const git = new Git(home, AbortSignal.timeout(TIMEOUT_MS));
	const start = await archive.writeTree(
		await archiveFilesChangedBetween(git, archive, await git.text(["mktree"]), worktree.start),
	);
	const treeOf = async (commit: string): Promise<string> =>
		archive.writeTree(await archiveFilesChangedBetween(git, archive, worktree.start, commit), start);
	const [applied, tip] = [await treeOf(worktree.applied), await treeOf(worktree.tip)];
	const trees = { home, start, base: start, applied, tip, committed: tip };
	const upgraded = {
		...worktree,
		copy: { carried: [], absent: [], ...old, ...trees, appliedBy: undefined, pulled: undefined },
	};
	return old ? upgraded : { ...upgraded, copy: { ...upgraded.copy, ...(await inspectFolder(upgraded)) } };
}

/**
 * For a worktree without archived trees, finds out whether its folder is complete and which ignored files were copied
 * in.
 */
async function inspectFolder(worktree: ArchivedWorktree): Promise<{ readyAt?: number; carried: RawPath[] }> {
	if (!existsSync(worktree.path)) return { carried: [] };
	// The worktree's creation time is unknown, so only changes to copied ignored files from now on count as the agent's.
	const readyAt = Date.now();
	if (!(await isLinkedWorktree(worktree))) return { readyAt, carried: [] };
	const gitDirectory = await new Git(worktree.path).text(["rev-parse", "--absolute-git-dir"]);
	// git writes the index last during a checkout. A worktree without an index was cut short by a crash, and its missing
	// files must not count as deletions.
	if (!existsSync(join(gitDirectory, "index"))) return { carried: [] };
	const list = join(gitDirectory, INCLUDED_LIST);
	const included = existsSync(list) ? readFileSync(list, "latin1").split("\0") : [];
	return { readyAt, carried: included.filter(Boolean).map((path) => path.replace(/\/$/, "")) };
}
