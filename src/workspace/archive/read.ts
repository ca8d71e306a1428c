/** Puts single files into the archive, whatever git's rules say about them. */
import { readlinkSync, type Stats } from "node:fs";
import { foldersAbove, onDisk, type RawPath, signatureOf, statAt } from "../git/raw-paths.ts";
import type { Archive } from "./archive.ts";
import { type Entry, holdsBytes, modeOf } from "./change.ts";

export interface Reading {
	/** Has no entry for a path with no file or link. */
	files: Map<RawPath, Entry>;
	/** The paths at which something has changed since they were read. */
	changedSince(): RawPath[];
}

/** What lies behind a link to a folder is at another path, and may be outside the project. */
export function statInside(root: string, path: RawPath): Stats | undefined {
	return foldersAbove(path).every((folder) => statAt(root, folder)?.isDirectory()) ? statAt(root, path) : undefined;
}

export async function readFiles(archive: Archive, root: string, paths: Iterable<RawPath>): Promise<Reading> {
	const found = [...new Set(paths)].map((path) => ({ path, stats: statInside(root, path) }));
	const regular = found.filter(({ stats }) => stats?.isFile()).map(({ path }) => path);
	const git = archive.gitIn(root);
	const input = regular.map((path) => `${quoted(path)}\n`).join("");
	const hashed = input === "" ? [] : await git.lines(["hash-object", "-w", "--no-filters", "--stdin-paths"], { input });
	const oids = new Map(regular.map((path, index) => [path, hashed[index]]));

	const files = new Map<RawPath, Entry>();
	for (const { path, stats } of found) {
		if (!holdsBytes(stats)) continue;
		const oid =
			oids.get(path) ??
			(await git.text(["hash-object", "-w", "--stdin"], { input: readlinkSync(onDisk(root, path), "latin1") }));
		files.set(path, { mode: modeOf(stats), oid });
	}
	const signature = (stats: Stats | undefined): string => (holdsBytes(stats) ? signatureOf(stats) : "");
	return {
		files,
		changedSince: () =>
			found.filter(({ path, stats }) => signature(stats) !== signature(statInside(root, path))).map(({ path }) => path),
	};
}

/** `--stdin-paths` has no `-z`, but reads names that are quoted as in C. */
function quoted(path: RawPath): string {
	return `"${path.replace(/[^\w./-]/g, (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`)}"`;
}
