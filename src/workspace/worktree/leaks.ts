/**
 * Finds a worktree's leaks: the absolute paths that still lead its commands to the user's checkout. They are in files
 * that cannot be rewritten, because those are the project's own or lie outside the worktree. No program is run to find
 * them, since an agent may have written the program.
 */
import { type Dirent, existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, relative } from "node:path";
import type { EnclosingWorktree } from "../../domain/worktree.ts";
import { tryOrLog } from "../../util/debug.ts";
import { directoryAndAncestors, realPath, relativeIfInside } from "../../util/paths.ts";
import { textToRaw } from "../git/raw-paths.ts";
import {
	absolutePathsIn,
	checkoutRelocationsOf,
	PYTHON_IMPORT_PATH_FILE_PATTERN,
	pythonPrefixesOnPath,
	type Relocation,
	relocatePathsInText,
} from "./relocation.ts";
import { isToolCacheFolder, isVenv } from "./tool-folders.ts";

/** The files from which build tools take the location of code, as a `replace` in `go.mod` gives it. */
const BUILD_SETTINGS =
	/^(go\.(mod|work)|(Cargo|config|pyproject|uv)\.toml|(package|composer|[jt]sconfig.*)\.json|pnpm-workspace\.yaml|(pytest|tox)\.ini|setup\.cfg|pom\.xml|.*\.gradle(\.kts)?|Gemfile|(GNUm|M)akefile|CMakeLists\.txt|\.env)$/;
/** The names of the folders on the way from an installation prefix to its Python packages. */
const PACKAGES_PATH_SEGMENT = /^(local|lib|python.*|pypy.*|(site|dist)-packages|versions|\d[\w.-]*)$/i;

const entriesOf = (folder: string): Dirent[] =>
	(existsSync(folder) && tryOrLog(`listing ${folder}`, () => readdirSync(folder, { withFileTypes: true }))) || [];

const textOf = (file: string): string =>
	tryOrLog(`reading ${file}`, () => (statSync(file).isFile() ? readFileSync(file, "utf8") : "")) ?? "";

/** Lists the files with which the editable installs under an installation prefix add to Python's import path. */
function importPathFilesUnder(folder: string): string[] {
	const holdsPackages = folder.endsWith("-packages");
	const isWanted = (entry: Dirent): boolean =>
		holdsPackages
			? PYTHON_IMPORT_PATH_FILE_PATTERN.test(entry.name)
			: entry.isDirectory() && PACKAGES_PATH_SEGMENT.test(entry.name);
	const paths = entriesOf(folder)
		.filter(isWanted)
		.map(({ name }) => join(folder, name));
	return holdsPackages ? paths : paths.flatMap(importPathFilesUnder);
}

/** Whether `text` has an absolute path into one of the checkouts that `relocations` lead away from. */
const namesCheckout = (text: string, relocations: Relocation[]): boolean =>
	relocatePathsInText(text, relocations) !== text;

/**
 * Lists the editable installs of the checkout that a `python` on `PATH` would import. A venv that is first on `PATH`
 * hides the other interpreters, unless it includes the system's packages.
 */
export function findEditableInstalls(worktree: EnclosingWorktree, environment: NodeJS.ProcessEnv): string[] {
	const onPath = pythonPrefixesOnPath(environment);
	const [first = ""] = onPath;
	const settings = join(first, "pyvenv.cfg");
	const isIsolated = existsSync(settings) && !/^include-system-site-packages\s*=\s*true/im.test(textOf(settings));
	const ofUser = [join(homedir(), ".local"), join(homedir(), "Library"), environment.PYTHONUSERBASE];
	const prefixes = [
		environment.VIRTUAL_ENV,
		...(isIsolated ? [first] : [environment.CONDA_PREFIX, ...onPath, ...ofUser]),
	];
	const relocations = checkoutRelocationsOf(worktree);
	return [...new Set(prefixes)]
		.flatMap((prefix) => (prefix ? importPathFilesUnder(prefix) : []))
		.filter((file) => namesCheckout(textOf(file), relocations));
}

/**
 * Lists the files, symlinks and commands that lead from the worktree to the checkout.
 *
 * @param environment The variables that the agent's commands get.
 * @param commands The shell commands that run besides the agent's own, such as its check.
 */
export function findWorktreeLinksToCheckout(
	worktree: EnclosingWorktree,
	environment: NodeJS.ProcessEnv,
	commands: string[],
): string[] {
	const relocations = checkoutRelocationsOf(worktree);
	const leadsBack = (file: string): boolean => namesCheckout(textOf(file), relocations);
	const leaksUnder = (path: string): string[] => {
		const raw = textToRaw(relative(worktree.path, path));
		if (isToolCacheFolder(worktree.path, raw) || [".git", "node_modules"].includes(basename(path))) return [];
		return entriesOf(path).flatMap((entry) => {
			const child = join(path, entry.name);
			const isEnvironment = !entry.isFile() && isVenv(path, textToRaw(entry.name));
			if (entry.isSymbolicLink() && namesCheckout(realPath(child), relocations)) return [child];
			if (isEnvironment) return importPathFilesUnder(child).filter(leadsBack);
			if (entry.isDirectory()) return leaksUnder(child);
			return BUILD_SETTINGS.test(entry.name) && leadsBack(child) ? [child] : [];
		});
	};
	const expanded = commands.map((command) => command.replace(/(?<![\w/])(~|\$HOME|\$\{HOME\})(?=\/)/g, homedir));
	const namedVenvs = expanded
		.flatMap(absolutePathsIn)
		.flatMap(directoryAndAncestors)
		.filter((folder) => isVenv(dirname(folder), textToRaw(basename(folder))));
	const files = [
		...findEditableInstalls(worktree, environment),
		...namedVenvs.flatMap(importPathFilesUnder).filter(leadsBack),
		...leaksUnder(worktree.path),
	];
	return [
		...new Set(files.map((file) => relativeIfInside(file, worktree.path))),
		...commands
			.filter((_, index) => namesCheckout(expanded[index] ?? "", relocations))
			.map((command) => `\`${command}\``),
	];
}
