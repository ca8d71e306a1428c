/** Makes a worktree's folder, with the very bytes that the user has. */
import { chmodSync, mkdirSync } from "node:fs";
import type { CopiedWorktree } from "../../domain/worktree.ts";
import { attempt } from "../../util/debug.ts";
import { someOf } from "../../util/text.ts";
import { Archive } from "../archive/archive.ts";
import { PERMISSIONS } from "../archive/change.ts";
import { statInside } from "../archive/read.ts";
import { Git } from "../git/git.ts";
import { isAtOrUnder, onDisk, type RawPath, textOf } from "../git/raw-paths.ts";
import type { Memory } from "../tracker/memory.ts";
import { type Snapshot, Tracker } from "../tracker/tracker.ts";
import { startBranch } from "./branch.ts";
import { carryIgnored, isPackagesLink } from "./ignored.ts";
import { branchName, registerWorktree } from "./worktree.ts";

export interface WorktreeSite {
	/** The top of the checkout to copy, and of the person's own. */
	root: string;
	home: string;
	/** The place for the run's own. */
	path: string;
}

/** All of a checkout's files that count, as they are now. */
export function snapshotOf({ root, home }: Omit<WorktreeSite, "path">, signal?: AbortSignal): Promise<Snapshot> {
	const archive = Archive.of(home, signal);
	return archive.locked(async () => {
		const isAlsoIgnored = (path: RawPath): boolean => isPackagesLink(root, path);
		const snapshot = await new Tracker(archive, root, "source").snapshot({ rules: "strict", isAlsoIgnored });
		const unreadable = snapshot.skipped.map(([path]) => [path, undefined] as const);
		return unreadable.length === 0 ? snapshot : { ...snapshot, tree: await archive.treeOf(unreadable, snapshot.tree) };
	});
}

/** Nothing is on disk yet. */
export async function planWorktree(
	{ root, home, path }: WorktreeSite,
	{ tree }: Snapshot,
	{ handle, sessionId }: { handle: string; sessionId: string },
): Promise<CopiedWorktree> {
	const git = new Git(root);
	const start = (await git.resolve("HEAD")) ?? (await git.commit(await git.text(["mktree"]), [], "No commit yet"));
	const branch = await branchName(git, handle, sessionId);
	const trees = { start: tree, base: tree, applied: tree, tip: tree, committed: tree };
	const copy = { ...trees, home, madeAt: Date.now(), carried: [], absent: [] };
	return { path, root, branch, start, applied: start, tip: start, copy };
}

/** Fills the folder with `copy.tip`, and with what `source` has besides its tree. */
export async function checkOut(
	planned: CopiedWorktree,
	source: Memory,
	isNew: boolean,
	signal: AbortSignal,
	carriesIgnored = true,
): Promise<{ worktree: CopiedWorktree; problems: string[] }> {
	const { path, copy } = planned;
	await registerWorktree(planned, signal);
	await new Tracker(Archive.of(copy.home, signal), path, "work").populate(copy.tip);
	if (isNew) copyWhatGitForgets(source, path);
	const tip = await startBranch(planned, isNew, signal);
	const { problems, ...ignored } = await carryIgnored(planned, carriesIgnored ? source.ignored : [], signal);
	const unreadable = source.skipped.map(([file]) => textOf(file));
	return {
		worktree: {
			...planned,
			...(isNew && { start: tip, applied: tip, tip }),
			ignored: undefined,
			copy: { ...copy, ...ignored, readyAt: Date.now() + 1 },
		},
		problems: [
			...problems,
			...(unreadable.length > 0 ? [`Its worktree lacks what could not be read: ${someOf(unreadable, 10)}`] : []),
		],
	};
}

/** Empty folders, and permissions such as those of a private key. */
function copyWhatGitForgets({ folders, modes, ignored }: Memory, worktree: string): void {
	const hidden = new Set(ignored);
	for (const [folder] of folders) {
		if (!isAtOrUnder(folder, hidden))
			attempt("making a folder", () => mkdirSync(onDisk(worktree, folder), { recursive: true }));
	}
	for (const [file, mode] of modes) {
		if (statInside(worktree, file)?.isFile()) chmodSync(onDisk(worktree, file), mode & PERMISSIONS);
	}
}
