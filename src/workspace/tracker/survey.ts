/** The first half of a scan: finds the paths that may have changed, and reads no file. */
import { createHash } from "node:crypto";
import { readdirSync, type Stats } from "node:fs";
import { attempt } from "../../util/debug.ts";
import { type Entry, holdsBytes, type Move, PERMISSIONS } from "../archive/change.ts";
import { statInside } from "../archive/read.ts";
import { isAtOrUnder, onDisk, parentOf, type RawPath, signatureOf, statAt } from "../git/raw-paths.ts";
import type { IgnoreRules } from "./ignore-rules.ts";
import { IgnoredMoves, identitiesOf } from "./ignored-moves.ts";
import type { IndexFile } from "./index-file.ts";
import type { Memory } from "./memory.ts";
import { type Limits, OverLimit, type Walked, walk } from "./walk.ts";

/** Starts the signature of a folder that is known by its names, and not by its time. */
const BY_NAMES = "names ";

type Folder = Memory["folders"][number];

export interface SurveyOptions {
	index: IndexFile;
	rules: IgnoreRules;
	limits: Limits | undefined;
	isLeftOut(path: RawPath): boolean;
	/** What was ignored is judged again. Otherwise it stays so, and a change of rules cannot make it look new. */
	rejudges: boolean;
	/** What has become ignored is dropped. */
	forgets: boolean;
	/** Files that count even if they are ignored. */
	forced: RawPath[];
}

export interface Survey extends Pick<Memory, "folders" | "ignored" | "excess" | "gitDirectories" | "identities"> {
	files: Map<RawPath, Stats>;
	/** Paths of the index that no longer have a file that counts. */
	gone: RawPath[];
	/** The ignored paths that have been moved. They stay ignored, or undo would delete them as new. */
	carried: Move[];
	/** The entries of the index for the paths in `files` and `gone`. */
	indexed: Map<RawPath, Entry | undefined>;
}

export async function survey(memory: Memory, options: SurveyOptions): Promise<Survey> {
	const { root } = memory;
	const { index, rules, forgets, forced } = options;
	const [noticed, { folders, others }] = await Promise.all([index.stale(), lookAtFolders(memory, options)]);
	// git says nothing of the files of a folder that has become a link which it cannot follow.
	const isLinkNow = (path: RawPath): boolean => !folders.has(path) && statInside(root, path)?.isSymbolicLink() === true;
	const stale = [...noticed, ...(await index.under(new Set(memory.folders.map(([path]) => path).filter(isLinkNow))))];

	const files = new Map<RawPath, Stats>();
	const gone = new Set<RawPath>();
	const starts = others && [...others];
	for (const { path, after } of stale) {
		const stats = after ? statAt(root, path) : statInside(root, path);
		if (holdsBytes(stats)) files.set(path, stats);
		else gone.add(path);
		// git does not list a folder as new while the index has a file of its name.
		if (stats?.isDirectory()) starts?.push(path);
	}
	const moves = new IgnoredMoves(memory, starts !== undefined && !options.rejudges);
	const { ignored, excess, ...walked } = starts
		? await walkWithinLimits(memory, starts, moves, options)
		: { files: [], folders: [], gitDirectories: [], ignored: memory.ignored, excess: memory.excess };
	for (const [path, stats] of walked.files) files.set(path, stats);
	for (const [path, stats] of walked.folders) {
		if (!folders.has(path)) folders.set(path, [path, stats.mode & PERMISSIONS, ""]);
	}

	if (forgets && memory.folders.length > 0) {
		const indexed = (await index.paths()).filter((path) => !gone.has(path));
		for (const path of await rules.ignoredAmong([...indexed, ...folders.keys()].filter(Boolean))) {
			if (forced.includes(path)) continue;
			if (!folders.delete(path)) gone.add(path);
			files.delete(path);
			ignored.push(path);
		}
	}
	const hidden = new Set(ignored);
	for (const path of forced) {
		const stats = isAtOrUnder(path, hidden) ? statInside(root, path) : undefined;
		if (holdsBytes(stats)) files.set(path, stats);
	}
	return {
		files,
		gone: [...gone],
		indexed: new Map(stale.map(({ path, before }) => [path, before])),
		folders: [...folders.values()],
		ignored: ignored.filter((path) => !files.has(path)),
		identities: starts ? identitiesOf(root, ignored) : memory.identities,
		carried: moves.found,
		excess,
		gitDirectories: [...new Set([".git", ...memory.gitDirectories, ...walked.gitDirectories])].filter((path) =>
			statInside(root, path),
		),
	};
}

/** A new file changes its folder. While no folder has changed, git need not list them all, and `others` is absent. */
async function lookAtFolders(
	{ root, folders: known }: Memory,
	{ index, rejudges }: SurveyOptions,
): Promise<{ folders: Map<RawPath, Folder>; others?: RawPath[] }> {
	const lookedAt = Date.now();
	const folders = new Map<RawPath, Folder>();
	let hasChanged = rejudges;
	// A folder comes after the one that it is in.
	for (const [path, , signature] of known.length > 0 ? known : [["", 0, ""] as const]) {
		const isReachable = path === "" || folders.has(parentOf(path));
		const stats = isReachable ? attempt("looking at a folder", () => statAt(root, path)) : undefined;
		if (!stats?.isDirectory()) {
			hasChanged = true;
			continue;
		}
		// Another change may yet get the same time as one that has just been made.
		const isSettled = lookedAt - stats.ctimeMs > (stats.ctimeMs % 1000 === 0 ? 2000 : 20);
		const byNames = isSettled && !signature.startsWith(BY_NAMES) ? undefined : signatureByNames(root, path);
		folders.set(path, [path, stats.mode & PERMISSIONS, isSettled ? signatureOf(stats) : (byNames ?? "")]);
		hasChanged ||= signature !== signatureOf(stats) && signature !== byNames;
	}
	return { folders, others: hasChanged ? await index.others() : undefined };
}

function signatureByNames(root: string, folder: RawPath): string | undefined {
	return attempt("listing a folder", () => {
		const entries = readdirSync(onDisk(root, folder), { encoding: "latin1", withFileTypes: true });
		const names = entries.map((entry) => `${entry.name}/${entry.isDirectory()}/${entry.isFile()}`);
		return BY_NAMES + createHash("sha1").update(names.join("/")).digest("base64");
	});
}

/** A project that grows past a limit is still tracked, without the new folders. */
async function walkWithinLimits(
	memory: Memory,
	starts: RawPath[],
	moves: IgnoredMoves,
	{ rules, limits, isLeftOut, rejudges, forgets }: SurveyOptions,
): Promise<Walked & { excess: RawPath[] }> {
	const { root } = memory;
	const ignored = new Set(rejudges ? [] : memory.ignored);
	const counted = new Set(rejudges ? [] : memory.folders.map(([path]) => path));
	const ignoredAmong = async (paths: RawPath[]): Promise<Set<RawPath>> => {
		for (const path of paths) if (moves.hasArrivedAt(path)) ignored.add(path);
		const known = paths.filter((path) => isAtOrUnder(path, ignored));
		const unknown = paths.filter((path) => !counted.has(path) && !isAtOrUnder(path, ignored));
		return new Set([...known, ...(await rules.ignoredAmong(unknown))]);
	};
	const walkWithout = async (excess: RawPath[]): Promise<Walked & { excess: RawPath[] }> => {
		const passedOver = new Set(excess);
		const rest = starts.filter((path) => !passedOver.has(path));
		return { ...(await walk(rest, { root, limits, isLeftOut, ignoredAmong })), excess };
	};
	try {
		return await walkWithout(forgets ? [] : memory.excess.filter((path) => statAt(root, path)));
	} catch (error) {
		if (!(error instanceof OverLimit) || memory.folders.length === 0) throw error;
		const folders = starts.filter((path) => statAt(root, path)?.isDirectory());
		const hidden = await ignoredAmong(folders);
		return walkWithout(folders.filter((path) => !hidden.has(path)));
	}
}
