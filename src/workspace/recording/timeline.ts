/**
 * Records which run changed which files in one directory, for all the runs that work there. The directory is scanned
 * whenever a command begins or ends, so the same commands are running throughout the time between two scans, and the
 * changes found are attributed to them. Changes made while no command is running are the user's, and are not recorded.
 */
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, rmdirSync } from "node:fs";
import { join } from "node:path";
import type { RecordedDirectory } from "../../domain/changes.ts";
import { logDebugError, tryOrLog } from "../../util/debug.ts";
import { isInside } from "../../util/paths.ts";
import { ChangeArchive } from "../archive/archive.ts";
import { archiveFiles } from "../archive/archive-files.ts";
import { changesContentOrMode, type FolderChange, PERMISSION_BITS, type TreeEntry } from "../archive/change.ts";
import { ancestorFoldersOf, isAtOrUnderAnyPath, lstatRawPath, type RawPath, rawToText } from "../git/raw-paths.ts";
import { agentDirPathsUnder } from "../tracker/ignore-rules.ts";
import { type DirectoryScan, type DirectoryScanOptions, DirectoryTracker } from "../tracker/tracker.ts";
import type { ScanLimits } from "../tracker/walk.ts";
import { createCacheOrVenvPathFilter } from "../worktree/tool-folders.ts";
import { findPreexistingUnrecordedFiles } from "./arrivals.ts";
import { attributeChangesToRuns, distinctClaimantsOf } from "./attribution.ts";
import { ChangeJournal, isClaimantInSession, isUndoableStep } from "./journal.ts";
import { findOpenSteps, type OpenStep, type OpenStepWithLiveness, removeOpenStep, saveOpenStep } from "./open-steps.ts";
import { detectMovedRefs } from "./refs.ts";
import {
	addToUnarchivedFileInventory,
	findLostContent,
	findUnarchivedFileInventories,
	hasUnarchivedFileInventory,
	type Inventory,
	readAndDeleteFileInventory,
} from "./unarchived.ts";

export const DEFAULT_SCAN_LIMITS: ScanLimits = { files: 200_000, totalBytes: 2e9, fileBytes: 100e6 };

interface RecordOptions extends Pick<DirectoryScanOptions, "forcedPaths" | "keepsTracked"> {
	/** Paths whose changes must not be attributed to any running command, because an `undo` or `apply` wrote them. */
	unattributed?: RawPath[];
	/** Set if the recorded directory itself was deleted, and has been created again, empty, only for this scan. */
	removedRoot?: true;
}

/** Begins and ends the steps (commands and edits) of runs in one directory, and writes their changes to the journal. */
export class ChangeTimeline {
	readonly archive: ChangeArchive;
	readonly journal: ChangeJournal;
	readonly root: string;
	/** Whether the recorded directory is a run's worktree, as opposed to the user's own checkout. */
	readonly isWorktree: boolean;
	readonly #limits: ScanLimits;
	readonly #tracker: DirectoryTracker;

	constructor({ root, home }: RecordedDirectory, signal?: AbortSignal, limits: ScanLimits = DEFAULT_SCAN_LIMITS) {
		this.archive = ChangeArchive.forCheckout(home, signal);
		this.journal = new ChangeJournal(this.archive);
		this.root = root;
		this.isWorktree = root !== home;
		this.#limits = limits;
		this.#tracker = new DirectoryTracker(this.archive, root, "recording");
	}

	/**
	 * Scans the directory and opens a step for a command that is about to run. Resolves with the new folders that are not
	 * tracked because they exceed the scan limits.
	 *
	 * @param atRisk The paths that the command's text shows it to delete, move or overwrite, in or outside the directory.
	 */
	beginCommand(
		step: OpenStep,
		options: Pick<DirectoryScanOptions, "forcedPaths" | "keepsTracked"> = {},
		atRisk: RawPath[] = [],
	): Promise<RawPath[]> {
		return this.archive.withLock(async () => {
			const open = this.#openSteps();
			const scan = await this.#scanAndRecord(open, options);
			const abandoned = open.flatMap(({ edit, aliveUntil }) => (edit && aliveUntil ? edit.path : []));
			for (const path of new Set(abandoned)) await this.#recordEdits(path, open);
			saveOpenStep(step);
			if (!step.watches) this.#listUnarchived(step, scan.state, atRisk);
			return scan.state.excess;
		});
	}

	/** Opens a step for a command of the host or the user. The directory is scanned only if a run's command is open. */
	beginHostCommand(step: OpenStep): Promise<void> {
		return this.archive.withLock(async () => {
			await this.#recordIfCommandsOpen();
			saveOpenStep(step);
		});
	}

	/** Writes to the journal what has been lost of the files in a run's inventory, once the run has ended. */
	async recordLostContent(inventory: Inventory): Promise<void> {
		const { claimant, since = 0 } = inventory.step;
		const steps = this.journal
			.read(claimant.lineage.at(-1))
			.filter((step) => step.root === this.root && step.at >= since && isUndoableStep(step));
		const lost = findLostContent(inventory, steps);
		if (lost.length === 0) return;
		const step = { id: randomUUID(), at: Date.now(), root: this.root, claimants: [claimant], changes: [], folders: [] };
		await this.archive.withLock(() => this.journal.append({ ...step, kind: "own", lost }));
	}

	/**
	 * Opens a step for an edit of the file at `path`. The edit needs only that file to be read, so it is recorded in a
	 * directory of any size. Resolves with false, and opens no step, if the file is too large to archive.
	 */
	beginEdit(step: OpenStep, path: RawPath): Promise<boolean> {
		return this.archive.withLock(async () => {
			if (this.#isTooLarge(path)) return false;
			await this.#recordIfCommandsOpen();
			const before = await this.#recordEdits(path, this.#openSteps());
			const missingFolders = ancestorFoldersOf(path).filter((folder) => !lstatRawPath(this.root, folder));
			saveOpenStep({ ...step, edit: { path, before, missingFolders } });
			return true;
		});
	}

	/**
	 * Ends the open steps that `isEnding` selects, and writes their changes to the journal. Resolves with the new folders
	 * that are not tracked because they exceed the scan limits.
	 *
	 * @param aliveUntil When the last process of those steps exited, if the caller knows that more exactly than the last
	 * heartbeat of their host tells.
	 */
	end(isEnding: (step: OpenStep) => boolean, aliveUntil?: number): Promise<RawPath[]> {
		return this.archive.withLock(async () => {
			const open = this.#openSteps().map((step) => (isEnding(step) && aliveUntil ? { ...step, aliveUntil } : step));
			const ending = open.filter(isEnding);
			if (ending.length === 0) return [];
			const scan = await this.#recordIfCommandsOpen(open);
			for (const path of new Set(ending.flatMap(({ edit }) => edit?.path ?? []))) await this.#recordEdits(path, open);
			for (const { id } of ending) removeOpenStep(id);
			return scan?.state.excess ?? [];
		});
	}

	/**
	 * Calls `write`, which changes `paths` for an `undo` or `apply`, without attributing those changes to any command
	 * that is running in the directory. The caller must hold the archive's lock.
	 */
	async withoutAttribution<T>(paths: RawPath[], write: () => Promise<T>): Promise<T> {
		// A failed scan is only logged, because a directory that cannot be scanned must not prevent an undo.
		const record = (unattributed?: RawPath[]): Promise<unknown> =>
			this.#recordIfCommandsOpen(this.#openSteps(), unattributed).catch((error: unknown) =>
				logDebugError(`scanning ${this.root}`, error),
			);
		await record();
		try {
			return await write();
		} finally {
			await record(paths.flatMap((path) => [...ancestorFoldersOf(path), path]));
		}
	}

	/**
	 * Adds to the run's inventory those of `atRisk` that the archive does not hold and, before the run's first command,
	 * all such files in the directory.
	 */
	#listUnarchived(
		step: OpenStep,
		{ ignored, excess, skipped, gitDirectories }: DirectoryScan["state"],
		atRisk: RawPath[],
	): void {
		const unarchived = new Set([...skipped.map(([path]) => path), ...gitDirectories, ...ignored, ...excess]);
		const named = atRisk.filter((path) => path.startsWith("../") || isAtOrUnderAnyPath(path, unarchived));
		const agentDir = agentDirPathsUnder(this.root);
		// A cache or venv that ignores itself is listed as its contents, and so is not recognized by its name.
		const isToolFile = createCacheOrVenvPathFilter(this.root);
		const listed = hasUnarchivedFileInventory(step) ? [] : [...unarchived].filter((path) => !isToolFile(path));
		const starts = [...named, ...listed].filter((path) => !isAtOrUnderAnyPath(path, agentDir));
		if (starts.length > 0) tryOrLog("listing unarchived files", () => addToUnarchivedFileInventory(step, starts));
	}

	#openSteps(): OpenStepWithLiveness[] {
		return findOpenSteps().filter(({ place }) => place.root === this.root);
	}

	/**
	 * Scans the directory and journals the changes, but only if a run's command is running in it.
	 */
	async #recordIfCommandsOpen(
		open: OpenStepWithLiveness[] = this.#openSteps(),
		unattributed: RawPath[] = [],
	): Promise<DirectoryScan | undefined> {
		if (open.every(({ edit, isHost }) => edit || isHost)) return undefined;
		if (existsSync(this.root)) return this.#scanAndRecord(open, { unattributed });
		// A deleted worktree has nothing left to record. A deleted project is scanned as an empty folder, so that the
		// deletion of its files is recorded and can be undone.
		if (this.isWorktree) return undefined;
		mkdirSync(this.root, { recursive: true });
		try {
			return await this.#scanAndRecord(open, { unattributed, removedRoot: true });
		} finally {
			tryOrLog(`removing ${this.root} again`, () => rmdirSync(this.root));
		}
	}

	/** Scans the directory, and journals the changes since the previous scan as those of the commands in `open`. */
	async #scanAndRecord(
		open: OpenStepWithLiveness[],
		{ unattributed = [], removedRoot, ...options }: RecordOptions,
	): Promise<DirectoryScan> {
		const commands = open.filter(({ edit }) => !edit);
		const ofRuns = commands.filter(({ isHost }) => !isHost);
		const rules = ofRuns.length > 0 ? "frozen" : "current";
		const scan = await this.#tracker.scan({ ...options, rules, limits: this.#limits });
		const moved = await detectMovedRefs(scan.state.repository, join(this.#tracker.folder, "refs.json"));

		const edits = open.flatMap(({ edit }) => (edit ? [edit.path, ...edit.missingFolders] : []));
		const excluded = new Set([...unattributed, ...edits]);
		// A change that no open command was able to make, because of its sandbox, is the user's.
		const isWritable = (path: RawPath): boolean =>
			ofRuns.some(({ within }) => within?.some((top) => isInside(join(this.root, rawToText(path)), top)) ?? true);
		const isOfCommands = (path: RawPath): boolean => !excluded.has(path) && isWritable(path);
		const since = Math.max(...ofRuns.map((step) => step.since ?? 0));
		const interval = {
			arrived: await findPreexistingUnrecordedFiles(this.#tracker, this.root, scan.changes, since),
			changes: scan.changes.filter(({ path }) => isOfCommands(path)),
			folders: scan.folders.filter(({ path }) => isOfCommands(path)),
			carried: scan.carried.filter(({ to }) => isOfCommands(to)),
			carriedGit: scan.carriedGit.filter(({ to }) => isOfCommands(to)),
			unrecorded: scan.unrecorded.filter(isWritable),
			moved,
			key: scan.since,
			changedAt: (path: RawPath): number => this.#changedAt(path),
		};
		for (const step of ofRuns.length > 0 ? attributeChangesToRuns(interval, commands) : [])
			this.journal.append({ ...step, at: Date.now(), root: this.root, removedRoot });
		scan.commit();
		// Close the steps of commands whose host process has died, so that no later change is attributed to them.
		for (const { id, aliveUntil } of commands) if (aliveUntil) removeOpenStep(id);
		return scan;
	}

	/**
	 * Writes to the journal what the open edit steps of the file at `path` have changed so far. Resolves with the file's
	 * current tree entry.
	 */
	async #recordEdits(path: RawPath, open: OpenStepWithLiveness[]): Promise<TreeEntry | undefined> {
		const editSteps = open.filter(({ edit }) => edit?.path === path);
		const isTooLarge = this.#isTooLarge(path);
		const after = isTooLarge ? undefined : (await archiveFiles(this.archive, this.root, [path])).files.get(path);
		const { before, missingFolders = [] } = editSteps[0]?.edit ?? { before: after };
		const isLate = editSteps.every(({ aliveUntil }) => aliveUntil && this.#changedAt(path) > aliveUntil);
		const createdFolder = (folder: RawPath): FolderChange[] => {
			const stats = lstatRawPath(this.root, folder);
			return stats?.isDirectory() ? [{ path: folder, after: stats.mode & PERMISSION_BITS }] : [];
		};
		const hasChanged = editSteps.length > 0 && (isTooLarge || changesContentOrMode({ path, before, after }));
		if (hasChanged) {
			this.journal.append({
				id: randomUUID(),
				at: Date.now(),
				root: this.root,
				kind: isLate ? "late" : "own",
				isEdit: true,
				claimants: distinctClaimantsOf(editSteps.map(({ claimant }) => claimant)),
				folders: missingFolders.flatMap(createdFolder),
				...(isTooLarge ? { changes: [], unrecorded: [path] } : { changes: [{ path, before, after }] }),
			});
		}
		for (const { aliveUntil, ...editStep } of editSteps) {
			if (aliveUntil || isTooLarge) removeOpenStep(editStep.id);
			else if (hasChanged) saveOpenStep({ ...editStep, edit: { path, before: after, missingFolders: [] } });
		}
		return after;
	}

	#changedAt(path: RawPath): number {
		return tryOrLog("looking at a file", () => lstatRawPath(this.root, path))?.ctimeMs ?? 0;
	}

	#isTooLarge(path: RawPath): boolean {
		return (lstatRawPath(this.root, path)?.size ?? 0) > this.#limits.fileBytes;
	}
}

/**
 * Ends the recording steps that a session's run, or a run nested in it, left open. The run's processes must have
 * exited. A step whose changes cannot be recorded is removed anyway, because an open step would be credited with every
 * change that the user makes later. Then records the unarchived content that those runs have destroyed.
 */
export async function endOpenSteps(sessionId: string, aliveUntil?: number): Promise<void> {
	const isOwn = ({ claimant }: OpenStep): boolean => isClaimantInSession(claimant, sessionId);
	const steps = findOpenSteps().filter(isOwn);
	try {
		for (const place of new Map(steps.map(({ place }) => [place.root, place])).values())
			await new ChangeTimeline(place).end(isOwn, aliveUntil);
	} finally {
		for (const { id } of steps) removeOpenStep(id);
		for (const inventory of findUnarchivedFileInventories((lineage) => lineage.includes(sessionId)).map(
			readAndDeleteFileInventory,
		))
			if (inventory) await new ChangeTimeline(inventory.step.place).recordLostContent(inventory);
	}
}
