/** Copies ignored files into a worktree, so that nothing which the agent does to them reaches the user's. */
import { constants, lstatSync, mkdirSync, readlinkSync, realpathSync, symlinkSync } from "node:fs";
import { copyFile, readdir } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, relative, resolve } from "node:path";
import pLimit from "p-limit";
import { secretPaths } from "../../domain/protected-paths.ts";
import { attempt } from "../../util/debug.ts";
import { isInside } from "../../util/paths.ts";
import { bytesOf, type RawPath, rawOf } from "../git/raw-paths.ts";

/** All paths in it are absolute and raw. */
export interface CopyPlan {
	folders: string[];
	files: { from: string; to: string }[];
	links: { target: string; at: string }[];
	bytes: number;
}

export interface CopyOptions {
	root: string;
	worktree: string;
	/** Whether a link that leads out of the checkout becomes a copy of what it leads to. */
	followsLinksOut: boolean;
	maxBytes: number;
	signal: AbortSignal;
}

const real = (path: string): string | undefined =>
	attempt("following a link", () => realpathSync.native(bytesOf(path), "latin1"));

/** Resolves with undefined as soon as it is too much. */
export async function planCopy(paths: RawPath[], options: CopyOptions): Promise<CopyPlan | undefined> {
	const { followsLinksOut, maxBytes, signal } = options;
	const [root, worktree] = [rawOf(options.root), rawOf(options.worktree)];
	const plan: CopyPlan = { folders: [], files: [], links: [], bytes: 0 };

	// A confined agent could otherwise get at keys by linking to them, and delegating to a worktree.
	const secrets = secretPaths().map(rawOf);
	const touchesSecret = (path: string): boolean =>
		secrets.some((secret) => isInside(secret, path) || isInside(path, secret));

	/** @param followed The folders outside the checkout that are being copied, innermost last. */
	const visit = async (from: string, to: string, followed: string[]): Promise<void> => {
		const stats = lstatSync(bytesOf(from), { throwIfNoEntry: false });
		if (stats?.isSymbolicLink()) return visitLink(from, to, followed);
		if (stats?.isFile()) {
			plan.files.push({ from, to });
			plan.bytes += stats.size;
		}
		if (!stats?.isDirectory() || plan.bytes > maxBytes) return;
		signal.throwIfAborted();
		plan.folders.push(to);
		for (const name of await readdir(bytesOf(from), "latin1")) {
			if (name !== ".git") await visit(join(from, name), join(to, name), followed);
		}
	};

	const visitLink = async (from: string, at: string, followed: string[]): Promise<void> => {
		const written = readlinkSync(bytesOf(from), "latin1");
		const meant = resolve(dirname(from), written);
		const target = join(real(dirname(meant)) ?? dirname(meant), basename(meant));
		const outside = real(target);
		if (isInside(target, root)) {
			// A workspace package is then the worktree's own.
			plan.links.push({ target: relative(dirname(at), join(worktree, relative(root, target))) || ".", at });
		} else if (!isAbsolute(written) && isInside(target, followed.at(-1) ?? root)) {
			plan.links.push({ target: written, at });
		} else if (!followsLinksOut || !outside || isInside(root, outside) || touchesSecret(outside)) {
			plan.links.push({ target: meant, at });
		} else if (!followed.includes(outside)) {
			await visit(outside, at, [...followed, outside]);
		}
	};

	for (const path of paths) {
		plan.folders.push(dirname(join(worktree, path)));
		await visit(join(root, path), join(worktree, path), []);
	}
	return plan.bytes > maxBytes ? undefined : plan;
}

/** Resolves with the number of files that could not be copied. */
export async function carryOutCopy({ folders, files, links }: CopyPlan, signal: AbortSignal): Promise<number> {
	for (const folder of new Set(folders)) mkdirSync(bytesOf(folder), { recursive: true });
	for (const { target, at } of links) attempt("copying a link", () => symlinkSync(bytesOf(target), bytesOf(at)));
	const flags = constants.COPYFILE_FICLONE | constants.COPYFILE_EXCL;
	const failures = await pLimit(16).map(files, ({ from, to }) =>
		signal.aborted
			? false
			: copyFile(bytesOf(from), bytesOf(to), flags).then(
					() => false,
					() => true,
				),
	);
	signal.throwIfAborted();
	return failures.filter(Boolean).length;
}
