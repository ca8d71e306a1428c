/**
 * Detects typos in an agent file that would make a restriction go unnoticed, and so give the agent more permissions
 * than its author meant. Each check throws an `AgentFileError`.
 */
import { AgentFileError } from "../agent.ts";
import { findClosestSpelling, hasSwappedLetters } from "../fields/nearest.ts";
import { normalizeFieldKey } from "../fields/spelling.ts";

export const RESTRICTING_FIELD_PATTERN: RegExp =
	/^[ \t]*(tools|disallowed[_-]?tools|permission[_-]?mode|permissions?|sandbox|run[_-]?on):/im;
const RESTRICTING_KEYS = ["disallowedTools", "permissionMode", "canDelegate", "sandbox_mode", "permission"];
/** Matches the normalized keys that people guess for `disallowedTools`. */
const OTHER_NAME_FOR_BANS = /^(deny|denied|ban(ned)?|block(ed)?|forbid(den)?|excluded?|disallow|disabled?|no)tools?$/;

/** Rejects a restriction without its colon, such as `tools read`, which could pass for more text of a description. */
export function rejectMissingColon(text: string, line: number): void {
	if (
		/^(tools|disallowedTools|permissionMode)\s*(=|\s[\w[][\w, [\]]*$)|^sandbox[ =]+(read-only|workspace-write)\s*$|^runOn[ =]/.test(
			text,
		)
	)
		throw new AgentFileError(line, `"${text.slice(0, 40)}" needs a colon after its key`);
}

/**
 * Rejects a restricting field that is indented by mistake, since it would become part of the previous field's value.
 */
export function rejectIndentedRestriction(key: string, line: number, valueLines: string[]): void {
	const first = valueLines[0]?.trim() ?? "";
	const opensBlock = /^([|>[{&#]|$)/.test(first) || (/^["']/.test(first) && !/.["']$/.test(first));
	if (opensBlock) return;
	const examplesEnd = valueLines.findLastIndex((text) => text.includes("</example>"));
	const index = valueLines.findIndex(
		(text, at) => at > Math.max(0, examplesEnd) && RESTRICTING_FIELD_PATTERN.test(text),
	);
	if (index !== -1) throw new AgentFileError(line + index, `this field is indented under "${key}"; remove the indent`);
}

/** Rejects an unknown key that resembles a restricting field. Ignoring `tols: read` would give the agent every tool. */
export function rejectMisspeltRestriction(written: string, line: number): void {
	const key = normalizeFieldKey(written);
	const shortKeys = key === "readonly" ? [] : ["tools", "readonly", "sandbox", "network", "writable", "runOn"];
	const meant =
		findClosestSpelling(key, shortKeys, 1) ??
		shortKeys.find((other) => hasSwappedLetters(key, normalizeFieldKey(other))) ??
		(OTHER_NAME_FOR_BANS.test(key) ? "disallowedTools" : undefined) ??
		RESTRICTING_KEYS.find((other) => key.length > 7 && findClosestSpelling(key, [normalizeFieldKey(other)], 2));
	if (!meant) return;
	if (normalizeFieldKey(meant) !== key && key !== "permissions")
		throw new AgentFileError(line, `there is no field "${written}"; did you mean "${meant}"?`);
	throw new AgentFileError(
		line,
		`"${written}" is a restriction that this folder's dialect does not have; move the file or remove the field`,
	);
}
