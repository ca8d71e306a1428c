/** Attributes the file changes between two directory scans to the runs whose commands were running during that time. */
import { createHash } from "node:crypto";
import type { TreeEntryChange } from "../archive/change.ts";
import type { RawPath } from "../git/raw-paths.ts";
import type { DirectoryScan } from "../tracker/tracker.ts";
import type { JournalStep, StepClaimant } from "./journal.ts";
import type { OpenStepWithLiveness } from "./open-steps.ts";
import { HEAD_REF } from "./refs.ts";

/** Everything that changed in a directory between two consecutive scans. */
export interface ChangesBetweenScans
	extends Pick<DirectoryScan, "changes" | "folders" | "carried" | "carriedGit" | "unrecorded"> {
	/** The changed paths whose files were moved there from a path that is not recorded. */
	arrived: RawPath[];
	/** The display names of the git refs (HEAD, branches, the stash) that moved between the scans. */
	moved: string[];
	/**
	 * Identifies the interval between two scans. The key stays the same if the scan is repeated after a crash, so that
	 * the repeated journal steps get the same IDs and replace the first ones.
	 */
	key: string;
	/** The ctime, in milliseconds, of the existing file at `path`. */
	changedAt(path: RawPath): number;
}

/** Turns the changes between two scans into journal steps, one for each group of commands that could have made them. */
export function attributeChangesToRuns(
	interval: ChangesBetweenScans,
	open: OpenStepWithLiveness[],
): Omit<JournalStep, "at" | "root">[] {
	const { folders, carried, carriedGit, unrecorded, moved, key, changedAt } = interval;
	const arrived = new Set(interval.arrived);
	const ofRuns = open.filter(({ isHost }) => !isHost);
	// A killed run cannot have made a change that is newer than its last heartbeat. A deletion has no timestamp, so it is
	// attributed to the run: if that is wrong, undo restores one file too many, which is the smaller harm.
	const couldHaveMade = ({ path, after }: TreeEntryChange): OpenStepWithLiveness[] =>
		open.filter(({ aliveUntil }) => aliveUntil === undefined || !after || changedAt(path) <= aliveUntil);
	const groups = Map.groupBy(interval.changes, (change) => idsOf(couldHaveMade(change)));
	const allIds = idsOf(open);
	if (!groups.has(allIds)) groups.set(allIds, []);

	return [...groups].flatMap(([ids, changes]) => {
		const isCandidate = ({ id }: OpenStepWithLiveness): boolean => ids.split(",").includes(id);
		const candidates = ofRuns.filter(isCandidate);
		// While a command of the host or the user runs too, no change can be shown to be a run's, so none is undone.
		const withHost = open.some((step) => step.isHost && isCandidate(step)) || undefined;
		const inDirectory = withHost ? [] : candidates.filter(({ watches }) => !watches);
		const kind = inDirectory.length > 0 ? "own" : candidates.length > 0 ? "watched" : "late";
		const claimants = { own: inDirectory, watched: candidates, late: ofRuns }[kind];
		// A run in a worktree shares the branches and the stash with the checkout, and may move them. For such a run, only
		// a move of the checkout's own HEAD is reported.
		const rest = {
			folders,
			carried,
			carriedGit,
			unrecorded,
			moved: moved.filter((name) => kind === "own" || name === HEAD_REF),
		};
		const step = ids === allIds ? { changes, ...rest } : { changes, folders: [] };
		if (Object.values(step).every((list) => list.length === 0)) return [];
		const id = createHash("sha256").update(`${key} ${ids} ${allIds}`).digest("hex").slice(0, 24);
		const about = {
			id,
			kind,
			withHost,
			claimants: distinctClaimantsOf(claimants.map(({ claimant }) => claimant)),
		} as const;
		return { ...about, ...step, arrived: changes.map(({ path }) => path).filter((path) => arrived.has(path)) };
	});
}

const idsOf = (steps: OpenStepWithLiveness[]): string => steps.map(({ id }) => id).join();

export const distinctClaimantsOf = (claimants: StepClaimant[]): StepClaimant[] => [
	...new Map(claimants.map((claimant) => [claimant.lineage.join(), claimant])).values(),
];
