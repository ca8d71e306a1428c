/**
 * Recognizes the folders that development tools generate: caches and Python environments. They are not an agent's work,
 * whether or not a `.gitignore` lists them.
 */
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { tryOrLog } from "../../util/debug.ts";
import { absolutePathBytes, joinRawPath, parentFolderOf, type RawPath } from "../git/raw-paths.ts";

export const CACHE_FOLDER_NAME: RegExp = /^(__pycache__|\.(pytest|ruff|mypy)_cache)$/;
/** The first bytes of a `CACHEDIR.TAG` file, by which cargo and other tools mark a folder as a cache. */
const CACHE_TAG_SIGNATURE = "Signature: 8a477f597d28d172789f06886806bc55";
/** What a venv's folder holds. Anything else there is source code, of a project that ran `python -m venv .`. */
const VENV_ENTRY = /^(bin|Scripts|lib|lib64|include|share|etc|man|pyvenv\.cfg|CACHEDIR\.TAG|\.gitignore|\.lock)$/i;
/** Folders that are not searched for a venv. tox and nox keep many, and make them again when they are missing. */
const UNSEARCHED_NAMES = ["node_modules", ".git", ".tox", ".nox"];

const has = (root: string, folder: RawPath, name: string): boolean =>
	folder !== "" && existsSync(absolutePathBytes(root, joinRawPath(folder, name)));

const readIn = (root: string, folder: RawPath, name: string): string =>
	(has(root, folder, name) &&
		tryOrLog(`reading a ${name}`, () => readFileSync(absolutePathBytes(root, joinRawPath(folder, name)), "latin1"))) ||
	"";

/** Whether `folder` is a Python venv or a conda environment. */
export const isVenv = (root: string, folder: RawPath): boolean =>
	has(root, folder, "pyvenv.cfg") || has(root, folder, "conda-meta/history");

/** Whether `folder` is a tool's cache. uv tags its venvs as caches, and those do not count. Maven does not tag its own. */
export const isToolCacheFolder = (root: string, folder: RawPath): boolean =>
	CACHE_FOLDER_NAME.test(posix.basename(folder)) ||
	(posix.basename(folder) === "target" && has(root, folder, "../pom.xml")) ||
	(readIn(root, folder, "CACHEDIR.TAG").startsWith(CACHE_TAG_SIGNATURE) && !isVenv(root, folder));

/** Whether `folder` has a `.gitignore` that ignores all of its contents, itself included. */
export const isFolderSelfGitignored = (root: string, folder: RawPath): boolean => {
	const rules = readIn(root, folder, ".gitignore");
	return /^\*\r?$/m.test(rules) && !/^!/m.test(rules);
};

/**
 * Returns a predicate for the paths that lie inside a cache or a venv under `root`. The predicate remembers what it
 * has seen of each folder, so create a new one for each scan.
 */
export function createCacheOrVenvPathFilter(root: string): (path: RawPath) => boolean {
	const kinds = new Map<RawPath, "generated" | "venv" | "source">([["", "source"]]);
	const isToolFile = (path: RawPath): boolean => {
		const folder = parentFolderOf(path);
		if (!kinds.has(folder))
			kinds.set(
				folder,
				isToolFile(folder) || isToolCacheFolder(root, folder) ? "generated" : isVenv(root, folder) ? "venv" : "source",
			);
		return kinds.get(folder) === "generated" || (kinds.get(folder) === "venv" && VENV_ENTRY.test(posix.basename(path)));
	};
	return isToolFile;
}

/** Lists the venvs at `folder` or up to `depth` levels below it, as direnv's `.direnv/python-3.13` is. */
export function findVenvs(root: string, folder: RawPath, depth = 3): RawPath[] {
	if (isVenv(root, folder)) return [folder];
	if (depth === 0 || UNSEARCHED_NAMES.includes(posix.basename(folder)) || isToolCacheFolder(root, folder)) return [];
	const list = () => readdirSync(absolutePathBytes(root, folder), { encoding: "latin1", withFileTypes: true });
	return (tryOrLog("looking for a venv", list) ?? [])
		.filter((entry) => entry.isDirectory())
		.flatMap(({ name }) => findVenvs(root, joinRawPath(folder, name), depth - 1));
}
