/** A worktree's work. What is on disk decides, whatever the agent has done to git's view of it. */
import { existsSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import type { CopiedWorktree } from "../../domain/worktree.ts";
import { debug } from "../../util/debug.ts";
import { errorMessage, someOf } from "../../util/text.ts";
import { Archive } from "../archive/archive.ts";
import type { Change } from "../archive/change.ts";
import { mergeChanges } from "../archive/merge.ts";
import { planUpdate } from "../archive/plan-update.ts";
import { writeUpdate } from "../archive/write.ts";
import { Git } from "../git/git.ts";
import { rawPath, textOf } from "../git/raw-paths.ts";
import { SESSION_REFS } from "../recording/free-space.ts";
import { Journal } from "../recording/journal.ts";
import { Tracker } from "../tracker/tracker.ts";
import { commitWork } from "./branch.ts";
import { leftOutOf, madeByAgent } from "./ignored.ts";
import { checkedOutBetween } from "./upgrade.ts";
import { branchRef, isLinked, repositoryOf } from "./worktree.ts";

const FILTER_TIMEOUT_MS = 60_000;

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
	/** It differs from `copy.tip` if the agent has left some of the user's work behind. */
	onDisk?: string;
	warnings: string[];
}

/**
 * This changes nothing in the folder, so it is safe while the agent works.
 *
 * @param edited The files that the agent's `edit` and `write` were used on.
 */
export async function readWork(worktree: CopiedWorktree, edited: string[] = []): Promise<Work> {
	if (!isReady(worktree)) return { worktree: await fromBranch(worktree), warnings: [] };
	const { path, copy } = worktree;
	const archive = Archive.of(copy.home);
	const found = await archive.locked(async () => {
		const tracker = new Tracker(archive, path, "work");
		await tracker.startFrom(copy.tip);
		return tracker.snapshot({ rules: "growing", isLeftOut: leftOutOf(worktree) });
	});
	const unreadable = found.skipped.map(([file]) => textOf(file));
	const inside = [...(worktree.ignored ?? []), ...edited].filter((file) => !isAbsolute(file));
	const made = madeByAgent(
		worktree,
		found.ignored,
		inside.map((file) => rawPath(join(path, file), path)),
	);
	const read = { ...worktree, ignored: [...new Set([...made, ...unreadable])], copy: { ...copy, tip: found.tree } };
	const moved = await allowForMove(read, archive);
	return {
		worktree: moved ?? read,
		onDisk: found.tree,
		warnings: [
			unreadable.length > 0 &&
				`These files cannot be read, so they are not among its changes: ${someOf(unreadable, 10)}`,
			moved !== undefined &&
				"It moved to a commit that is not based on your work, so the changes may hold other people's. Read the diff first.",
		].filter((text) => text !== false),
	};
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

/** An agent that moves to a commit without the user's uncommitted work has not deleted that work. */
async function allowForMove(worktree: CopiedWorktree, archive: Archive): Promise<CopiedWorktree | undefined> {
	const { path, start, copy } = worktree;
	const git = new Git(path, AbortSignal.timeout(FILTER_TIMEOUT_MS));
	const head = (await isLinked(worktree)) && (await git.resolve("HEAD"));
	const shared = head && (await git.text(["merge-base", start, head], { accept: [1] }));
	if (!shared || shared === start) return undefined;

	const sharedTree = await archive.treeOf(await checkedOutBetween(git, archive, start, shared), copy.start);
	const leftBehind = await archive.compare(sharedTree, copy.start);
	const agents = new Map((await archive.compare(sharedTree, copy.tip)).map((change) => [change.path, change.after]));
	const ours = leftBehind.flatMap(({ path: file, before }) => {
		const entry = agents.has(file) ? agents.get(file) : before;
		return entry ? [[file, entry] as const] : [];
	});
	const { changes, conflicts } = await mergeChanges(archive, leftBehind, new Map(ours));
	const restored = changes.filter(
		(change) => !conflicts.some((file) => change.path === file || change.path.startsWith(`${file}~`)),
	);
	// Where both changed a file, the agent's is not based on the user's. Applying must merge them from what they share.
	const given = new Set((await archive.compare(copy.start, copy.applied)).map((change) => change.path));
	const contested = leftBehind.filter((change) => conflicts.includes(change.path) && !given.has(change.path));
	const [tip, applied, base] = await Promise.all([
		archive.sideOf(restored, "after", copy.tip),
		archive.sideOf(contested, "before", copy.applied),
		archive.sideOf(contested, "before", copy.base),
	]);
	return { ...worktree, copy: { ...copy, tip, applied, base } };
}

/** Reads the work, and commits it to the branch. No process of the run may be left. */
export async function saveWork(
	before: CopiedWorktree,
	{ sessionId, message, edited }: { sessionId: string; message: string; edited?: string[] },
): Promise<Work> {
	const { worktree, onDisk, warnings } = await readWork(before, edited);
	await holdTrees(worktree, sessionId);
	if (!onDisk) return { worktree, warnings };
	await moveFolder(worktree, onDisk);
	try {
		const { tip, warnings: more, hasOmissions } = await commitWork(worktree, message);
		const copy = { ...worktree.copy, committed: worktree.copy.tip, hasOmissions };
		return { worktree: { ...worktree, tip, copy }, warnings: [...warnings, ...more] };
	} catch (error) {
		debug(`committing to ${worktree.branch}`, error);
		const warning = `Its work could not be committed to its branch, but diff and apply have it: ${errorMessage(error)}`;
		return { worktree, warnings: [...warnings, warning] };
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
	const names = ["applied", "base", "committed", "start", "tip"] as const;
	const holder = await git.text(["mktree"], {
		input: names.map((name) => `040000 tree ${copy[name]}\t${name}\n`).join(""),
	});
	await git.raw(["update-ref", `${SESSION_REFS}/${sessionId}`, holder]);
}
