/**
 * Makes a copied Python venv a worktree's own. A venv holds absolute paths: to itself in its scripts, so that its `pip`
 * would change the original, and to the checkout in an editable install, so that it would import the user's code.
 */
import { isUtf8 } from "node:buffer";
import { readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { sep } from "node:path";
import { quoteForShell } from "../../util/posix.ts";
import { Git } from "../git/git.ts";
import { rawToBytes } from "../git/raw-paths.ts";
import { PYTHON_IMPORT_PATH_FILE_PATTERN, type Relocation, relocatePathsInText } from "./relocation.ts";

/** The scripts and settings in which installers write absolute paths. pnpm does so in `node_modules/.bin`. */
const SCRIPT_OR_SETTINGS = /\/(\.?bin|Scripts)\/[^/]+$|\/(pyvenv\.cfg|direct_url\.json)$/;
const MAX_SCRIPT_BYTES = 1e6;
/** The longest `#!` line that every kernel reads whole. */
const MAX_SHEBANG_LENGTH = 127;

/** Rewrites the absolute paths in the scripts and editable installs among `copies`, which are raw strings. */
export function relocateInstalledFiles(copies: string[], relocations: Relocation[]): void {
	for (const to of copies) {
		if (![SCRIPT_OR_SETTINGS, PYTHON_IMPORT_PATH_FILE_PATTERN].some((pattern) => pattern.test(to.replaceAll(sep, "/"))))
			continue;
		const file = rawToBytes(to);
		const stats = statSync(file, { throwIfNoEntry: false });
		const bytes = stats && stats.size <= MAX_SCRIPT_BYTES ? readFileSync(file) : undefined;
		if (!bytes || bytes.includes(0) || !isUtf8(bytes)) continue;
		const relocated = relocatePathsInText(bytes.toString(), relocations);
		if (relocated === bytes.toString()) continue;
		// The file is replaced and not written into, because it may be read-only.
		rmSync(file);
		writeFileSync(file, withRunnableShebang(withQuotedVenvPath(relocated)), { mode: stats?.mode });
	}
}

/** A venv's `activate` script quotes its path only if that needed quotes when the venv was made. */
const withQuotedVenvPath = (script: string): string =>
	script.replace(/(?<=^\s*(?:export )?VIRTUAL_ENV=)\/.* .*$/gm, quoteForShell);

/** A `#!` line cannot hold a long path or a space. Such a Python script is started through `sh`, as pip would do it. */
function withRunnableShebang(script: string): string {
	return script.replace(/^#!(\/.*\/bin\/(?:python|pypy)[\w.]*)( -\w+)?$/my, (line, python: string, flags = "") =>
		line.length > MAX_SHEBANG_LENGTH || /\s/.test(python)
			? `#!/bin/sh\n'''exec' "${python.replace(/["$`\\]/g, "\\$&")}"${flags} "$0" "$@"\n' '''`
			: line,
	);
}

/** Whether the checkout has Python code, and so a use for the venv that the user has activated. */
export async function hasPythonCode(root: string, signal: AbortSignal): Promise<boolean> {
	const list = ["ls-files", "--cached", "--others", "--exclude-standard", "--", "*.py", "*.ipynb", "*pyproject.toml"];
	return (await new Git(root, signal).raw(list)) !== "";
}
