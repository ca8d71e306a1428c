/**
 * Detects typos in an agent file that would make a restriction go unnoticed, and so give the agent more permissions
 * than its author meant. Each check throws an `AgentFileError`.
 */
import { FileError } from "../agent.ts";
import { nearest } from "../fields/nearest.ts";
import { fieldKey } from "../fields/spelling.ts";

export const RESTRICTING_FIELD_PATTERN: RegExp =
	/^[ \t]*(tools|disallowed[_-]?tools|permission[_-]?mode|permissions?|sandbox|run[_-]?on):/im;
const RESTRICTING_KEYS = ["disallowedTools", "permissionMode", "canDelegate", "sandbox_mode", "permission"];

/** Rejects a restriction without its colon, such as `tools read`, which could pass for more text of a description. */
export function rejectMissingColon(text: string, line: number): void {
	if (
		/^(tools|disallowedTools|permissionMode)\s*(=|\s[\w[][\w, [\]]*$)|^sandbox[ =]+(read-only|workspace-write)\s*$|^runOn[ =]/.test(
			text,
		)
	)
		throw new FileError(line, `"${text.slice(0, 40)}" needs a colon after its key`);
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
	if (index !== -1) throw new FileError(line + index, `this field is indented under "${key}"; remove the indent`);
}

/** Rejects an unknown key that resembles a restricting field. Ignoring `tols: read` would give the agent every tool. */
export function rejectMisspeltRestriction(written: string, line: number): void {
	const key = fieldKey(written);
	const meant =
		nearest(key, key === "readonly" ? [] : ["tools", "readonly", "sandbox", "network", "runOn"], 1) ??
		RESTRICTING_KEYS.find((other) => key.length > 7 && nearest(key, [fieldKey(other)], 2));
	if (!meant) return;
	if (fieldKey(meant) !== key && key !== "permissions")
		throw new FileError(line, `there is no field "${written}"; did you mean "${meant}"?`);
	throw new FileError(
		line,
		`"${written}" is a restriction that this folder's dialect does not have; move the file or remove the field`,
	);
}
