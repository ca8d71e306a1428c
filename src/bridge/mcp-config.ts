/** Fills in the variables of an MCP server's configuration, as Claude Code and Copilot write them. */
import type { JsonValue } from "@earendil-works/pi-ai";
import type { JsonObject } from "../domain/job.ts";
import { isRecord } from "../util/text.ts";

/** `${NAME}`, `${NAME:-default}`, `${env:NAME}` and `${{ secrets.NAME }}`. */
const REFERENCE = /(?<!\$)\$\{(?:(?:env:)?(\w+)(?::-([^}]*))?|\{\s*(?:secrets|vars)\.(\w+)\s*\})\}/g;

/** This happens in the child, so that no value is in a consent or a record. A variable that is not set stays as written. */
export function withVariables(config: JsonObject): JsonObject {
	const filled = { ...config };
	for (const key of ["command", "args", "url", "cwd", "env", "headers"]) {
		const value = config[key];
		// pi fills these two itself, and would take a value's own `$` or `!` for more to fill.
		if (value !== undefined) filled[key] = fill(value, key === "env" || key === "headers");
	}
	return filled;
}

function fill(value: JsonValue, leavesToPi: boolean): JsonValue {
	if (Array.isArray(value)) return value.map((item) => fill(item, leavesToPi));
	if (isRecord(value))
		return Object.fromEntries(Object.entries(value as JsonObject).map(([key, item]) => [key, fill(item, leavesToPi)]));
	if (typeof value !== "string" || (leavesToPi && value.startsWith("!"))) return value;
	return value.replace(REFERENCE, (written, plain?: string, fallback?: string, secret?: string) => {
		const name = plain ?? secret ?? "";
		if (!process.env[name] && fallback !== undefined) return leavesToPi ? fallback.replace(/[$!]/g, "$$$&") : fallback;
		return leavesToPi ? `\${${name}}` : (process.env[name] ?? written);
	});
}
