/** Parses Claude Code's `Tool(scope)` syntax, as in `Bash(git push:*)` and `Read(.env)`, into permission rules. */
import type { PermissionRule } from "../../domain/grant.ts";
import { EDIT_TOOLS, READ_TOOLS, SHELL_TOOLS } from "../../domain/tool-kinds.ts";

export function splitToolScope(written: string): { name: string; scope?: string } {
	const [, name = written, inside] = /^([^(]+?)\s*\((.*)\)$/s.exec(written) ?? [];
	return { name, scope: inside?.trim() === "*" ? undefined : inside?.trim() };
}

/** Converts the scope in `Tool(scope)` to rule patterns. Returns undefined if pi cannot enforce that scope. */
export function patternsOfToolScope(tool: string, scope: string): string[] | undefined {
	if (scope === "") return undefined;
	if (tool === "subagent")
		return /^(model|isolation|run_in_background|subagent_type)\s*:/.test(scope)
			? undefined
			: scope.split(/\s*[,，]\s*/);
	if (SHELL_TOOLS.includes(tool)) {
		// In a shell tool's scope, a comma separates two commands only after a wildcard, as in `Bash(git:*, npm:*)`.
		return scope.split(/(?<=\*)\s*,\s*/).map((command) => command.replace(/:\*$/, " *"));
	}
	if (tool !== "read" && !EDIT_TOOLS.includes(tool)) return undefined;
	// In a path scope, `//x` is absolute, `/x` and `./x` are relative to the project, and `x` matches at any depth.
	const written = withForwardSlashes(scope);
	const path = written.startsWith("//") ? written.slice(1) : written.replace(/^\.?\//, "");
	const pattern = written.replace(/\/$/, "").includes("/") ? path : `**/${path}`;
	return [pattern.replace(/\/$/, "/**")];
}

/** Rewrites a path scope that is written as on Windows. A share, `\\server\x`, becomes the absolute `///server/x`. */
const withForwardSlashes = (scope: string): string =>
	scope
		.replace(/^(%USERPROFILE%|\$env:USERPROFILE)/i, "~")
		.replace(/^\\\\/, "///")
		.replace(/\\+/g, "/");

/**
 * Converts one scoped item of `disallowedTools`, such as `Read(.env)`, to rules. The rules also cover the other tools
 * that could do the same thing. Returns undefined if pi cannot enforce the scope.
 */
export function rulesOfScopedToolBan(
	tool: string,
	scope: string,
	platform: string = process.platform,
): PermissionRule[] | undefined {
	const isPath = tool === "read" || EDIT_TOOLS.includes(tool);
	const isException = isPath && scope.startsWith("!");
	// In a ban, a single-folder pattern such as `secrets/**` matches a folder of that name at any depth.
	const meant = isPath
		? withForwardSlashes(scope.replace(/^!/, "")).replace(/^(?:\.\/)?([^/~:]+)\/\*\*$/, isException ? "$&" : "$1/")
		: scope;
	const covered = {
		read: [...READ_TOOLS, ...EDIT_TOOLS],
		edit: EDIT_TOOLS,
		bash: SHELL_TOOLS,
		powershell: SHELL_TOOLS,
	}[tool];
	// `/c/x` is a path in the project by the rules' syntax, but a drive's to a user of Git Bash. A ban covers both.
	const onDrive = platform === "win32" && isPath && !isException && /^\/[a-z]\//i.test(meant) ? [meant] : [];
	return patternsOfToolScope(tool, meant)
		?.concat(onDrive)
		.flatMap((pattern) =>
			(isException && tool === "read" ? READ_TOOLS : (covered ?? [tool])).map(
				(name): PermissionRule => ({ tool: name, pattern, effect: isException ? "allow" : "deny" }),
			),
		);
}
