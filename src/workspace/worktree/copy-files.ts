/**
 * Copies git-ignored files from the user's checkout into a worktree. They are copied and not linked, so that the
 * agent's changes to them cannot reach the user's files.
 */
import { constants, lstatSync, mkdirSync, readlinkSync, realpathSync, symlinkSync } from "node:fs";
import { copyFile, readdir } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, relative, resolve } from "node:path";
import pLimit from "p-limit";
import { credentialPaths } from "../../domain/protected-paths.ts";
import { tryOrLog } from "../../util/debug.ts";
import { isInside } from "../../util/paths.ts";
import { type RawPath, rawToBytes, textToRaw } from "../git/raw-paths.ts";

/**
 * The folders, files and symlinks to create in a worktree. Paths are raw strings (one character per byte), and all but
 * a symlink's `target` are absolute.
 */
export interface FileCopyPlan {
	folders: string[];
	files: { from: string; to: string }[];
	links: { target: string; at: string }[];
	bytes: number;
}

export interface FileCopyOptions {
	root: string;
	worktree: string;
	/** Whether a symlink that points outside the checkout is replaced by a copy of its target. */
	followsLinksOut: boolean;
	maxBytes: number;
	signal: AbortSignal;
}

const tryRealPath = (path: string): string | undefined =>
	tryOrLog("following a link", () => realpathSync.native(rawToBytes(path), "latin1"));

/**
 * Lists what must be created to copy `paths` into the worktree. Resolves with undefined if the files exceed `maxBytes`.
 */
export async function planFileCopy(paths: RawPath[], options: FileCopyOptions): Promise<FileCopyPlan | undefined> {
	const { followsLinksOut, maxBytes, signal } = options;
	const [root, worktree] = [textToRaw(options.root), textToRaw(options.worktree)];
	const plan: FileCopyPlan = { folders: [], files: [], links: [], bytes: 0 };

	// Never copy credentials through a symlink. Otherwise a sandboxed agent could read keys by creating a symlink to them
	// and then delegating to a run in a worktree.
	const secrets = credentialPaths().map(textToRaw);
	const touchesSecret = (path: string): boolean =>
		secrets.some((secret) => isInside(secret, path) || isInside(path, secret));

	/**
	 * @param followed The targets outside the checkout of the symlinks being followed, innermost last, to stop at a
	 * cycle.
	 */
	const visit = async (from: string, to: string, followed: string[]): Promise<void> => {
		const stats = lstatSync(rawToBytes(from), { throwIfNoEntry: false });
		if (stats?.isSymbolicLink()) return visitLink(from, to, followed);
		if (stats?.isFile()) {
			plan.files.push({ from, to });
			plan.bytes += stats.size;
		}
		if (!stats?.isDirectory() || plan.bytes > maxBytes) return;
		signal.throwIfAborted();
		plan.folders.push(to);
		for (const name of await readdir(rawToBytes(from), "latin1")) {
			if (name !== ".git") await visit(join(from, name), join(to, name), followed);
		}
	};

	const visitLink = async (from: string, at: string, followed: string[]): Promise<void> => {
		const linkText = readlinkSync(rawToBytes(from), "latin1");
		const absoluteTarget = resolve(dirname(from), linkText);
		const target = join(tryRealPath(dirname(absoluteTarget)) ?? dirname(absoluteTarget), basename(absoluteTarget));
		const realTarget = tryRealPath(target);
		if (isInside(target, root)) {
			// Point a symlink into the checkout at the same path in the worktree, so that a monorepo's own packages resolve
			// to the worktree's copies.
			plan.links.push({ target: relative(dirname(at), join(worktree, relative(root, target))) || ".", at });
		} else if (!isAbsolute(linkText) && isInside(target, followed.at(-1) ?? root)) {
			plan.links.push({ target: linkText, at });
		} else if (!followsLinksOut || !realTarget || isInside(root, realTarget) || touchesSecret(realTarget)) {
			plan.links.push({ target: absoluteTarget, at });
		} else if (!followed.includes(realTarget)) {
			await visit(realTarget, at, [...followed, realTarget]);
		}
	};

	for (const path of paths) {
		plan.folders.push(dirname(join(worktree, path)));
		await visit(join(root, path), join(worktree, path), []);
	}
	return plan.bytes > maxBytes ? undefined : plan;
}

/** Creates the planned folders, symlinks and files. Resolves with the number of files that could not be copied. */
export async function executeFileCopy({ folders, files, links }: FileCopyPlan, signal: AbortSignal): Promise<number> {
	for (const folder of new Set(folders)) mkdirSync(rawToBytes(folder), { recursive: true });
	for (const { target, at } of links) tryOrLog("copying a link", () => symlinkSync(rawToBytes(target), rawToBytes(at)));
	const flags = constants.COPYFILE_FICLONE | constants.COPYFILE_EXCL;
	const failures = await pLimit(16).map(files, ({ from, to }) =>
		signal.aborted
			? false
			: copyFile(rawToBytes(from), rawToBytes(to), flags).then(
					() => false,
					() => true,
				),
	);
	signal.throwIfAborted();
	return failures.filter(Boolean).length;
}
