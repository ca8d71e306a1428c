/** Matches a file path against the glob pattern of a permission rule. */
import { join, relative, sep } from "node:path";
import type { RuleEffect } from "../domain/grant.ts";
import { isInside, realPath, resolveShellPath } from "../util/paths.ts";
import { escapeRegExp } from "../util/text.ts";

const ABSOLUTE = /^([~/]|\$HOME|[a-z]:)/i;
const WILDCARDS: Record<string, string> = {
	"**/": "(?:.*/)?",
	"/**": "(?:/.*)?",
	"**": ".*",
	"*": "[^/]*",
	"?": "[^/]",
};

/**
 * Whether `path` matches a rule's glob. An `allow` rule is matched strictly, and a `deny` or `ask` rule broadly.
 * @param roots The project directory and its worktree copies. A pattern applies in each of them in the same way.
 */
export function matchesPathPattern(pattern: string, effect: RuleEffect, path: string, roots: string[]): boolean {
	const root = roots.find((one) => isInside(path, one));
	const relativePath = relative(root ?? roots[0] ?? "", path);
	const isAbsolute = ABSOLUTE.test(pattern);
	// On Windows, a pattern that starts at `/` holds on the drive of whichever path it is compared with.
	const glob = isAbsolute ? resolveShellPath(pattern.replace(/^\$HOME/, "~"), path) : pattern.replace(/^\.[/\\]/, "");
	const copies = root === undefined ? [path] : roots.map((one) => join(one, relativePath));
	const subjects = isAbsolute ? copies : [relativePath];
	// A relative `allow` pattern never matches a path outside the project, although the glob `**/x` would match `../x`.
	if (effect === "allow") return (isAbsolute || root !== undefined) && matchesGlob(glob, "strict", subjects);

	// A `deny` or `ask` pattern also matches everything below a matching directory, and ignores case. If the part before
	// its first wildcard goes through a symlink, the pattern matches at the symlink's target too.
	const [, start = "", rest = ""] = /^([^*?[{]*$|[^*?[{]*[/\\]|)(.*)$/s.exec(glob) ?? [];
	const targets = start === "" ? [] : roots.map((one) => join(realPath(isAbsolute ? start : join(one, start)), rest));
	return matchesGlob(glob, "broad", subjects) || targets.some((target) => matchesGlob(target, "broad", copies));
}

function matchesGlob(glob: string, breadth: "strict" | "broad", subjects: string[]): boolean {
	const isBroad = breadth === "broad";
	const normalize = (text: string): string => (isBroad ? foldLookalikes(text) : text).normalize("NFC");
	const source = globSource(normalize(glob.replaceAll("\\", "/")));
	const expression = isBroad ? new RegExp(`^${source}(?:/.*)?$`, "si") : new RegExp(`^${source}$`, "s");
	return subjects.some((subject) => expression.test(normalize(subject.replaceAll(sep, "/"))));
}

/**
 * Replaces curly apostrophes, Unicode spaces and backslashes with `'`, a plain space and `/`. A ban that was typed with
 * the plain characters then also covers the file that its author saw. A grant covers only the name that it spells.
 */
const foldLookalikes = (text: string): string =>
	text
		.replaceAll("\\", "/")
		.replaceAll("\u2019", "'")
		.replace(/\p{Zs}/gu, " ");

function globSource(glob: string): string {
	return glob.replace(/\*\*\/|\/\*\*$|\*\*|\{[^{}]*,[^{}]*\}|\[[!^]?[\w.-]+\]|./gs, (token) => {
		if (token.length > 1 && token.startsWith("{"))
			return `(?:${token.slice(1, -1).split(",").map(globSource).join("|")})`;
		// A bracket expression also matches its own literal text, because a folder can be named `[id]`.
		if (token.length > 1 && token.startsWith("[")) return `(?:${token.replace("!", "^")}|${escapeRegExp(token)})`;
		return WILDCARDS[token] ?? escapeRegExp(token);
	});
}
