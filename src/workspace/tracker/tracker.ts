/**
 * Detects the file changes in one directory from scan to scan, using a private git index. The caller must hold the
 * archive's lock.
 */
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { logDebugError } from "../../util/debug.ts";
import { writeFileAtomically } from "../../util/files.ts";
import { awaitBoth } from "../../util/waiting.ts";
import { type ChangeArchive, hashDirectoryPath } from "../archive/archive.ts";
import { archiveFiles } from "../archive/archive-files.ts";
import type { FolderChange, PathMove, TreeEntryChange } from "../archive/change.ts";
import { packIfLarge } from "../archive/packing.ts";
import type { RawPath } from "../git/raw-paths.ts";
import { findRepositoryAt, type RepositoryPaths, statSignatureOfFiles } from "../git/repository.ts";
import { findChangeCandidates } from "./candidates.ts";
import {
	computeFileModes,
	fileChangesSinceScan,
	folderChangesBetween,
	partitionArchivableFiles,
} from "./differences.ts";
import { GitIgnoreRules } from "./ignore-rules.ts";
import { TrackerGitIndex } from "./index-file.ts";
import { type DirectoryTrackerState, emptyTrackerState, readTrackerState, STALE_IGNORE_STAMP } from "./state.ts";
import { ScanLimitError, type ScanLimits } from "./walk.ts";

/** The name of the folder, inside an archive, that holds the git index and state file of each tracker. */
export const TRACKERS_FOLDER = "trackers";
/**
 * How many times a directory scan is attempted. A scan can fail because a file vanishes or changes while git reads it.
 */
const MAX_SCAN_ATTEMPTS = 3;

export interface DirectoryScanOptions {
	/**
	 * How the scan treats ignore rules. `frozen` keeps ignored whatever was ignored before, and is the only mode that
	 * reports file changes. `current` checks ignored paths again if a rule file has changed. `strict` always checks them
	 * again, in case a change of the rules went unnoticed.
	 */
	rules: "frozen" | "current" | "strict";
	/** Whether a file that is already tracked stays tracked after an ignore rule has come to match it. */
	keepsTracked?: boolean;
	limits?: ScanLimits;
	/** Files to track even if the ignore rules match them. */
	forcedPaths?: RawPath[];
	/** Whether a path is excluded from the scan altogether: neither tracked nor listed as ignored. */
	isExcluded?(path: RawPath): boolean;
	/** Whether to treat a path as git-ignored although no ignore rule matches it. */
	isAlsoIgnored?(path: RawPath): boolean;
}

export interface DirectoryScan {
	/** The tracker's state as of this scan: the directory's folders, permissions and ignored paths. */
	state: DirectoryTrackerState;
	/** The ID of the previous scan, which the changes are relative to. */
	since: string;
	changes: TreeEntryChange[];
	folders: FolderChange[];
	/** Git-ignored files and folders that were moved since the previous scan. */
	carried: PathMove[];
	/** The `.git` of each nested repository that was moved since the previous scan. */
	carriedGit: PathMove[];
	/**
	 * Paths that changed but could not be archived: oversized or unreadable files, and a `.git` that appeared or
	 * vanished.
	 */
	unrecorded: RawPath[];
	/**
	 * Saves this scan as the baseline for the next. Until `commit` is called, the next scan reports the same changes
	 * again.
	 */
	commit(): void;
}

/** A directory at one moment: the ID of a git tree with its files, plus the folders and permissions that git omits. */
export type DirectorySnapshot = DirectoryTrackerState & { tree: string };

export class DirectoryTracker {
	/** The folder that holds the tracker's git index and state file. `forget` deletes the folder. */
	readonly folder: string;
	readonly #archive: ChangeArchive;
	readonly #root: string;
	readonly #index: TrackerGitIndex;
	readonly #stateFile: string;

	/**
	 * @param purpose Keeps apart the trackers of one directory: `recording` follows the steps of runs, `source` snapshots
	 * a checkout to copy into a worktree, and `work` reads a worktree's files.
	 */
	constructor(archive: ChangeArchive, root: string, purpose: "recording" | "source" | "work") {
		this.folder = join(archive.directory, TRACKERS_FOLDER, `${hashDirectoryPath(root)}-${purpose}`);
		this.#archive = archive;
		this.#root = root;
		this.#index = new TrackerGitIndex(archive, root, join(this.folder, "index"));
		this.#stateFile = join(this.folder, "memory.json");
	}

	/**
	 * Resets the tracker as if its previous scan had found exactly the files of the git tree `tree`.
	 *
	 * @param hasSameRepository Whether the directory's `.git` is known to be as it was at that scan.
	 */
	async startFrom(tree: string, hasSameRepository = false): Promise<void> {
		const saved = hasSameRepository ? readTrackerState(this.#stateFile) : undefined;
		if (saved?.id === tree) return;
		mkdirSync(this.folder, { recursive: true });
		await this.#index.reset(tree, false);
		this.#saveUnscannedState(tree, saved?.repository);
	}

	/**
	 * Checks the git tree `tree` out into the tracker's empty directory. This is the only method that does not need the
	 * archive's lock, because no other run knows the directory yet.
	 *
	 * @param repository The directory's git repository, if known, so that the first scan need not ask git for it.
	 */
	async populate(tree: string, repository?: RepositoryPaths): Promise<void> {
		this.forget();
		mkdirSync(this.folder, { recursive: true });
		await this.#index.reset(tree, true);
		this.#saveUnscannedState(tree, repository);
	}

	#saveUnscannedState(tree: string, repository: RepositoryPaths | undefined): void {
		writeFileAtomically(this.#stateFile, JSON.stringify({ ...emptyTrackerState(this.#root), id: tree, repository }));
	}

	/** The inode numbers that the tracked files at `paths` had at the last committed scan. */
	indexedInodes(paths: RawPath[]): Promise<Map<RawPath, number>> {
		return this.#index.inodesOf(paths);
	}

	forget(): void {
		rmSync(this.folder, { recursive: true, force: true });
	}

	/**
	 * Scans the directory, and resolves with all its files as a git tree. A file that cannot be read appears in the tree
	 * with its last known contents.
	 */
	async snapshot(options: DirectoryScanOptions): Promise<DirectorySnapshot> {
		const { state, commit } = await this.scan(options);
		commit();
		return { ...state, tree: await this.#index.writeTree() };
	}

	async scan(options: DirectoryScanOptions): Promise<DirectoryScan> {
		for (let tries = 1; ; tries++) {
			try {
				const scan = await this.#scanOnce(options, tries > 1);
				if (options.rules !== "current" || scan.state.stamps.rules !== STALE_IGNORE_STAMP) return scan;
				// The scan itself discovered a changed `.gitignore` or a moved ignored path, so scan again and recheck what is
				// ignored.
				scan.commit();
				return await this.#scanOnce(options, false);
			} catch (error) {
				if (tries === MAX_SCAN_ATTEMPTS || error instanceof ScanLimitError || this.#archive.signal?.aborted)
					throw error;
				logDebugError(`scanning ${this.#root}`, error);
				// The tracker's index or state file may be damaged, so delete both before the last attempt, unless the caller
				// depends on what the previous scan found.
				if (tries === MAX_SCAN_ATTEMPTS - 1 && options.rules !== "frozen" && !options.keepsTracked) this.forget();
			}
		}
	}

	async #scanOnce(options: DirectoryScanOptions, isRetry: boolean): Promise<DirectoryScan> {
		const { rules, limits, keepsTracked, forcedPaths = [], isExcluded = () => false, isAlsoIgnored } = options;
		const isFrozen = rules === "frozen";
		const saved = readTrackerState(this.#stateFile);
		if (!saved && isFrozen) throw new Error("the snapshot from before it is gone");
		if (!saved) this.forget();
		mkdirSync(this.folder, { recursive: true });
		const last = saved ?? emptyTrackerState(this.#root);
		const isKnown = !isRetry && last.repository && existsSync(last.repository.head);
		const repository = isKnown ? last.repository : await findRepositoryAt(this.#root, this.#archive.signal);
		const stamps = isFrozen ? last.stamps : stampsOf(repository);
		const hasNewRules = rules === "strict" || stamps.rules !== last.stamps.rules;
		const mayKnowIgnored = hasNewRules || last.mayKnowIgnored;
		const dropsIgnored = mayKnowIgnored && !isFrozen && !keepsTracked;
		const scannedAt = Date.now();
		const found = await findChangeCandidates(last, {
			index: this.#index,
			rules: new GitIgnoreRules(this.#archive, this.#root, repository, isAlsoIgnored),
			rechecksIgnored: dropsIgnored || hasNewRules || stamps.tracked !== last.stamps.tracked,
			dropsIgnored,
			forcedPaths: isFrozen ? [] : forcedPaths,
			limits,
			isExcluded,
		});

		const { kept, skipped, unrecorded } = partitionArchivableFiles(last, found.files, limits);
		const { chmodded, ...modes } = computeFileModes(last, kept, found.gone, scannedAt);
		const [archived, draft] = await awaitBoth(
			archiveFiles(this.#archive, this.#root, isFrozen ? [...kept.keys(), ...chmodded] : []),
			this.#index.createDraft(kept, found.gone),
		);
		packIfLarge(
			this.#archive,
			[...kept.values()].map(({ size }) => size),
		);
		// A file that changed during the scan may have newer contents in the git index than the scan reports. Reset its
		// index entry to the reported contents, so that the next scan sees the rest of the change.
		await draft.resetEntries(archived.changedSince().map((path) => [path, archived.files.get(path)]));

		const hasRuleChange = saved && [...kept.keys(), ...found.gone].some((path) => /(^|\/)\.gitignore$/.test(path));
		const state: DirectoryTrackerState = {
			...last,
			...modes,
			id: randomUUID(),
			repository,
			stamps: hasRuleChange || found.carried.length > 0 ? { ...stamps, rules: STALE_IGNORE_STAMP } : stamps,
			mayKnowIgnored: mayKnowIgnored && !dropsIgnored,
			skipped,
			folders: found.folders,
			ignored: found.ignored,
			identities: found.identities,
			excess: found.excess,
			gitDirectories: found.gitDirectories,
		};
		const movedGit = new Set(found.carriedGit.flatMap(({ from, to }) => [from, to]));
		return {
			state,
			since: last.id,
			changes: isFrozen
				? fileChangesSinceScan(last, found, { kept: [...kept.keys()], chmodded, now: archived.files })
				: [],
			folders: folderChangesBetween(last, state),
			carried: found.carried,
			carriedGit: found.carriedGit,
			unrecorded: [
				...unrecorded,
				...addedOrRemoved(last.gitDirectories, found.gitDirectories).filter((path) => !movedGit.has(path)),
			],
			commit: () => {
				draft.commit();
				writeFileAtomically(this.#stateFile, JSON.stringify(state));
			},
		};
	}
}

function addedOrRemoved(before: RawPath[], after: RawPath[]): RawPath[] {
	return [...before.filter((path) => !after.includes(path)), ...after.filter((path) => !before.includes(path))];
}

function stampsOf(repository: RepositoryPaths | undefined): DirectoryTrackerState["stamps"] {
	return {
		rules: statSignatureOfFiles(repository?.ruleFiles ?? []),
		tracked: statSignatureOfFiles(repository ? [repository.index] : []),
	};
}
