/**
 * git commands of the agent's change files in ways that are no work of its own. Each function here takes a worktree
 * whose `copy.tip` is what is on disk, and corrects its trees for one such way.
 */
import type { CopiedWorktree } from "../../domain/worktree.ts";
import { someOf } from "../../util/text.ts";
import type { Archive } from "../archive/archive.ts";
import type { Change } from "../archive/change.ts";
import { mergeOntoTree } from "../archive/merge.ts";
import { Git } from "../git/git.ts";
import { textOf } from "../git/raw-paths.ts";
import { checkedOutBetween } from "./upgrade.ts";
import { isLinked } from "./worktree.ts";

export const FILTER_TIMEOUT_MS = 60_000;
/** A filter that strips lines is for text of a modest size. */
const MAX_FILTERED = { files: 200, bytes: 50e6 };

interface Scene {
	archive: Archive;
	/** In the worktree. */
	git: Git;
	head: string;
}

export interface Corrected {
	worktree: CopiedWorktree;
	warnings: string[];
}

export async function allowForGit(onDisk: CopiedWorktree, archive: Archive): Promise<Corrected> {
	const git = new Git(onDisk.path, AbortSignal.timeout(FILTER_TIMEOUT_MS));
	const head = (await isLinked(onDisk)) ? await git.resolve("HEAD") : undefined;
	let corrected: Corrected = { worktree: onDisk, warnings: [] };
	for (const allow of head
		? [allowForMove, allowForUsersCommits, allowForSparseness, allowForFilters, expectMarkers]
		: []) {
		const next = await allow(corrected.worktree, { archive, git, head: head ?? "" });
		if (next) corrected = { worktree: next.worktree, warnings: [...corrected.warnings, ...next.warnings] };
	}
	return corrected;
}

/** A move to a commit without the user's uncommitted work has not deleted that work, so it is put back. */
async function allowForMove(worktree: CopiedWorktree, { archive, git, head }: Scene): Promise<Corrected | undefined> {
	const { start, copy } = worktree;
	const shared = await mergeBase(git, start, head);
	if (!shared || shared === start || !(await hasSwitched(git))) return undefined;

	const sharedTree = await archive.treeOf(await checkedOutBetween(git, archive, start, shared), copy.start);
	const leftBehind = await archive.compare(sharedTree, copy.start);
	const { tree: tip, conflicts } = await mergeOntoTree(archive, copy.tip, leftBehind);
	// Where both changed a file, the agent's is not based on the user's. Applying must merge them from what they share.
	const alreadyApplied = new Set((await archive.compare(copy.start, copy.applied)).map(({ path }) => path));
	const contested = leftBehind.filter(({ path }) => conflicts.has(path) && !alreadyApplied.has(path));
	const [applied, base] = await Promise.all([
		archive.sideOf(contested, "before", copy.applied),
		archive.sideOf(contested, "before", copy.base),
	]);
	return {
		worktree: { ...worktree, copy: { ...copy, tip, applied, base } },
		warnings: [
			"It moved to a commit that is not based on your work as it was, so the changes may hold more than its own. Read the diff first.",
		],
	};
}

/** An amend leaves the first commit too, but takes all its files along. */
async function hasSwitched(git: Git): Promise<boolean> {
	const log = await reflog(git);
	const isAmend = (line: string): boolean => line.startsWith("commit (amend)");
	return !log.some(isAmend) || log.some((line) => /^(checkout|rebase|pull|reset: moving to (?!HEAD$))/.test(line));
}

/** What a merge or a rebase brings of the user's later commits is the user's, so it counts as theirs already. */
async function allowForUsersCommits(worktree: CopiedWorktree, { archive, git }: Scene): Promise<Corrected | undefined> {
	const { start, copy } = worktree;
	const pulled = await pulledCommit(worktree);
	if (pulled === copy.pulled) return undefined;

	const floor = await mergeBase(git, start, pulled ?? copy.pulled ?? start);
	const [from, to] = [copy.pulled ?? floor, pulled ?? floor];
	if (!from || !to) return undefined;
	const [before, after] = [
		await checkedOutBetween(git, archive, to, from),
		await checkedOutBetween(git, archive, from, to),
	];
	const changes = [...after].map(([path, entry]) => ({ path, before: before.get(path), after: entry }));
	// A conflict means that the user has committed the work and changed it since. Their commit is then what both share.
	const bringInto = async (tree: string): Promise<string> => {
		const merged = await mergeOntoTree(archive, tree, changes);
		return archive.sideOf(
			changes.filter(({ path }) => merged.conflicts.has(path)),
			"after",
			merged.tree,
		);
	};
	const [applied, base] = [await bringInto(copy.applied), await bringInto(copy.base)];
	return { worktree: { ...worktree, copy: { ...copy, pulled, applied, base } }, warnings: [] };
}

/** The latest commit of the user's that the worktree's HEAD, or a merge that is under way, has and its start has not. */
export async function pulledCommit({ path, root, start, copy }: CopiedWorktree): Promise<string | undefined> {
	const git = new Git(path);
	const usersHead = await new Git(root).resolve("HEAD").catch(() => undefined);
	const heads = (await git.resolve("MERGE_HEAD")) ? ["HEAD", "MERGE_HEAD"] : ["HEAD"];
	const pairs = heads.flatMap((head) =>
		[usersHead, copy.pulled].flatMap((commit) => (commit ? [[head, commit] as const] : [])),
	);
	const shared = (await Promise.all(pairs.map(([head, commit]) => mergeBase(git, head, commit)))).filter(Boolean);
	return (await git.lines(["merge-base", "--independent", start, ...shared])).find((commit) => commit !== start);
}

/** Files that a sparse checkout has taken out of the folder are not deleted. */
async function allowForSparseness(worktree: CopiedWorktree, { archive, git }: Scene): Promise<Corrected | undefined> {
	const { copy } = worktree;
	const missing = (await archive.compare(copy.committed, copy.tip)).filter(({ after }) => !after);
	if (missing.length === 0) return undefined;
	const rows = new Set(await git.list(["ls-files", "-t", "-z"], { accept: [128] }));
	const hidden = missing.filter(({ path }) => rows.has(`S ${path}`));
	if (hidden.length === 0) return undefined;
	return {
		worktree: { ...worktree, copy: { ...copy, tip: await archive.sideOf(hidden, "before", copy.tip) } },
		warnings: [],
	};
}

/** After a merge of the agent's own, a conflict marker is no test data. */
async function expectMarkers(worktree: CopiedWorktree, { git }: Scene): Promise<Corrected | undefined> {
	const [log, unmerged] = await Promise.all([reflog(git), git.raw(["ls-files", "--unmerged"], { accept: [128] })]);
	const hasMerged = unmerged !== "" || log.some((line) => /^(commit \((merge|cherry-pick)|rebase)/.test(line));
	return hasMerged
		? { worktree: { ...worktree, copy: { ...worktree.copy, hadMarkers: true } }, warnings: [] }
		: undefined;
}

/** A file that git has written again, as in `git stash`, lacks the lines that a clean filter strips. They are put back. */
async function allowForFilters(worktree: CopiedWorktree, { archive, git }: Scene): Promise<Corrected | undefined> {
	const { start, copy } = worktree;
	const modified = (await archive.compare(copy.start, copy.tip)).filter(({ before, after }) => before && after);
	if (modified.length === 0) return undefined;
	const input = modified.map(({ path }) => path);
	const attributes = await git.raw(["check-attr", "-z", "--stdin", "filter"], { input, accept: [128] });
	const rows = [...attributes.matchAll(/([^\0]+)\0filter\0([^\0]*)\0/g)];
	const filtered = new Set(
		rows.filter(([, , value]) => !/^un(specified|set)$/.test(value ?? "")).map(([, path]) => path),
	);
	if (filtered.size === 0) return undefined;

	const committed = [
		...(await git.raw(["ls-tree", "-r", "-l", "-z", start])).matchAll(/\d+ blob (\w+) +(\d+)\t([^\0]+)\0/g),
	]
		.filter(([, , size, path]) => filtered.has(path) && Number(size) <= MAX_FILTERED.bytes)
		.slice(0, MAX_FILTERED.files);
	const originals = new Map(modified.map(({ path, before }) => [path, before]));
	const stripped: Change[] = [];
	for (const [, blob = "", , path = ""] of committed) {
		const oid = await archive.git.text(["hash-object", "-w", "--stdin"], {
			input: await git.raw(["cat-file", "blob", blob]),
		});
		const original = originals.get(path);
		if (original && original.oid !== oid) stripped.push({ path, before: { ...original, oid }, after: original });
	}
	const { tree: tip } = await mergeOntoTree(archive, copy.tip, stripped);
	const restored = (await archive.compare(copy.tip, tip)).map(({ path }) => textOf(path));
	if (restored.length === 0) return undefined;
	return {
		worktree: { ...worktree, copy: { ...copy, tip } },
		warnings: [`Lines that a git filter strips were missing, and have been put back, in ${someOf(restored, 10)}`],
	};
}

const reflog = (git: Git): Promise<string[]> =>
	git.lines(["log", "--walk-reflogs", "--no-show-signature", "--format=%gs", "HEAD"], { accept: [128] });

const mergeBase = (git: Git, one: string, other: string): Promise<string> =>
	git.text(["merge-base", one, other], { accept: [1, 128] });
