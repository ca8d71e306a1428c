/**
 * Rewrites absolute paths into the user's checkout, in text and in environment variables, to the same paths in a
 * worktree. Without that, the agent's tools would test or change the user's files.
 */
import { createHash } from "node:crypto";
import { existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, isAbsolute, join, relative } from "node:path";
import { pathToFileURL } from "node:url";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { credentialPaths } from "../../domain/protected-paths.ts";
import type { EnclosingWorktree, EnvVariableChanges } from "../../domain/worktree.ts";
import { directoryAndAncestors, isInside, realPath, toForwardSlashPath } from "../../util/paths.ts";
import { GIT_REPOSITORY_VARIABLES } from "../git/variables.ts";

/** A folder, and the folder that takes its place for the agent. Where several `from` hold a path, the deepest counts. */
export type Relocation = readonly [from: string, to: string];

/** Matches where an absolute path can begin: after a separator or a quote, in a URL, or in a flag such as `-I/x`. */
const PATH_START = /(?<=^|[\s"'`=:;,(<>]|#!|:\/\/\/?|(?:^|[\s"'=])-[A-Za-z]+)/.source;
const PATH_END = /(?=$|[\\/\s"'`:;,)<>])/.source;
const ABSOLUTE_PATH = new RegExp(`${PATH_START}(?:[A-Za-z]:[\\\\/]|/)[^/\\s"'\`:;,)<>][^\\s"'\`:;,)<>]*`, "g");
/** The variables that locate the user's and pi's own files. Host and child must agree on those, wherever they are. */
const KEPT_VARIABLES = /^(PI_.*|HOME|USERPROFILE|XDG_CONFIG_HOME|SHELL|TMPDIR|TEMP|TMP)$/;
/** The variables that name a folder of build results, which two copies of a project would overwrite for each other. */
const OUTPUT_VARIABLES = [
	"CARGO_TARGET_DIR",
	"CARGO_BUILD_TARGET_DIR",
	"CARGO_BUILD_BUILD_DIR",
	"UV_PROJECT_ENVIRONMENT",
];

/** The files in `site-packages` with which an editable install tells Python where a project's code is. */
export const PYTHON_IMPORT_PATH_FILE_PATTERN = /(\.pth|\.egg-link|(^|\/)_[^/]*editable[^/]*\.py)$/;

export const absolutePathsIn = (text: string): string[] => text.match(ABSOLUTE_PATH) ?? [];

/** The installation prefixes of the Python interpreters on `PATH`, in the order in which a shell finds them. */
export const pythonPrefixesOnPath = ({ PATH = "" }: NodeJS.ProcessEnv): string[] =>
	PATH.split(delimiter)
		.filter((folder) => isAbsolute(folder))
		.filter((folder) => ["python", "python3", "python.exe"].some((name) => existsSync(join(folder, name))))
		.map((folder) => realPath(dirname(folder)));

/** The active Python venvs that lie outside the checkout, as Poetry's do, each with the path of its worktree copy. */
export function externalVenvRelocationsOf({ path, originals }: EnclosingWorktree): Relocation[] {
	const { VIRTUAL_ENV, UV_PROJECT_ENVIRONMENT } = process.env;
	const named = [VIRTUAL_ENV, UV_PROJECT_ENVIRONMENT, pythonPrefixesOnPath(process.env)[0]];
	return [...new Set(named.flatMap((venv) => (venv && isAbsolute(venv) ? [realPath(venv)] : [])))]
		.filter((venv) => existsSync(join(venv, "pyvenv.cfg")) && !originals.some((root) => isInside(venv, root)))
		.map((venv) => [venv, join(path, `.venv-${createHash("sha256").update(venv).digest("hex").slice(0, 8)}`)]);
}

/** The relocations from a worktree's originals to it. pi's agent directory may lie in the checkout, and stays there. */
export function checkoutRelocationsOf({ path, originals }: EnclosingWorktree): Relocation[] {
	const staying = [path, realPath(getAgentDir()), ...originals.map((root) => join(root, ".git"))];
	return [...originals.map((root) => [root, path] as const), ...staying.map((folder) => [folder, folder] as const)];
}

/** The path that stands for `path` after the relocations, or undefined if none covers it. Symlinks are not resolved. */
export function relocatePath(path: string, relocations: Relocation[]): string | undefined {
	const [deepest] = relocations.filter(([from]) => isInside(path, from)).sort(([a], [b]) => b.length - a.length);
	return deepest && join(deepest[1], relative(deepest[0], path));
}

/** Relocates each absolute path in `text`, also one that is written as a URL, in a string, or through a symlink. */
export function relocatePathsInText(text: string, relocations: Relocation[]): string {
	const spellings = new Map<string, string>();
	const add = (from: string, to: string): void => void (spellings.has(from) || spellings.set(from, to));
	for (const [from, to] of relocations) {
		add(from, to);
		add(toForwardSlashPath(from), toForwardSlashPath(to));
		add(pathToFileURL(from).href, pathToFileURL(to).href);
		add(from.replaceAll("\\", "\\\\"), to.replaceAll("\\", "\\\\"));
	}
	for (const path of new Set([...absolutePathsIn(text), ...(isAbsolute(text) && text.length < 1000 ? [text] : [])])) {
		// Most paths lead through no symlink, which one look at the whole path shows.
		if (relocatePath(path, relocations) || realPath(path) === path) continue;
		const alias = directoryAndAncestors(path).findLast((folder) => relocatePath(realPath(folder), relocations));
		const target = alias && relocatePath(realPath(alias), relocations);
		if (alias && target && target !== realPath(alias)) add(alias, target);
	}
	const present = [...spellings.keys()].filter((from) => text.includes(from));
	if (present.length === 0) return text;
	const choices = present.sort((a, b) => b.length - a.length).map((from) => from.replace(/\W/g, "\\$&"));
	return text.replace(new RegExp(`${PATH_START}(?:${choices.join("|")})${PATH_END}`, "g"), (from, at: number) => {
		// A space may end the path, as in a list of flags, or continue the name of a sibling such as `project copy`.
		const rest = /^ [^\\/"':;\n]+/.exec(text.slice(at + from.length))?.[0];
		return rest && existsSync(from + rest) ? from : (spellings.get(from) ?? from);
	});
}

/** Returns the changes that keep the variables in `environment` from leading a command out of the filled worktree. */
export function envChangesForWorktree(
	worktree: EnclosingWorktree,
	environment: NodeJS.ProcessEnv = process.env,
): EnvVariableChanges {
	const copiedVenvs = externalVenvRelocationsOf(worktree).filter(([, copy]) => existsSync(copy));
	const relocations = [...checkoutRelocationsOf(worktree), ...copiedVenvs];
	// In a checkout that holds the home directory, what the worktree lacks is the user's installed tools.
	const holdsHome = worktree.originals.some((root) => isInside(realPath(homedir()), root));
	const changes: EnvVariableChanges = {};
	for (const [name, value] of relocatableEnvVariables(environment)) {
		const isSocket = isAbsolute(value) && existsSync(value) && statSync(value).isSocket();
		const relocateIfCopied = (entry: string): string =>
			[relocatePathsInText(entry, relocations)].find((copy) => existsSync(copy)) ?? entry;
		const relocated =
			holdsHome || isSocket
				? value.split(delimiter).map(relocateIfCopied).join(delimiter)
				: relocatePathsInText(value, relocations);
		if (relocated !== value) changes[name] = relocated;
		else if (OUTPUT_VARIABLES.includes(name) && isAbsolute(value) && !isInside(value, worktree.path))
			changes[name] = null;
	}
	return { ...changes, ...withoutGitVariables() };
}

/** The variables whose paths follow the agent into a worktree: all but those for credentials and for pi's own files. */
export function relocatableEnvVariables(environment: NodeJS.ProcessEnv): [name: string, value: string][] {
	const secrets = credentialPaths();
	return Object.entries(environment).flatMap(([name, value]) =>
		!value || KEPT_VARIABLES.test(name) || (isAbsolute(value) && secrets.includes(realPath(value)))
			? []
			: [[name, value]],
	);
}

/** This process's variables with `changes` applied. */
export const processEnvWithChanges = (changes: EnvVariableChanges): NodeJS.ProcessEnv => ({
	...process.env,
	...Object.fromEntries(Object.entries(changes).map(([name, value]) => [name, value ?? undefined])),
});

export const withoutGitVariables = (): EnvVariableChanges =>
	Object.fromEntries(GIT_REPOSITORY_VARIABLES.filter((name) => name in process.env).map((name) => [name, null]));
