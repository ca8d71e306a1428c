/**
 * Copies git-ignored files from the user's checkout into a worktree. They are copied and not linked, so that the
 * agent's changes to them cannot reach the user's files.
 */

import { constants, lstatSync, mkdirSync, readlinkSync, realpathSync, statSync } from "node:fs";
import { copyFile, readdir, symlink } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, relative, resolve } from "node:path";
import pLimit from "p-limit";
import { credentialPaths } from "../../domain/protected-paths.ts";
import { logDebugError, tryOrLog } from "../../util/debug.ts";
import { isInside } from "../../util/paths.ts";
import { reportProgressOnSignal } from "../../util/progress.ts";
import { errorCode } from "../../util/text.ts";
import { rawToBytes, rawToText, textToRaw } from "../git/raw-paths.ts";
import { type Relocation, relocatePath } from "./relocation.ts";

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
	/** Where each copied path goes: from the checkout to the worktree, and from a venv outside it to its copy. */
	relocations: Relocation[];
	/** Whether a symlink that points outside the checkout is replaced by a copy of its target. */
	followsLinksOut: boolean;
	maxBytes: number;
	signal: AbortSignal;
}

/** A venv's link to its interpreter, which finds the standard library from where the link leads, so it stays a link. */
const INTERPRETER_LINK = /[/\\]bin[/\\](python|pypy)[^/\\]*$/;

const tryRealPath = (path: string): string | undefined =>
	tryOrLog("following a link", () => realpathSync.native(rawToBytes(path), "latin1"));

/**
 * Lists what must be created to copy `paths`, which are absolute raw strings, into the worktree. Resolves with undefined
 * if the files exceed `maxBytes`.
 */
export async function planFileCopy(paths: string[], options: FileCopyOptions): Promise<FileCopyPlan | undefined> {
	const { followsLinksOut, maxBytes, signal } = options;
	const root = textToRaw(options.root);
	const relocations = options.relocations.map(([from, to]) => [textToRaw(from), textToRaw(to)] as const);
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
		reportProgressOnSignal(signal);
		plan.folders.push(to);
		for (const name of await readdir(rawToBytes(from), "latin1")) {
			// Python would discard copied bytecode, which records the modification time of its source file.
			if (name !== ".git" && name !== "__pycache__") await visit(join(from, name), join(to, name), followed);
		}
	};

	const visitLink = async (from: string, at: string, followed: string[]): Promise<void> => {
		const linkText = readlinkSync(rawToBytes(from), "latin1");
		const absoluteTarget = resolve(dirname(from), linkText);
		const target = join(tryRealPath(dirname(absoluteTarget)) ?? dirname(absoluteTarget), basename(absoluteTarget));
		const realTarget = tryRealPath(target);
		const relocated = relocatePath(target, relocations) ?? target;
		if (relocated !== target && relocated !== at) {
			// Point a symlink into the checkout at the same path in the worktree, so that a monorepo's own packages resolve
			// to the worktree's copies.
			plan.links.push({ target: relative(dirname(at), relocated) || ".", at });
		} else if (!isAbsolute(linkText) && isInside(target, followed.at(-1) ?? root)) {
			plan.links.push({ target: linkText, at });
		} else if (
			!followsLinksOut ||
			!realTarget ||
			isInside(root, realTarget) ||
			touchesSecret(realTarget) ||
			INTERPRETER_LINK.test(from)
		) {
			plan.links.push({ target: absoluteTarget, at });
		} else if (!followed.includes(realTarget)) {
			await visit(realTarget, at, [...followed, realTarget]);
		}
	};

	for (const path of paths) {
		const to = relocatePath(path, relocations) ?? path;
		plan.folders.push(dirname(to));
		await visit(path, to, []);
	}
	return plan.bytes > maxBytes ? undefined : plan;
}

/** Creates the planned folders, files and symlinks. Resolves with the files that were copied, and the paths that failed. */
export async function executeFileCopy(
	{ folders, files, links }: FileCopyPlan,
	signal: AbortSignal,
): Promise<{ copies: string[]; failed: string[] }> {
	for (const folder of new Set(folders)) mkdirSync(rawToBytes(folder), { recursive: true });
	const flags = constants.COPYFILE_FICLONE | constants.COPYFILE_EXCL;
	const [copies, failed]: [string[], string[]] = [[], []];
	const noteFailure = (path: string, error: unknown): void => {
		logDebugError(`making ${path}`, error);
		// A path that two listed folders both hold is not missing from the copy.
		if (errorCode(error) !== "EEXIST") failed.push(path);
	};
	await pLimit(16).map(files, async ({ from, to }) => {
		if (signal.aborted) return;
		await copyFile(rawToBytes(from), rawToBytes(to), flags).then(
			() => copies.push(to),
			(error: unknown) => noteFailure(to, error),
		);
		reportProgressOnSignal(signal);
	});
	signal.throwIfAborted();
	for (const { target, at } of links) await createLink(target, at).catch((error: unknown) => noteFailure(at, error));
	return { copies, failed };
}

/**
 * Creates a symlink. Windows lets an ordinary user make none, so there a link to a folder is a junction, which needs no
 * privilege and an absolute target, and a link to a file falls back to a copy.
 */
async function createLink(target: string, at: string): Promise<void> {
	if (process.platform !== "win32") return symlink(rawToBytes(target), rawToBytes(at));
	const [from, to] = [rawToText(resolve(dirname(at), target)), rawToText(at)];
	if (!statSync(from, { throwIfNoEntry: false })?.isFile()) return symlink(from, to, "junction");
	return symlink(rawToText(target), to, "file").catch(() => copyFile(from, to, constants.COPYFILE_EXCL));
}
