/** Keeps the lines of a file that the agent may not read out of what `grep` finds in a whole directory. */
import { join } from "node:path";
import { judgeContent } from "../../rules/rules.ts";
import { resolveToolPath } from "../../util/paths.ts";
import { plural } from "../../util/text.ts";
import type { Scope } from "../scope.ts";

/** What follows the file in `file:12: text` and `file-13- text`. A file's name may hold the same. */
const LINE_NUMBER = /:\d+: |-\d+- /g;

export function filterSearchResults({ pi, job }: Scope): void {
	const isHidden = (path: string): boolean =>
		job.grant.limits.some(({ ruleSets, roots }) =>
			ruleSets.some((rules) => judgeContent(rules, "read", path, roots) !== "allow"),
		);
	pi.on("tool_result", ({ toolName, input, content, isError }, ctx) => {
		const searched = toolName === "grep" && !isError && resolveToolPath(String(input.path ?? "."), ctx.cwd);
		// A search of a guarded path itself has been allowed by the person.
		if (!searched || isHidden(searched)) return undefined;
		const lines = content.flatMap((block) => (block.type === "text" ? block.text.split("\n") : []));
		const shown = lines.filter(
			(line) => ![...line.matchAll(LINE_NUMBER)].some(({ index }) => isHidden(join(searched, line.slice(0, index)))),
		);
		if (shown.length === lines.length) return undefined;
		shown.push(`[Left out: ${plural(lines.length - shown.length, "line")} of files that you may not read.]`);
		return { content: [{ type: "text", text: shown.join("\n") }], details: {} };
	});
}
