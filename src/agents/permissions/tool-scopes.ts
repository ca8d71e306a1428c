/** Claude Code's `Tool(scope)`, as in `Bash(git push:*)` and `Read(.env)`. */
import type { Rule } from "../../domain/grant.ts";
import { EDIT_TOOLS, READ_TOOLS, SHELL_TOOLS } from "../../domain/tool-kinds.ts";

export function splitScope(written: string): { name: string; scope?: string } {
	const [, name = written, inside] = /^([^(]+?)\s*\((.*)\)$/s.exec(written) ?? [];
	return { name, scope: inside?.trim() === "*" ? undefined : inside?.trim() };
}

/** Undefined where a limit on this tool cannot be enforced. */
export function scopePatterns(tool: string, scope: string): string[] | undefined {
	if (scope === "") return undefined;
	if (tool === "subagent")
		return /^(model|isolation|run_in_background|subagent_type)\s*:/.test(scope)
			? undefined
			: scope.split(/\s*[,，]\s*/);
	if (SHELL_TOOLS.includes(tool)) {
		// A comma separates commands only after a wildcard, as in `Bash(git:*, npm:*)`.
		return scope.split(/(?<=\*)\s*,\s*/).map((command) => command.replace(/:\*$/, " *"));
	}
	if (tool !== "read" && !EDIT_TOOLS.includes(tool)) return undefined;
	// `//x` is absolute, `/x` and `./x` start at the project, and a bare name is at any depth.
	const path = scope.startsWith("//") ? scope.slice(1) : scope.replace(/^\.?\//, "");
	const pattern = scope.replace(/\/$/, "").includes("/") ? path : `**/${path}`;
	return [pattern.replace(/\/$/, "/**")];
}

/** The rules of one ban, which also covers the tools that could do the same. Undefined where it cannot be enforced. */
export function rulesOfBan(tool: string, scope: string): Rule[] | undefined {
	const isPath = tool === "read" || EDIT_TOOLS.includes(tool);
	const isException = isPath && scope.startsWith("!");
	// A ban on one folder, as `secrets/**`, holds at any depth.
	const meant = isPath
		? scope.replace(/^!/, "").replace(/^(?:\.\/)?([^/~]+)\/\*\*$/, isException ? "$&" : "$1/")
		: scope;
	const covered = {
		read: [...READ_TOOLS, ...EDIT_TOOLS],
		edit: EDIT_TOOLS,
		bash: SHELL_TOOLS,
		powershell: SHELL_TOOLS,
	}[tool];
	return scopePatterns(tool, meant)?.flatMap((pattern) =>
		(isException && tool === "read" ? READ_TOOLS : (covered ?? [tool])).map(
			(name): Rule => ({ tool: name, pattern, effect: isException ? "allow" : "deny" }),
		),
	);
}
