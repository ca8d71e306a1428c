/** A worktree's work. What is on disk decides, whatever the agent has done to git's view of it. */
import { existsSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { type CopiedWorktree, TREES } from "../../domain/worktree.ts";
import { debug } from "../../util/debug.ts";
import { errorMessage, someOf } from "../../util/text.ts";
import { Archive } from "../archive/archive.ts";
import type { Change } from "../archive/change.ts";
import { planUpdate } from "../archive/plan-update.ts";
import { writeUpdate } from "../archive/write.ts";
import { rawPath, textOf } from "../git/raw-paths.ts";
import { SESSION_REFS } from "../recording/free-space.ts";
import { Journal } from "../recording/journal.ts";
import { Tracker } from "../tracker/tracker.ts";
import { commitWork } from "./branch.ts";
import { allowForGit, FILTER_TIMEOUT_MS, pulledCommit } from "./git-effects.ts";
import { leftOutOf, madeByAgent } from "./ignored.ts";
import { checkedOutBetween } from "./upgrade.ts";
import { branchRef, isLinked, repositoryOf } from "./worktree.ts";

export const isReady = ({ path, copy }: CopiedWorktree): boolean => copy.readyAt !== undefined && existsSync(path);

/** The tree of the work that the user has now. */
export function givenTree({ copy }: CopiedWorktree): string {
	const isUndone = copy.appliedBy !== undefined && new Journal(Archive.of(copy.home)).undone().has(copy.appliedBy);
	return isUndone ? copy.base : copy.applied;
}

export const unappliedChanges = (worktree: CopiedWorktree): Promise<Change[]> =>
	Archive.of(worktree.copy.home).compare(givenTree(worktree), worktree.copy.tip);

export interface Work {
	worktree: CopiedWorktree;
	/** It differs from `copy.tip` where git has taken some of the user's work out of the folder. */
	onDisk?: string;
	warnings: string[];
}

interface ReadOptions {
	/** The files that the agent's `edit` and `write` were used on. */
	edited?: string[];
	/** No agent has worked in it since it was last saved. */
	isAtRest?: boolean;
}

/** This changes nothing in the folder, so it is safe while the agent works. */
export async function readWork(worktree: CopiedWorktree, { edited = [], isAtRest }: ReadOptions = {}): Promise<Work> {
	if (!isReady(worktree)) return { worktree: await fromBranch(worktree), warnings: [] };
	const { path, copy } = worktree;
	const archive = Archive.of(copy.home);
	const found = await archive.locked(async () => {
		const tracker = new Tracker(archive, path, "work");
		await tracker.startFrom(copy.tip);
		return tracker.snapshot({ rules: "strict", keepsKnown: true, isLeftOut: leftOutOf(worktree) });
	});
	if (isAtRest && (await isHalfDeleted(archive, copy.tip, found.tree))) {
		const saved = await fromBranch(worktree);
		return { worktree: { ...saved, copy: { ...saved.copy, readyAt: undefined } }, warnings: [] };
	}
	const unreadable = found.skipped.map(([file]) => textOf(file));
	const known = [...(worktree.ignored ?? []), ...edited].filter((file) => !isAbsolute(file));
	const made = madeByAgent(
		worktree,
		found.ignored,
		known.map((file) => rawPath(join(path, file), path)),
	);
	const onDisk = { ...worktree, ignored: [...new Set([...made, ...unreadable])], copy: { ...copy, tip: found.tree } };
	const { worktree: corrected, warnings } = await allowForGit(onDisk, archive);
	if (unreadable.length > 0)
		warnings.push(`These files cannot be read, so they are not among its changes: ${someOf(unreadable, 10)}`);
	return { worktree: corrected, onDisk: found.tree, warnings };
}

/** Whether most files have gone, and nothing else has happened. Someone was deleting the folder, and that is no work. */
async function isHalfDeleted(archive: Archive, saved: string, onDisk: string): Promise<boolean> {
	const changes = await archive.compare(saved, onDisk);
	if (changes.length < 2 || changes.some(({ after }) => after)) return false;
	return changes.length * 2 > (await archive.entriesOf(saved)).size;
}

/** Without a folder, the work is what was last saved and what has been committed to the branch since. */
async function fromBranch(worktree: CopiedWorktree): Promise<CopiedWorktree> {
	const { copy } = worktree;
	const git = repositoryOf(worktree, AbortSignal.timeout(FILTER_TIMEOUT_MS));
	const tip = copy.readyAt === undefined ? undefined : await git.resolve(branchRef(worktree));
	if (!tip || tip === worktree.tip) return { ...worktree, ignored: undefined };
	const archive = Archive.of(copy.home);
	const tree = await archive.treeOf(await checkedOutBetween(git, archive, worktree.tip, tip), copy.tip);
	return { ...worktree, ignored: undefined, tip, copy: { ...copy, tip: tree, committed: tree } };
}

/** Reads the work, and commits it to the branch. No process of the run may be left. */
export async function saveWork(
	before: CopiedWorktree,
	{ sessionId, message, ...options }: { sessionId: string; message: string } & ReadOptions,
): Promise<Work> {
	const { worktree, onDisk, warnings } = await readWork(before, options);
	await holdTrees(worktree, sessionId);
	if (!onDisk) return { worktree, warnings };
	await moveFolder(worktree, onDisk);
	const committed = await commitFolder(worktree, message);
	return { worktree: committed.worktree, warnings: [...warnings, ...committed.warnings] };
}

/** The folder must be as in `copy.tip`. A failure costs only the branch, and is a warning. */
export async function commitFolder(worktree: CopiedWorktree, message: string): Promise<Work> {
	try {
		const { tip, warnings, hasOmissions } = await commitWork(worktree, message);
		// The commit may have the user's among its ancestors without their changes, if the agent backed out of a merge.
		const pulled = (await isLinked(worktree)) ? await pulledCommit(worktree) : worktree.copy.pulled;
		const copy = { ...worktree.copy, committed: worktree.copy.tip, hasOmissions, pulled };
		return { worktree: { ...worktree, tip, copy }, warnings };
	} catch (error) {
		debug(`committing to ${worktree.branch}`, error);
		const warning = `Its work could not be committed to its branch, but diff and apply have it: ${errorMessage(error)}`;
		return { worktree, warnings: [warning] };
	}
}

/** Changes the folder's files from the tree `from` to `copy.tip`. */
export async function moveFolder({ path, copy }: CopiedWorktree, from: string): Promise<void> {
	if (from === copy.tip) return;
	const archive = Archive.of(copy.home);
	const layers = [await archive.compare(from, copy.tip)];
	await writeUpdate(archive, await planUpdate(archive, path, { layers, folders: [] }));
}

/** Keeps the worktree's trees in the archive until the session is pruned. */
export async function holdTrees({ copy }: CopiedWorktree, sessionId: string): Promise<void> {
	const { git } = Archive.of(copy.home);
	const holder = await git.text(["mktree"], {
		input: TREES.map((name) => `040000 tree ${copy[name]}\t${name}\n`).join(""),
	});
	await git.raw(["update-ref", `${SESSION_REFS}/${sessionId}`, holder]);
}
