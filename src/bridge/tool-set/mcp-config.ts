/** Expands environment variables in an MCP server's configuration, in the syntax of Claude Code and Copilot. */
import type { JsonObject } from "../../domain/job.ts";
import { mapStringsDeep } from "../../util/text.ts";

/** Matches a reference to a variable: `${NAME}`, `${NAME:-default}`, `${env:NAME}` or `${{ secrets.NAME }}`. */
const VARIABLE_REFERENCE = /(?<!\$)\$\{(?:(?:env:)?(\w+)(?::-([^}]*))?|\{\s*(?:secrets|vars)\.(\w+)\s*\})\}/g;

/**
 * Expands the variable references in an MCP server's configuration, and leaves those of unset variables as written. The
 * expansion happens in the child, so that no secret value ends up in a consent prompt or a stored record.
 */
export function expandMcpVariables(config: JsonObject): JsonObject {
	const expanded = { ...config };
	for (const key of ["command", "args", "url", "cwd", "env", "headers"]) {
		const value = config[key];
		// pi expands `env` and `headers` itself, so their references are only rewritten to pi's syntax. If they were
		// expanded here too, pi would treat a `$` or `!` inside a variable's value as more to expand.
		if (value !== undefined)
			expanded[key] = mapStringsDeep(value, (text) => expand(text, key === "env" || key === "headers"));
	}
	return expanded;
}

function expand(value: string, isExpandedByPi: boolean): string {
	if (isExpandedByPi && value.startsWith("!")) return value;
	return value.replace(VARIABLE_REFERENCE, (written, plain?: string, fallback?: string, secret?: string) => {
		const name = plain ?? secret ?? "";
		if (!process.env[name] && fallback !== undefined)
			return isExpandedByPi ? fallback.replace(/[$!]/g, "$$$&") : fallback;
		return isExpandedByPi ? `\${${name}}` : (process.env[name] ?? written);
	});
}
