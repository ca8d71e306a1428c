/** Gets a worktree's bytes from its commits, where the archive does not have them. */
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type CopiedWorktree, TREES, type Worktree } from "../../domain/worktree.ts";
import { realPath, repositoryAbove } from "../../util/paths.ts";
import { Archive, compareTrees } from "../archive/archive.ts";
import type { Entry } from "../archive/change.ts";
import { readFiles } from "../archive/read.ts";
import { Git } from "../git/git.ts";
import type { RawPath } from "../git/raw-paths.ts";
import { isLinked } from "./worktree.ts";

const SUBMODULE = 0o160000;
/** Where version 0.1 listed the files of `.worktreeinclude`, in the worktree's git directory. */
const INCLUDED_LIST = "pi-subagent-included";
const TIMEOUT_MS = 5 * 60_000;

/** The files that differ between two commits, as a checkout of the second would have them. */
export async function checkedOutBetween(
	git: Git,
	archive: Archive,
	from: string,
	to: string,
): Promise<Map<RawPath, Entry | undefined>> {
	const changes = await compareTrees(git, from, to);
	const paths = changes.filter(({ after }) => after && after.mode !== SUBMODULE).map(({ path }) => path);
	const { files } = await archive.withScratch(async (folder) => {
		const [index, stage] = [join(folder, "index"), join(folder, "files")];
		await git.raw(["read-tree", to], { index });
		await git.raw(["checkout-index", `--prefix=${stage}/`, "-z", "--stdin"], { index, input: paths, isTethered: true });
		return readFiles(archive, stage, paths);
	});
	return new Map(changes.map(({ path }) => [path, files.get(path)]));
}

/**
 * For a worktree of version 0.1, one whose record was lost, and one whose archive was deleted.
 *
 * @param projectCwd Stands in for the checkout, if that was a worktree and is gone.
 */
export async function withCopy(worktree: Worktree, projectCwd: string): Promise<CopiedWorktree> {
	const { copy: old, root, path } = worktree;
	const home = old?.home ?? (existsSync(root) ? root : realPath(repositoryAbove(projectCwd) ?? root));
	if (!existsSync(home)) throw new Error(`Its checkout, ${home}, is gone. Its files are untouched in ${path}.`);
	const archive = Archive.of(home);
	await archive.locked(() => {});
	if (old && (await archive.hasAll(TREES.map((name) => old[name])))) return { ...worktree, copy: old };

	const git = new Git(home, AbortSignal.timeout(TIMEOUT_MS));
	const start = await archive.treeOf(await checkedOutBetween(git, archive, await git.text(["mktree"]), worktree.start));
	const treeOf = async (commit: string): Promise<string> =>
		archive.treeOf(await checkedOutBetween(git, archive, worktree.start, commit), start);
	const [applied, tip] = [await treeOf(worktree.applied), await treeOf(worktree.tip)];
	const trees = { home, start, base: start, applied, tip, committed: tip };
	const upgraded = {
		...worktree,
		copy: { carried: [], absent: [], ...old, ...trees, appliedBy: undefined, pulled: undefined },
	};
	return old ? upgraded : { ...upgraded, copy: { ...upgraded.copy, ...(await readFolder(upgraded)) } };
}

async function readFolder(worktree: CopiedWorktree): Promise<{ readyAt?: number; carried: RawPath[] }> {
	if (!existsSync(worktree.path)) return { carried: [] };
	// When it was made is not known, so nothing in what was copied counts as the agent's from before now.
	const readyAt = Date.now();
	if (!(await isLinked(worktree))) return { readyAt, carried: [] };
	const own = await new Git(worktree.path).text(["rev-parse", "--absolute-git-dir"]);
	// git writes the index last, so a checkout that a crash cut short has none, and must not count as deletions.
	if (!existsSync(join(own, "index"))) return { carried: [] };
	const list = join(own, INCLUDED_LIST);
	const included = existsSync(list) ? readFileSync(list, "latin1").split("\0") : [];
	return { readyAt, carried: included.filter(Boolean).map((path) => path.replace(/\/$/, "")) };
}
