/** Resolves and compares file paths. */

import { existsSync, lstatSync, readlinkSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, relative, resolve, sep, win32 } from "node:path";
import { fileURLToPath } from "node:url";
import { pathAsSpeltOnDisk } from "./spelling.ts";

export const PACKAGE_ROOT: string = resolve(dirname(fileURLToPath(import.meta.url)), "..", "..");

/** Makes a path from a user or a model absolute, and expands a leading `~` to the home directory. */
export function resolveUserPath(path: string, cwd: string): string {
	return /^~($|[/\\])/.test(path) ? join(homedir(), path.slice(1)) : resolve(cwd, path);
}

/**
 * Makes a path from a shell command or a permission rule absolute. Expands a leading `~` and, on Windows, maps the
 * drive paths of Git Bash, WSL and Cygwin, such as `/c/proj`, to Windows drives.
 */
export function resolveShellPath(path: string, cwd: string, platform: string = process.platform): string {
	if (platform !== "win32") return resolveUserPath(path, cwd);
	const [, drive, rest = ""] = /^\/(?:mnt\/|cygdrive\/)?([a-z])(?:\/([^\\]*))?$/i.exec(path) ?? [];
	return win32.resolve(cwd, drive ? `${drive.toUpperCase()}:/${rest}` : path.replace(/^~(?=$|[/\\])/, homedir));
}

/**
 * Resolves the symlinks in a path, even if the end of the path does not exist, and spells it as it is on disk. A dangling symlink resolves to its
 * missing target, because a write through the symlink would create that file.
 */
export function realPath(path: string, linksLeft = 40): string {
	// A missing path is common, and asking first is many times quicker than catching the error.
	const resolved = existsSync(path) ? orUndefined(() => realpathSync.native(path)) : undefined;
	if (resolved !== undefined) return process.platform === "linux" ? pathAsSpeltOnDisk(resolved) : resolved;
	if (dirname(path) === path) return path;
	const folder = realPath(dirname(path), linksLeft);
	const isLink = linksLeft > 0 && orUndefined(() => lstatSync(path, { throwIfNoEntry: false }))?.isSymbolicLink();
	const target = isLink ? orUndefined(() => readlinkSync(path)) : undefined;
	return target === undefined ? join(folder, basename(path)) : realPath(resolve(folder, target), linksLeft - 1);
}

function orUndefined<T>(read: () => T): T | undefined {
	try {
		return read();
	} catch {
		return undefined;
	}
}

/** Whether `path` is `directory` itself or is below it. Symlinks are not resolved. */
export function isInside(path: string, directory: string): boolean {
	const relativePath = relative(directory, path);
	return relativePath !== ".." && !relativePath.startsWith(`..${sep}`) && !isAbsolute(relativePath);
}

/** Writes a path with `/` on every system, as git does, so that the paths in a result are all of one kind. */
export const toForwardSlashPath = (path: string): string => path.replaceAll(sep, "/");

/** Formats a path for a result: relative to `cwd` if the path is inside `cwd`, and otherwise in full. */
export function relativeIfInside(path: string, cwd: string): string {
	return toForwardSlashPath(isInside(path, cwd) ? relative(cwd, path) : path);
}

/** Lists a directory and all its parent directories, from the directory itself up to the file system's root. */
export function directoryAndAncestors(directory: string): string[] {
	return dirname(directory) === directory ? [directory] : [directory, ...directoryAndAncestors(dirname(directory))];
}

/** The root of the git checkout that contains a directory, or undefined if the directory is in no checkout. */
export const findGitRoot = (directory: string): string | undefined =>
	directoryAndAncestors(directory).find((above) => existsSync(join(above, ".git")));

/** The root of the git checkout that contains a directory, or the directory itself if it is in no checkout. */
export const gitRootOrSelf = (directory: string): string => findGitRoot(directory) ?? directory;
