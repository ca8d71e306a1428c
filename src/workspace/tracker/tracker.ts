/** Follows one directory from scan to scan, with a git index of its own. Call it under the archive's lock. */
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { debug } from "../../util/debug.ts";
import { replaceFile } from "../../util/files.ts";
import { type Archive, keyOf } from "../archive/archive.ts";
import type { Change, FolderChange, Move } from "../archive/change.ts";
import { readFiles } from "../archive/read.ts";
import type { RawPath } from "../git/raw-paths.ts";
import { findRepositoryAt, type Repository, stampOf } from "../git/repository.ts";
import { fileChanges, folderChanges, modesNow, sortOut } from "./differences.ts";
import { IgnoreRules } from "./ignore-rules.ts";
import { IndexFile } from "./index-file.ts";
import { blankMemory, type Memory, readMemory, UNJUDGED } from "./memory.ts";
import { survey } from "./survey.ts";
import { type Limits, OverLimit } from "./walk.ts";

export const TRACKERS = "trackers";
/** A file can vanish or change while git reads it. */
const TRIES = 3;

export interface ScanOptions {
	/**
	 * Only a `frozen` scan says what has changed, and it keeps ignored what was ignored. `current` follows a change of the
	 * rules, and `strict` does not trust that it would notice one.
	 */
	rules: "frozen" | "current" | "strict";
	/** A file that has become ignored goes on counting. */
	keepsKnown?: boolean;
	limits?: Limits;
	/** Files that count even if they are ignored. */
	forced?: RawPath[];
	/** Paths that never count. */
	isLeftOut?(path: RawPath): boolean;
	/** Paths to treat as if a rule matched them. */
	isAlsoIgnored?(path: RawPath): boolean;
}

export interface Scan {
	/** How the directory is now. */
	memory: Memory;
	/** Names the last scan. */
	since: string;
	changes: Change[];
	folders: FolderChange[];
	/** Ignored paths that were moved. */
	carried: Move[];
	/** Files that changed and could not be kept. */
	unrecorded: RawPath[];
	/** Makes this the last scan. Until then, the next one reports the same changes again. */
	commit(): void;
}

export type Snapshot = Memory & { tree: string };

export class Tracker {
	/** Holds its files, and goes when it is forgotten. */
	readonly folder: string;
	readonly #archive: Archive;
	readonly #root: string;
	readonly #index: IndexFile;
	readonly #memory: string;

	/** @param purpose Tells apart the trackers of one directory. */
	constructor(archive: Archive, root: string, purpose: "recording" | "source" | "work") {
		this.folder = join(archive.directory, TRACKERS, `${keyOf(root)}-${purpose}`);
		this.#archive = archive;
		this.#root = root;
		this.#index = new IndexFile(archive, root, join(this.folder, "index"));
		this.#memory = join(this.folder, "memory.json");
	}

	/** Takes `tree` for what the last scan found. */
	async startFrom(tree: string): Promise<void> {
		mkdirSync(this.folder, { recursive: true });
		await this.#index.reset(tree, false);
		replaceFile(this.#memory, JSON.stringify(blankMemory(this.#root)));
	}

	/** Fills the empty directory with `tree`. This alone needs no lock, since nobody else knows the directory yet. */
	async populate(tree: string): Promise<void> {
		this.forget();
		mkdirSync(this.folder, { recursive: true });
		await this.#index.reset(tree, true);
	}

	forget(): void {
		rmSync(this.folder, { recursive: true, force: true });
	}

	/** Scans, and resolves with all the files as a tree. One that cannot be read is in it as it last was. */
	async snapshot(options: ScanOptions): Promise<Snapshot> {
		const { memory, commit } = await this.scan(options);
		commit();
		return { ...memory, tree: await this.#index.tree() };
	}

	async scan(options: ScanOptions): Promise<Scan> {
		for (let tries = 1; ; tries++) {
			try {
				const scan = await this.#scanOnce(options, tries > 1);
				if (options.rules !== "current" || scan.memory.stamps.rules !== UNJUDGED) return scan;
				// It has only now found that a `.gitignore` has changed.
				scan.commit();
				return await this.#scanOnce(options, false);
			} catch (error) {
				if (tries === TRIES || error instanceof OverLimit || this.#archive.signal?.aborted) throw error;
				debug(`scanning ${this.#root}`, error);
				// The cache may be damaged. It can go where nobody asks what has changed since it was made.
				if (tries === TRIES - 1 && options.rules !== "frozen" && !options.keepsKnown) this.forget();
			}
		}
	}

	async #scanOnce(options: ScanOptions, isRetry: boolean): Promise<Scan> {
		const { rules, limits, keepsKnown, forced = [], isLeftOut = () => false, isAlsoIgnored } = options;
		const isFrozen = rules === "frozen";
		const remembered = readMemory(this.#memory);
		if (!remembered && isFrozen) throw new Error("the snapshot from before it is gone");
		if (!remembered) this.forget();
		mkdirSync(this.folder, { recursive: true });
		const last = remembered ?? blankMemory(this.#root);
		const isKnown = !isRetry && last.repository && existsSync(last.repository.head);
		const repository = isKnown ? last.repository : await findRepositoryAt(this.#root, this.#archive.signal);
		const stamps = isFrozen ? last.stamps : stampsOf(repository);
		const hasNewRules = rules === "strict" || stamps.rules !== last.stamps.rules;
		const mayKnowIgnored = hasNewRules || last.mayKnowIgnored;
		const forgets = mayKnowIgnored && !isFrozen && !keepsKnown;
		const lookedAt = Date.now();
		const found = await survey(last, {
			index: this.#index,
			rules: new IgnoreRules(this.#archive, this.#root, repository, isAlsoIgnored),
			rejudges: forgets || hasNewRules || stamps.tracked !== last.stamps.tracked,
			forgets,
			forced: isFrozen ? [] : forced,
			limits,
			isLeftOut,
		});

		const { kept, skipped, unrecorded } = sortOut(last, found.files, limits);
		const { chmodded, ...modes } = modesNow(last, kept, found.gone, lookedAt);
		const [reading, draft] = await bothOrNeither(
			readFiles(this.#archive, this.#root, isFrozen ? [...kept.keys(), ...chmodded] : []),
			this.#index.draft(kept, found.gone),
		);
		// git may have read a later state of these than was kept. The next scan must find them changed.
		await draft.setBack(reading.changedSince().map((path) => [path, reading.files.get(path)]));

		const hasRuleChange = remembered && [...kept.keys(), ...found.gone].some((path) => /(^|\/)\.gitignore$/.test(path));
		const memory: Memory = {
			...last,
			...modes,
			id: randomUUID(),
			repository,
			stamps: hasRuleChange || found.carried.length > 0 ? { ...stamps, rules: UNJUDGED } : stamps,
			mayKnowIgnored: mayKnowIgnored && !forgets,
			skipped,
			folders: found.folders,
			ignored: found.ignored,
			identities: found.identities,
			excess: found.excess,
			gitDirectories: found.gitDirectories,
		};
		return {
			memory,
			since: last.id,
			changes: isFrozen ? fileChanges(last, found, { kept: [...kept.keys()], chmodded, now: reading.files }) : [],
			folders: folderChanges(last, memory),
			carried: found.carried,
			unrecorded: [...unrecorded, ...comeOrGone(last.gitDirectories, found.gitDirectories)],
			commit: () => {
				draft.commit();
				replaceFile(this.#memory, JSON.stringify(memory));
			},
		};
	}
}

function comeOrGone(before: RawPath[], after: RawPath[]): RawPath[] {
	return [...before.filter((path) => !after.includes(path)), ...after.filter((path) => !before.includes(path))];
}

function stampsOf(repository: Repository | undefined): Memory["stamps"] {
	return { rules: stampOf(repository?.ruleFiles ?? []), tracked: stampOf(repository ? [repository.index] : []) };
}

/** Like `Promise.all`, but a failure waits for the other, whose git would else outlast the lock. */
async function bothOrNeither<One, Other>(one: Promise<One>, other: Promise<Other>): Promise<[One, Other]> {
	await Promise.allSettled([one, other]);
	return [await one, await other];
}
