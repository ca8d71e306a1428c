/** Whether a file's path fits the pattern of a rule. */
import { join, relative } from "node:path";
import type { Effect } from "../domain/grant.ts";
import { isInside, realPath, resolveToolPath } from "../util/paths.ts";
import { escapeRegExp } from "../util/text.ts";

const ABSOLUTE = /^([~/]|\$HOME|[a-z]:)/i;
const WILDCARDS: Record<string, string> = {
	"**/": "(?:.*/)?",
	"/**": "(?:/.*)?",
	"**": ".*",
	"*": "[^/]*",
	"?": "[^/]",
};

/** @param roots Copies of one directory, where a relative pattern starts. A pattern holds in all of them alike. */
export function matchesPath(pattern: string, effect: Effect, path: string, roots: string[]): boolean {
	const root = roots.find((one) => isInside(path, one));
	const way = relative(root ?? roots[0] ?? "", path);
	const isAbsolute = ABSOLUTE.test(pattern);
	const glob = isAbsolute ? resolveToolPath(pattern.replace(/^\$HOME/, "~"), "/") : pattern.replace(/^\.\//, "");
	const copies = root === undefined ? [path] : roots.map((one) => join(one, way));
	const subjects = isAbsolute ? copies : [way];
	// A relative pattern grants nothing outside the directory, though `**/x` would match `../x`.
	if (effect === "allow") return (isAbsolute || root !== undefined) && fits(glob, "", "", subjects);

	// A ban covers what is under a directory, holds where case is ignored, and holds for where a link in it leads.
	const [, start = "", rest = ""] = /^([^*?[{]*$|[^*?[{]*[/\\]|)(.*)$/s.exec(glob) ?? [];
	const targets = start === "" ? [] : roots.map((one) => join(realPath(isAbsolute ? start : join(one, start)), rest));
	return fits(glob, "(?:/.*)?", "i", subjects) || targets.some((target) => fits(target, "(?:/.*)?", "i", copies));
}

function fits(glob: string, tail: string, flags: string, subjects: string[]): boolean {
	// pi's `read` tries a name's other Unicode form, and curly apostrophes, where the name as given is missing.
	const plain = (text: string): string => text.replaceAll("\\", "/").normalize("NFC").replaceAll("\u2019", "'");
	const expression = new RegExp(`^${globSource(plain(glob))}${tail}$`, `s${flags}`);
	return subjects.some((subject) => expression.test(plain(subject)));
}

function globSource(glob: string): string {
	return glob.replace(/\*\*\/|\/\*\*$|\*\*|\{[^{}]*,[^{}]*\}|\[[!^]?[\w.-]+\]|./gs, (token) => {
		if (token.length > 1 && token.startsWith("{"))
			return `(?:${token.slice(1, -1).split(",").map(globSource).join("|")})`;
		// Also as it is written, since a folder may well be called `[id]`.
		if (token.length > 1 && token.startsWith("[")) return `(?:${token.replace("!", "^")}|${escapeRegExp(token)})`;
		return WILDCARDS[token] ?? escapeRegExp(token);
	});
}
