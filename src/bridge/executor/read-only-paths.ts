/** Finds the paths that must stay read-only inside a directory that a sandbox can write. */
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { credentialPaths, WRITE_PROTECTED_NAMES } from "../../domain/protected-paths.ts";
import { tryOrLog } from "../../util/debug.ts";
import { directoryAndAncestors, gitRootOrSelf, isInside, PACKAGE_ROOT, realPath } from "../../util/paths.ts";

/**
 * How many directory levels below a writable directory are searched for paths to protect, such as a nested `.git`.
 */
const SEARCH_DEPTH = 3;

/**
 * The protected paths, whether or not they exist, at the top of `directory` and from there down to `project`, which is
 * where agent files and settings are looked for.
 */
export function possibleProtectedPathsIn(directory: string, project: string): string[] {
	const roots = [directory, ...directoryAndAncestors(project).filter((above) => isInside(above, directory))];
	// A missing `.git` is reserved only at a repository's root. In a subdirectory, its empty placeholder would be
	// mistaken for the root of another repository.
	return [...new Set(roots)].flatMap((root) =>
		WRITE_PROTECTED_NAMES.filter((name) => name !== ".git" || gitRootOrSelf(root) === root).map((name) =>
			join(root, name),
		),
	);
}

/** The paths in `directory` that exist and must stay read-only: protected names, credentials and this extension. */
export function existingProtectedPathsIn(directory: string): string[] {
	const packageRoot = realPath(PACKAGE_ROOT);
	const extensionCode = isInside(packageRoot, directory) && packageRoot !== directory ? [packageRoot] : [];
	const secrets = credentialPaths().filter((secret) => isInside(secret, directory) && existsSync(secret));
	return [...findProtectedNames(directory, SEARCH_DEPTH), ...extensionCode, ...secrets];
}

function findProtectedNames(directory: string, depth: number): string[] {
	const entries = tryOrLog(`listing ${directory}`, () => readdirSync(directory, { withFileTypes: true })) ?? [];
	const folders = entries.filter(
		(entry) => entry.isDirectory() && !["node_modules", ...WRITE_PROTECTED_NAMES].includes(entry.name),
	);
	const presentNames = WRITE_PROTECTED_NAMES.filter((name) =>
		entries.some((entry) => entry.name === name.split("/")[0]),
	);
	return [
		...presentNames.map((name) => join(directory, name)).filter(existsSync),
		...(depth > 0 ? folders.flatMap(({ name }) => findProtectedNames(join(directory, name), depth - 1)) : []),
	];
}
