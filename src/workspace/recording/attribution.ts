/** Decides whose the changes between two scans are: those of the runs whose commands were open all that time. */
import { createHash } from "node:crypto";
import type { Change } from "../archive/change.ts";
import type { RawPath } from "../git/raw-paths.ts";
import type { Scan } from "../tracker/tracker.ts";
import type { Claimant, Step } from "./journal.ts";
import type { FoundStep } from "./open-steps.ts";
import { HEAD } from "./refs.ts";

export interface Interval extends Pick<Scan, "changes" | "folders" | "carried" | "unrecorded"> {
	moved: string[];
	/** The same if this interval is scanned again after a crash, and for no other. */
	key: string;
	/** When a file that exists was last changed. */
	changedAt(path: RawPath): number;
}

export function attribute(interval: Interval, open: FoundStep[]): Omit<Step, "at" | "root">[] {
	const { folders, carried, unrecorded, moved, key, changedAt } = interval;
	// A deletion has no time of its own. It counts as the run's, since a file too many is the smaller harm.
	const couldHaveMade = ({ path, after }: Change): FoundStep[] =>
		open.filter(({ aliveUntil }) => aliveUntil === undefined || !after || changedAt(path) <= aliveUntil);
	const groups = Map.groupBy(interval.changes, (change) => idsOf(couldHaveMade(change)));
	const everyone = idsOf(open);
	if (!groups.has(everyone)) groups.set(everyone, []);

	return [...groups].flatMap(([ids, changes]) => {
		const suspects = open.filter(({ id }) => ids.split(",").includes(id));
		const present = suspects.filter(({ watches }) => !watches);
		const kind = present.length > 0 ? "own" : suspects.length > 0 ? "watched" : "late";
		const claimants = { own: present, watched: suspects, late: open }[kind];
		// A run in a worktree may move branches and the stash, which it shares, but not the checkout's HEAD.
		const rest = { folders, carried, unrecorded, moved: moved.filter((name) => kind === "own" || name === HEAD) };
		const step = ids === everyone ? { changes, ...rest } : { changes, folders: [] };
		if (Object.values(step).every((list) => list.length === 0)) return [];
		const id = createHash("sha256").update(`${key} ${ids} ${everyone}`).digest("hex").slice(0, 24);
		return { id, kind, claimants: distinct(claimants.map(({ claimant }) => claimant)), ...step };
	});
}

const idsOf = (steps: FoundStep[]): string => steps.map(({ id }) => id).join();

export const distinct = (claimants: Claimant[]): Claimant[] => [
	...new Map(claimants.map((claimant) => [claimant.lineage.join(), claimant])).values(),
];
