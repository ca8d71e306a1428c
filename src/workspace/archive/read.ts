/** Puts single files into the archive, whatever git's rules say about them. */
import { readlinkSync, type Stats, writeFileSync } from "node:fs";
import { join } from "node:path";
import { foldersAbove, onDisk, type RawPath, rawOf, signatureOf, statAt } from "../git/raw-paths.ts";
import type { Archive } from "./archive.ts";
import { type Entry, holdsBytes, isLink, modeOf } from "./change.ts";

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
	const kept = found.flatMap(({ path, stats }) => (holdsBytes(stats) ? { path, mode: modeOf(stats) } : []));
	const hash = (names: RawPath[]): Promise<string[]> => {
		const input = names.map((name) => `${quoted(name)}\n`).join("");
		return archive.gitIn(root).lines(["hash-object", "-w", "--no-filters", "--stdin-paths"], { input });
	};
	// git would follow a link, so it is given a file with the link's text.
	const withLinks = (folder: string): Promise<string[]> =>
		hash(
			kept.map(({ path, mode }, index) => {
				if (!isLink(mode)) return path;
				writeFileSync(join(folder, String(index)), readlinkSync(onDisk(root, path), "buffer"));
				return rawOf(join(folder, String(index)));
			}),
		);
	const hasLinks = kept.some(({ mode }) => isLink(mode));
	const oids =
		kept.length === 0 ? [] : await (hasLinks ? archive.withScratch(withLinks) : hash(kept.map(({ path }) => path)));
	const files = new Map(kept.map(({ path, mode }, index) => [path, { mode, oid: oids[index] ?? "" }]));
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
