/**
 * The history of one directory, shared by all runs in it. It is scanned whenever a command begins or ends, so between
 * two scans the same commands are open, and what changed is theirs. With none open, it is the user's, and is not kept.
 */
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, rmdirSync } from "node:fs";
import { join } from "node:path";
import type { Place } from "../../domain/changes.ts";
import { attempt, debug } from "../../util/debug.ts";
import { Archive } from "../archive/archive.ts";
import { type Entry, type FolderChange, isRealChange, PERMISSIONS } from "../archive/change.ts";
import { readFiles } from "../archive/read.ts";
import { foldersAbove, type RawPath, statAt } from "../git/raw-paths.ts";
import { type Scan, type ScanOptions, Tracker } from "../tracker/tracker.ts";
import type { Limits } from "../tracker/walk.ts";
import { attribute, distinct } from "./attribution.ts";
import { isOfSession, Journal } from "./journal.ts";
import { type FoundStep, findOpenSteps, type OpenStep, removeOpenStep, saveOpenStep } from "./open-steps.ts";
import { movedRefs } from "./refs.ts";

export const LIMITS: Limits = { files: 200_000, totalBytes: 2e9, fileBytes: 100e6 };

interface CatchUpOptions extends Pick<ScanOptions, "forced" | "keepsKnown"> {
	/** Paths whose changes are no command's. */
	excused?: RawPath[];
	removedRoot?: true;
}

export class Timeline {
	readonly archive: Archive;
	readonly journal: Journal;
	readonly root: string;
	/** Whether `root` is the worktree of a run. */
	readonly isWorktree: boolean;
	readonly #limits: Limits;
	readonly #tracker: Tracker;

	constructor({ root, home }: Place, signal?: AbortSignal, limits: Limits = LIMITS) {
		this.archive = Archive.of(home, signal);
		this.journal = new Journal(this.archive);
		this.root = root;
		this.isWorktree = root !== home;
		this.#limits = limits;
		this.#tracker = new Tracker(this.archive, root, "recording");
	}

	/** Resolves with the folders that are not followed because of a limit. */
	beginCommand(step: OpenStep, options: Pick<ScanOptions, "forced" | "keepsKnown"> = {}): Promise<RawPath[]> {
		return this.archive.locked(async () => {
			const open = this.#open();
			const scan = await this.#catchUp(open, options);
			const abandoned = open.flatMap(({ edit, aliveUntil }) => (edit && aliveUntil ? edit.path : []));
			for (const path of new Set(abandoned)) await this.#recordEdits(path, open);
			saveOpenStep(step);
			return scan.memory.excess;
		});
	}

	/** Only this file is read, so an edit is recorded in a directory of any size. Resolves with false if it is too large. */
	beginEdit(step: OpenStep, path: RawPath): Promise<boolean> {
		return this.archive.locked(async () => {
			if (this.#isTooLarge(path)) return false;
			await this.#catchUpCommands();
			const before = await this.#recordEdits(path, this.#open());
			const missingFolders = foldersAbove(path).filter((folder) => !statAt(this.root, folder));
			saveOpenStep({ ...step, edit: { path, before, missingFolders } });
			return true;
		});
	}

	/**
	 * Ends the open steps that `isEnding` picks. Resolves as `beginCommand` does.
	 *
	 * @param aliveUntil When the last of their processes ended, if that is known better than from their host's heartbeat.
	 */
	end(isEnding: (step: OpenStep) => boolean, aliveUntil?: number): Promise<RawPath[]> {
		return this.archive.locked(async () => {
			const open = this.#open().map((step) => (isEnding(step) && aliveUntil ? { ...step, aliveUntil } : step));
			const ending = open.filter(isEnding);
			if (ending.length === 0) return [];
			const scan = await this.#catchUpCommands(open);
			for (const path of new Set(ending.flatMap(({ edit }) => edit?.path ?? []))) await this.#recordEdits(path, open);
			for (const { id } of ending) removeOpenStep(id);
			return scan?.memory.excess ?? [];
		});
	}

	/** For changes of our own to these paths, which no open command is to be blamed for. Call it under the lock. */
	async apart<T>(paths: RawPath[], write: () => Promise<T>): Promise<T> {
		// A directory that cannot be scanned now must not stand in the way of an undo.
		const catchUp = (excused?: RawPath[]): Promise<unknown> =>
			this.#catchUpCommands(this.#open(), excused).catch((error: unknown) => debug(`scanning ${this.root}`, error));
		await catchUp();
		try {
			return await write();
		} finally {
			await catchUp(paths.flatMap((path) => [...foldersAbove(path), path]));
		}
	}

	#open(): FoundStep[] {
		return findOpenSteps().filter(({ place }) => place.root === this.root);
	}

	async #catchUpCommands(open: FoundStep[] = this.#open(), excused: RawPath[] = []): Promise<Scan | undefined> {
		if (open.every(({ edit }) => edit)) return undefined;
		if (existsSync(this.root)) return this.#catchUp(open, { excused });
		// A worktree that is gone has been dealt with. A project that is gone is scanned as an empty one.
		if (this.isWorktree) return undefined;
		mkdirSync(this.root, { recursive: true });
		try {
			return await this.#catchUp(open, { excused, removedRoot: true });
		} finally {
			attempt(`removing ${this.root} again`, () => rmdirSync(this.root));
		}
	}

	async #catchUp(open: FoundStep[], { excused = [], removedRoot, ...options }: CatchUpOptions): Promise<Scan> {
		const commands = open.filter(({ edit }) => !edit);
		const rules = commands.length > 0 ? "frozen" : "current";
		const scan = await this.#tracker.scan({ ...options, rules, limits: this.#limits });
		const moved = await movedRefs(scan.memory.repository, join(this.#tracker.folder, "refs.json"));

		const edits = open.flatMap(({ edit }) => (edit ? [edit.path, ...edit.missingFolders] : []));
		const spokenFor = new Set([...excused, ...edits]);
		const interval = {
			changes: scan.changes.filter(({ path }) => !spokenFor.has(path)),
			folders: scan.folders.filter(({ path }) => !spokenFor.has(path)),
			carried: scan.carried.filter(({ to }) => !spokenFor.has(to)),
			unrecorded: scan.unrecorded,
			moved,
			key: scan.since,
			changedAt: (path: RawPath): number => this.#changedAt(path),
		};
		for (const step of commands.length > 0 ? attribute(interval, commands) : [])
			this.journal.append({ ...step, at: Date.now(), root: this.root, removedRoot });
		scan.commit();
		// The command of a host that is gone can be blamed for nothing more.
		for (const { id, aliveUntil } of commands) if (aliveUntil) removeOpenStep(id);
		return scan;
	}

	/** Journals what the open edits of a file have done so far, and resolves with the file as it is now. */
	async #recordEdits(path: RawPath, open: FoundStep[]): Promise<Entry | undefined> {
		const editors = open.filter(({ edit }) => edit?.path === path);
		const isTooLarge = this.#isTooLarge(path);
		const after = isTooLarge ? undefined : (await readFiles(this.archive, this.root, [path])).files.get(path);
		const { before, missingFolders = [] } = editors[0]?.edit ?? { before: after };
		const isLate = editors.every(({ aliveUntil }) => aliveUntil && this.#changedAt(path) > aliveUntil);
		const made = (folder: RawPath): FolderChange[] => {
			const stats = statAt(this.root, folder);
			return stats?.isDirectory() ? [{ path: folder, after: stats.mode & PERMISSIONS }] : [];
		};
		const hasChanged = editors.length > 0 && (isTooLarge || isRealChange({ path, before, after }));
		if (hasChanged) {
			this.journal.append({
				id: randomUUID(),
				at: Date.now(),
				root: this.root,
				kind: isLate ? "late" : "own",
				claimants: distinct(editors.map(({ claimant }) => claimant)),
				folders: missingFolders.flatMap(made),
				...(isTooLarge ? { changes: [], unrecorded: [path] } : { changes: [{ path, before, after }] }),
			});
		}
		for (const { aliveUntil, ...editor } of editors) {
			if (aliveUntil || isTooLarge) removeOpenStep(editor.id);
			else if (hasChanged) saveOpenStep({ ...editor, edit: { path, before: after, missingFolders: [] } });
		}
		return after;
	}

	#changedAt(path: RawPath): number {
		return attempt("looking at a file", () => statAt(this.root, path))?.ctimeMs ?? 0;
	}

	#isTooLarge(path: RawPath): boolean {
		return (statAt(this.root, path)?.size ?? 0) > this.#limits.fileBytes;
	}
}

/**
 * Ends the steps that a run, or one under it, left open. Its processes must be gone. A step that cannot be recorded is
 * given up, since it would otherwise claim all that the user does from now on.
 */
export async function endOpenSteps(sessionId: string, aliveUntil?: number): Promise<void> {
	const isOwn = ({ claimant }: OpenStep): boolean => isOfSession(claimant, sessionId);
	const steps = findOpenSteps().filter(isOwn);
	try {
		for (const place of new Map(steps.map(({ place }) => [place.root, place])).values())
			await new Timeline(place).end(isOwn, aliveUntil);
	} finally {
		for (const { id } of steps) removeOpenStep(id);
	}
}
