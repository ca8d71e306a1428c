/** Moves the user's files from one tree to another, keeping what git does not record about them. */
import {
	chmodSync,
	lstatSync,
	mkdirSync,
	readFileSync,
	readlinkSync,
	rmSync,
	symlinkSync,
	writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { errorMessage } from "../../util/text.ts";
import { changedPaths, git, gitList } from "./git.ts";

interface Original {
	mode: number;
	content: Buffer;
	isLink: boolean;
}

/** @param index A private index that matches `from` and the files on disk. */
export async function writeTree(root: string, index: string, from: string, to: string): Promise<void> {
	const paths = await changedPaths(root, from, to);
	const originals = new Map(paths.map((path) => [path, readOriginal(join(root, path))]));
	// In a sparse checkout git would update only the index, for a file outside the cone.
	const options = { index, settings: ["core.sparseCheckout=false"] };
	await git(root, ["update-index", "--no-skip-worktree", "-z", "--stdin"], {
		...options,
		input: await changedPaths(root, from, to, "DMT"),
	});
	const endsBefore = await lineEnds(root, index, paths);
	try {
		// git checks every file against the snapshot before it writes any.
		await git(root, ["read-tree", "-m", "-u", from, to], options);
	} catch (error) {
		// Only a write that failed has left something to undo. After a refusal, the difference is the user's own new edit.
		if (!/not uptodate|would be overwritten/.test(errorMessage(error))) restore(root, originals);
		throw new Error(`Nothing was applied. ${errorMessage(error)}`, { cause: error });
	}

	const endsAfter = await lineEnds(root, index, paths);
	for (const [path, original] of originals) {
		const [file, before, after] = [join(root, path), endsBefore.get(path), endsAfter.get(path)];
		if (!original || original.isLink || !after || !lstatSync(file).isFile()) continue;
		// git has converted line ends that the agent left alone.
		if (before?.stored === after.stored && before.onDisk !== after.onDisk && /^(cr)?lf$/.test(before.onDisk)) {
			writeFileSync(
				file,
				readFileSync(file, "latin1").replace(/\r?\n/g, before.onDisk === "lf" ? "\n" : "\r\n"),
				"latin1",
			);
		}
		const executable = lstatSync(file).mode & 0o100;
		const readers = original.mode & 0o444;
		chmodSync(
			file,
			executable === (original.mode & 0o100) ? original.mode : (original.mode & 0o666) | (executable && readers >> 2),
		);
	}
}

async function lineEnds(
	root: string,
	index: string,
	paths: string[],
): Promise<Map<string, { stored: string; onDisk: string }>> {
	const ends = new Map<string, { stored: string; onDisk: string }>();
	// A few at a time, since they go on a command line.
	for (let start = 0; start < paths.length; start += 100) {
		const rows = await gitList(
			root,
			["--literal-pathspecs", "ls-files", "--eol", "-z", "--", ...paths.slice(start, start + 100)],
			{ index },
		);
		for (const row of rows) {
			const [, stored = "", onDisk = "", path = ""] = /^i\/(\S*) +w\/(\S*) [^\t]*\t(.*)$/s.exec(row) ?? [];
			ends.set(path, { stored, onDisk });
		}
	}
	return ends;
}

function readOriginal(file: string): Original | undefined {
	try {
		const stats = lstatSync(file);
		const isLink = stats.isSymbolicLink();
		return { mode: stats.mode & 0o7777, isLink, content: isLink ? readlinkSync(file, "buffer") : readFileSync(file) };
	} catch {
		// It is missing, or it is a directory, whose files are paths of their own.
		return undefined;
	}
}

function restore(root: string, originals: Map<string, Original | undefined>): void {
	// New files go first, as one may stand where a directory was.
	for (const [path, original] of [...originals].sort(([, a], [, b]) => Number(Boolean(a)) - Number(Boolean(b)))) {
		const file = join(root, path);
		const now = readOriginal(file);
		if (now && original?.content.equals(now.content)) {
			if (!now.isLink && now.mode !== original.mode) chmodSync(file, original.mode);
			continue;
		}
		if (now || original) rmSync(file, { force: true, recursive: true });
		if (!original) continue;
		mkdirSync(dirname(file), { recursive: true });
		if (original.isLink) symlinkSync(original.content, file);
		else writeFileSync(file, original.content, { mode: original.mode });
	}
}
