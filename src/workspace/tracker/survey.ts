/** The first half of a scan: finds the paths that may have changed, and reads no file. */
import { existsSync, readdirSync, type Stats } from "node:fs";
import { attempt } from "../../util/debug.ts";
import { holdsBytes, PERMISSIONS } from "../archive/change.ts";
import { statInside } from "../archive/read.ts";
import type { Git } from "../git/git.ts";
import { isAtOrUnder, parentOf, type RawPath, signatureOf, statAt } from "../git/raw-paths.ts";
import type { IgnoreRules } from "./ignore-rules.ts";
import { folderSignature, type Memory } from "./memory.ts";
import { type Limits, OverLimit, type Walked, walk } from "./walk.ts";

export interface SurveyOptions {
	git: Git;
	index: string;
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

export interface Survey extends Pick<Memory, "folders" | "ignored" | "excess"> {
	files: Map<RawPath, Stats>;
	/** Paths of the index that no longer have a file that counts. */
	gone: RawPath[];
}

export async function survey(memory: Memory, options: SurveyOptions): Promise<Survey> {
	const { root } = memory;
	const { git, index, rules, forgets, forced } = options;
	const lookedAt = Date.now();
	const folderEntry = ([path, stats]: [RawPath, Stats]): Memory["folders"][number] => [
		path,
		stats.mode & PERMISSIONS,
		folderSignature(stats, lookedAt),
	];
	const hasIndex = existsSync(index);
	const [dirty, { folders, others }] = await Promise.all([
		hasIndex ? git.list(["diff-files", "--name-status", "-z"], { index }) : [],
		lookAtFolders(memory, options, hasIndex),
	]);

	const files = new Map<RawPath, Stats>();
	const gone = new Set<RawPath>();
	const starts = others && [...others];
	for (let row = 0; row < dirty.length; row += 2) {
		const path = dirty[row + 1] ?? "";
		const stats = dirty[row] === "D" ? statInside(root, path) : statAt(root, path);
		if (holdsBytes(stats)) files.set(path, stats);
		else gone.add(path);
		// git does not list a folder as new while the index has a file of its name.
		if (stats?.isDirectory()) starts?.push(path);
	}
	const { ignored, excess, ...walked } = starts
		? await walkWithinLimits(memory, starts, options)
		: { files: [], folders: [], ignored: memory.ignored, excess: memory.excess };
	for (const [path, stats] of walked.files) files.set(path, stats);
	for (const [path, stats] of walked.folders) folders.set(path, stats);

	if (forgets && hasIndex) {
		const indexed = (await git.list(["ls-files", "-z"], { index })).filter((path) => !gone.has(path));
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
		folders: [...folders].map(folderEntry),
		ignored: ignored.filter((path) => !files.has(path)),
		excess,
	};
}

/** A new file changes its folder. While no folder has changed, git need not list them all, and `others` is absent. */
async function lookAtFolders(
	{ root, folders: known }: Memory,
	{ git, index, rejudges }: SurveyOptions,
	hasIndex: boolean,
): Promise<{ folders: Map<RawPath, Stats>; others?: RawPath[] }> {
	const folders = new Map<RawPath, Stats>();
	let hasChanged = rejudges || known.length === 0;
	// A folder comes after the one that it is in.
	for (const [path, , signature] of known.length > 0 ? known : [["", 0, ""] as const]) {
		const isReachable = path === "" || folders.has(parentOf(path));
		const stats = isReachable ? attempt("looking at a folder", () => statAt(root, path)) : undefined;
		if (stats?.isDirectory()) folders.set(path, stats);
		hasChanged ||= signature === "" || signature !== signatureOf(stats);
	}
	if (!hasChanged) return { folders };
	if (!hasIndex) return { folders, others: readdirSync(root, "latin1") };
	const others = await git.list(["ls-files", "--others", "--directory", "-z"], { index });
	return { folders, others: others.map((path) => path.replace(/\/$/, "")) };
}

/** A project that grows past a limit is still tracked, without the new folders. */
async function walkWithinLimits(
	memory: Memory,
	starts: RawPath[],
	{ rules, limits, isLeftOut, rejudges, forgets }: SurveyOptions,
): Promise<Walked & { excess: RawPath[] }> {
	const { root } = memory;
	const ignored = new Set(rejudges ? [] : memory.ignored);
	const counted = new Set(rejudges ? [] : memory.folders.map(([path]) => path));
	const ignoredAmong = async (paths: RawPath[]): Promise<Set<RawPath>> => {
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
