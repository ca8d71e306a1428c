import { existsSync, readlinkSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, relative, resolve, sep, win32 } from "node:path";
import { fileURLToPath } from "node:url";

export const PACKAGE_ROOT: string = resolve(dirname(fileURLToPath(import.meta.url)), "..", "..");

/** Resolves a path that a person or a model wrote, where `~` is the home directory. */
export function resolveUserPath(path: string, cwd: string): string {
	return /^~($|[/\\])/.test(path) ? join(homedir(), path.slice(1)) : resolve(cwd, path);
}

/** Resolves the `path` of a tool call as pi's file tools do. */
export function resolveToolPath(path: string, cwd: string, platform: string = process.platform): string {
	const plain = path.replace(/^@/, "").replace(/[\u00a0\u2000-\u200a\u202f\u205f\u3000]/g, " ");
	if (plain.startsWith("file://")) return fileURLToPath(plain);
	if (platform !== "win32") return plain.startsWith("~\\") ? resolve(cwd, plain) : resolveUserPath(plain, cwd);
	// pi takes the drives of Git Bash, WSL and Cygwin, as in `/c/proj`, for Windows' own.
	const [, drive, rest = ""] = /^\/(?:mnt\/|cygdrive\/)?([a-z])(?:\/([^\\]*))?$/i.exec(plain) ?? [];
	return win32.resolve(cwd, drive ? `${drive.toUpperCase()}:/${rest}` : plain.replace(/^~(?=$|[/\\])/, homedir));
}

/** The path with its links followed, as far as it exists. A link to a missing file leads there, as a write would. */
export function realPath(path: string, linksLeft = 40): string {
	try {
		return realpathSync.native(path);
	} catch {
		if (dirname(path) === path) return path;
		const folder = realPath(dirname(path), linksLeft);
		const target = linksLeft > 0 ? linkTarget(path) : undefined;
		return target === undefined ? join(folder, basename(path)) : realPath(resolve(folder, target), linksLeft - 1);
	}
}

function linkTarget(path: string): string | undefined {
	try {
		return readlinkSync(path);
	} catch {
		return undefined;
	}
}

export function isInside(path: string, directory: string): boolean {
	const way = relative(directory, path);
	return way !== ".." && !way.startsWith(`..${sep}`) && !isAbsolute(way);
}

/** Relative to `cwd` where it lies inside it. */
export function shortPath(path: string, cwd: string): string {
	return isInside(path, cwd) ? relative(cwd, path) : path;
}

/** The directory and each one above it, nearest first. */
export function ancestors(directory: string): string[] {
	return dirname(directory) === directory ? [directory] : [directory, ...ancestors(dirname(directory))];
}

/** The root of the git checkout that holds the directory. */
export const repositoryAbove = (directory: string): string | undefined =>
	ancestors(directory).find((above) => existsSync(join(above, ".git")));

/** Outside any checkout, the directory itself. */
export const repositoryAround = (directory: string): string => repositoryAbove(directory) ?? directory;
