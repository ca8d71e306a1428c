/** Follows one directory from scan to scan, with a git index of its own. Call it under the archive's lock. */
import { randomUUID } from "node:crypto";
import { accessSync, constants, existsSync, mkdirSync, rmSync, type Stats } from "node:fs";
import { join } from "node:path";
import { attempt, debug } from "../../util/debug.ts";
import { replaceFile } from "../../util/files.ts";
import { type Archive, keyOf } from "../archive/archive.ts";
import { type Change, type Entry, type FolderChange, modeOf } from "../archive/change.ts";
import { readFiles } from "../archive/read.ts";
import type { Git } from "../git/git.ts";
import { onDisk, type RawPath, signatureOf, statAt } from "../git/raw-paths.ts";
import { findRepositoryAt, IgnoreRules, type Repository, stampOf } from "./ignore-rules.ts";
import { blankMemory, commonestPermissions, type Memory, readMemory, usualMode } from "./memory.ts";
import { type Survey, survey } from "./survey.ts";
import { type Limits, OverLimit } from "./walk.ts";

export const TRACKERS = "trackers";
/** A file can vanish or change while git reads it. */
const TRIES = 3;
/** Reading more than this takes long enough to be worth the extra process that ends git with pi. */
const TETHERED_ABOVE = { files: 500, bytes: 10_000_000 };

export interface ScanOptions {
	/**
	 * `frozen` keeps ignored what was ignored. `current` follows a change of the rules, and `strict` does not trust that it
	 * would notice one. `growing` is `strict`, except that a file which counted once counts for good.
	 */
	rules: "frozen" | "current" | "strict" | "growing";
	limits?: Limits;
	/** Files that count even if they are ignored. */
	forced?: RawPath[];
	/** Paths that never count. */
	isLeftOut?(path: RawPath): boolean;
}

export interface Scan {
	/** How the directory is now. */
	memory: Memory;
	/** Names the last scan. */
	since: string;
	/** What has changed since then. */
	changes: Change[];
	folders: FolderChange[];
	/** Files that changed and could not be kept. */
	unrecorded: RawPath[];
	/** Makes this the last scan. Until then, the next one reports the same changes again. */
	commit(): void;
}

export class Tracker {
	readonly #archive: Archive;
	readonly #root: string;
	readonly #git: Git;
	/** Holds its files, and goes when it is forgotten. */
	readonly folder: string;
	readonly #index: string;
	readonly #memory: string;
	#repository: Repository | undefined;

	/** @param purpose Tells apart the trackers of one directory. */
	constructor(archive: Archive, root: string, purpose: "recording" | "source" | "work") {
		this.#archive = archive;
		this.#root = root;
		this.#git = archive.gitIn(root);
		this.folder = join(archive.directory, TRACKERS, `${keyOf(root)}-${purpose}`);
		this.#index = join(this.folder, "index");
		this.#memory = join(this.folder, "memory.json");
	}

	async repository(): Promise<Repository | undefined> {
		if (!this.#repository || !existsSync(this.#repository.head))
			this.#repository = await findRepositoryAt(this.#root, this.#archive.signal);
		return this.#repository;
	}

	/** Takes `tree` for what the last scan found. */
	async startFrom(tree: string): Promise<void> {
		this.#clearLock();
		await this.#git.raw(["read-tree", "--reset", tree], { index: this.#index });
		replaceFile(this.#memory, JSON.stringify({ ...blankMemory(this.#root), tree }));
	}

	/** Fills the empty directory with `tree`. This alone needs no lock, since nobody else knows the directory yet. */
	async populate(tree: string): Promise<void> {
		this.forget();
		this.#clearLock();
		await this.#git.raw(["read-tree", "--reset", "-u", tree], { index: this.#index, isTethered: true });
	}

	forget(): void {
		rmSync(this.folder, { recursive: true, force: true });
	}

	async scan(options: ScanOptions): Promise<Scan> {
		for (let tries = 1; ; tries++) {
			try {
				return await this.#scanOnce(options);
			} catch (error) {
				if (tries === TRIES || error instanceof OverLimit || this.#archive.signal?.aborted) throw error;
				debug(`scanning ${this.#root}`, error);
				// The cache may be damaged. It can go where nobody asks what has changed since it was made.
				if (tries === TRIES - 1 && ["current", "strict"].includes(options.rules)) this.forget();
			}
		}
	}

	async #scanOnce({ rules, limits, forced = [], isLeftOut = () => false }: ScanOptions): Promise<Scan> {
		const remembered = existsSync(this.#index) ? readMemory(this.#memory) : undefined;
		if (!remembered && rules === "frozen") throw new Error("the snapshot from before it is gone");
		if (!remembered) this.forget();
		this.#clearLock();
		const last = remembered ?? blankMemory(this.#root);
		const repository = await this.repository();
		const stamps =
			rules === "frozen"
				? last.stamps
				: { rules: stampOf(repository?.ruleFiles ?? []), tracked: stampOf(repository ? [repository.index] : []) };
		const hasNewRules = rules === "strict" || rules === "growing" || stamps.rules !== last.stamps.rules;
		const lookedAt = Date.now();
		const found = await survey(last, {
			git: this.#git,
			index: this.#index,
			rules: new IgnoreRules(this.#archive, this.#root, repository),
			rejudges: hasNewRules || stamps.tracked !== last.stamps.tracked,
			forgets: hasNewRules && rules !== "growing",
			forced: rules === "frozen" ? [] : forced,
			limits,
			isLeftOut,
		});

		const { kept, skipped } = this.#sortOut(last, found, limits);
		const tree = await this.#updateIndex(last, kept, found.gone);
		const usual = last.usual || commonestPermissions(kept.values());
		const { changes, modes } = await this.#changesSince({ ...last, usual }, tree, kept);
		const wasSkipped = new Map(last.skipped);
		const hasRuleChange = remembered && changes.some(({ path }) => /(^|\/)\.gitignore$/.test(path));
		const memory: Memory = {
			...last,
			...{ tree, usual, modes, skipped: [...skipped] },
			...{ folders: found.folders, ignored: found.ignored, excess: found.excess },
			id: randomUUID(),
			index: stampOf([this.#index]),
			stamps: hasRuleChange ? { ...stamps, rules: "?" } : stamps,
			recent: [...new Set([...kept.keys(), ...last.recent])].filter(
				(path) => lookedAt - ((kept.get(path) ?? this.#stat(path))?.ctimeMs ?? 0) < 1100,
			),
		};
		return {
			memory,
			since: last.id,
			// What a skipped file held before is not known, so it must not read as new.
			changes: changes.filter(({ path }) => !wasSkipped.has(path)),
			folders: folderChanges(last, memory),
			unrecorded: [...new Set([...wasSkipped.keys(), ...skipped.keys()])].filter(
				(path) => wasSkipped.get(path) !== skipped.get(path),
			),
			commit: () => replaceFile(this.#memory, JSON.stringify(memory)),
		};
	}

	#stat(path: RawPath): Stats | undefined {
		return attempt("looking at a file", () => statAt(this.#root, path));
	}

	/** Only a git that was killed can have left one, since the archive's lock is held. */
	#clearLock(): void {
		mkdirSync(this.folder, { recursive: true });
		rmSync(`${this.#index}.lock`, { force: true });
	}

	#sortOut(
		last: Memory,
		{ files }: Survey,
		limits: Limits | undefined,
	): { kept: Map<RawPath, Stats>; skipped: Map<RawPath, string> } {
		const kept = new Map<RawPath, Stats>();
		const skipped = new Map<RawPath, string>();
		const again = last.skipped.map(([path]) => [path, this.#stat(path)] as const);
		for (const [path, stats] of [...again, ...files]) {
			if (!stats || stats.isDirectory()) continue;
			const isTooLarge = limits !== undefined && stats.size > limits.fileBytes;
			if (isTooLarge || (stats.isFile() && !isReadable(onDisk(this.#root, path))))
				skipped.set(path, signatureOf(stats));
			else kept.set(path, stats);
		}
		return { kept, skipped };
	}

	/** Resolves with the tree of the index. */
	async #updateIndex(last: Memory, kept: Map<RawPath, Stats>, gone: RawPath[]): Promise<string> {
		const index = this.#index;
		if (gone.length > 0)
			await this.#git.raw(["update-index", "--force-remove", "-z", "--stdin"], { index, input: gone });
		if (kept.size > 0) {
			const bytes = [...kept.values()].reduce((sum, { size }) => sum + size, 0);
			const isTethered = kept.size > TETHERED_ABOVE.files || bytes > TETHERED_ABOVE.bytes;
			// In git's own order, each entry is added at the end of the index and moves no other.
			const input = [...kept.keys()].sort();
			await this.#git.raw(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], {
				index,
				input,
				isTethered,
			});
		}
		const isAsItWas = last.index !== "" && stampOf([index]) === last.index;
		return isAsItWas ? last.tree : this.#git.text(["write-tree"], { index });
	}

	/** git's comparison of the two trees, with the permissions that git does not keep. */
	async #changesSince(
		{ tree: lastTree, usual, modes: lastModes, recent }: Memory,
		tree: string,
		kept: Map<RawPath, Stats>,
	): Promise<{ changes: Change[]; modes: Memory["modes"] }> {
		const [before, after] = [new Map(lastModes), new Map(lastModes)];
		const looked = [...recent.map((path) => [path, this.#stat(path)] as const), ...kept];
		for (const [path, stats] of looked) {
			if (stats?.isFile() && stats.mode !== usualMode(usual, stats.mode)) after.set(path, modeOf(stats));
			else after.delete(path);
		}
		const withMode = (modes: Map<RawPath, number>, path: RawPath, entry?: Entry): Entry | undefined =>
			entry && { oid: entry.oid, mode: modes.get(path) ?? usualMode(usual, entry.mode) };

		const inGit = await this.#archive.compare(lastTree, tree);
		const known = new Set(inGit.map(({ path }) => path));
		const chmodded = looked
			.map(([path]) => path)
			.filter((path) => !known.has(path) && before.get(path) !== after.get(path));
		const { files } = await readFiles(this.#archive, this.#root, chmodded);
		const changes = [...inGit, ...[...files].map(([path, entry]) => ({ path, before: entry, after: entry }))].map(
			(change) => ({
				path: change.path,
				before: withMode(before, change.path, change.before),
				after: withMode(after, change.path, change.after),
			}),
		);
		for (const change of changes) if (!change.after) after.delete(change.path);
		return { changes, modes: [...after] };
	}
}

function isReadable(file: Buffer): boolean {
	try {
		accessSync(file, constants.R_OK);
		return true;
	} catch {
		return !existsSync(file);
	}
}

function folderChanges(last: Memory, now: Memory): FolderChange[] {
	const [before, after] = [last, now].map(({ folders }) => new Map(folders.map(([path, mode]) => [path, mode])));
	return [...new Set([...last.folders, ...now.folders].map(([path]) => path))]
		.map((path) => ({ path, before: before?.get(path), after: after?.get(path) }))
		.filter((change) => change.path !== "" && change.before !== change.after);
}
