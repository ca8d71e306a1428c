/** Fills in the variables of an MCP server's configuration, as Claude Code and Copilot write them. */
import type { JsonObject } from "../../domain/job.ts";
import { mapTexts } from "../../util/text.ts";

/** `${NAME}`, `${NAME:-default}`, `${env:NAME}` and `${{ secrets.NAME }}`. */
const REFERENCE = /(?<!\$)\$\{(?:(?:env:)?(\w+)(?::-([^}]*))?|\{\s*(?:secrets|vars)\.(\w+)\s*\})\}/g;

/** This happens in the child, so that no value is in a consent or a record. A variable that is not set stays as written. */
export function withVariables(config: JsonObject): JsonObject {
	const filled = { ...config };
	for (const key of ["command", "args", "url", "cwd", "env", "headers"]) {
		const value = config[key];
		// pi fills these two itself, and would take a value's own `$` or `!` for more to fill.
		if (value !== undefined) filled[key] = mapTexts(value, (text) => fill(text, key === "env" || key === "headers"));
	}
	return filled;
}

function fill(value: string, leavesToPi: boolean): string {
	if (leavesToPi && value.startsWith("!")) return value;
	return value.replace(REFERENCE, (written, plain?: string, fallback?: string, secret?: string) => {
		const name = plain ?? secret ?? "";
		if (!process.env[name] && fallback !== undefined) return leavesToPi ? fallback.replace(/[$!]/g, "$$$&") : fallback;
		return leavesToPi ? `\${${name}}` : (process.env[name] ?? written);
	});
}
