/** Finds the files that a tracker does not have yet. git would not enter a nested repository, nor stop at a limit. */
import { readdirSync, type Stats } from "node:fs";
import { attempt } from "../../util/debug.ts";
import { holdsBytes } from "../archive/change.ts";
import { childOf, onDisk, type RawPath, statAt } from "../git/raw-paths.ts";

export interface Limits {
	files: number;
	totalBytes: number;
	/** A larger file is passed over, and counts toward no other limit. */
	fileBytes: number;
}

export class OverLimit extends Error {}

export interface Walked {
	files: Map<RawPath, Stats>;
	folders: Map<RawPath, Stats>;
	/** With the folders that could not be listed. */
	ignored: RawPath[];
	gitDirectories: RawPath[];
}

export interface WalkOptions {
	root: string;
	limits: Limits | undefined;
	isLeftOut(path: RawPath): boolean;
	ignoredAmong(paths: RawPath[]): Promise<Set<RawPath>>;
}

/** Goes a level at a time, so that git is asked about the rules once a level. Throws `OverLimit` as soon as it is. */
export async function walk(starts: RawPath[], { root, limits, isLeftOut, ignoredAmong }: WalkOptions): Promise<Walked> {
	const walked: Walked = { files: new Map(), folders: new Map(), ignored: [], gitDirectories: [] };
	let [count, bytes] = [0, 0];
	const admit = (names: RawPath[]): RawPath[] => {
		count += names.length;
		if (limits && count > limits.files) throw new OverLimit(`over ${limits.files.toLocaleString("en")} files`);
		// git keeps nothing of this name, in any case.
		const isGits = (path: RawPath): boolean => /(^|\/)\.git$/i.test(path);
		walked.gitDirectories.push(...names.filter(isGits));
		return names.filter((path) => !isGits(path) && !isLeftOut(path));
	};

	for (let level = admit(starts); level.length > 0; ) {
		const ignored = await ignoredAmong(level);
		const next: RawPath[][] = [];
		for (const path of level) {
			if (ignored.has(path)) {
				walked.ignored.push(path);
				continue;
			}
			const stats = attempt("looking at a file", () => statAt(root, path));
			if (stats?.isDirectory()) {
				walked.folders.set(path, stats);
				const names = attempt("listing a folder", () => readdirSync(onDisk(root, path), "latin1"));
				if (names) next.push(admit(names.map((name) => childOf(path, name))));
				else walked.ignored.push(path);
			} else if (holdsBytes(stats)) {
				walked.files.set(path, stats);
				if (limits && stats.size <= limits.fileBytes) bytes += stats.size;
				if (limits && bytes > limits.totalBytes) throw new OverLimit(`over ${limits.totalBytes / 1e9} GB of files`);
			}
		}
		level = next.flat();
	}
	return walked;
}
