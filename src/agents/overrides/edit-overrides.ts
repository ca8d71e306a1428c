/**
 * Edits one field of an agent's override in `subagent-isolation.json`. The file's text is edited directly, so that its
 * comments and formatting are kept.
 */
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { type MemberNode, type ObjectNode, parse, type ValueNode } from "@humanwhocodes/momoa";
import { withFileLock } from "../../util/file-lock.ts";
import { explainWriteErrors, replaceUserFile } from "../../util/files.ts";
import { realPath } from "../../util/paths.ts";
import { errorMessage, normalizeAgentName } from "../../util/text.ts";
import { normalizeFieldKey } from "../fields/spelling.ts";
import { decodeConfigFile, stripCodeFence } from "../formats/decode.ts";
import { isEmptySettingsText, parseJsonSettings } from "../formats/settings-file.ts";
import { parseOnOffOverride } from "./overrides.ts";

/** An edit to an agent's override: set its model, or disable or enable it. A `null` model clears the model override. */
export type AgentOverrideEdit = { key: "model"; value: string | null } | { key: "disabled"; value: boolean };

const SPELLINGS = { model: ["model", "models"], disabled: ["disabled", "disable", "enabled"] };

/** Whether an override already has the field that an edit sets, under any of the field's spellings. */
export const overrideHasField = (values: Record<string, unknown>, { key }: AgentOverrideEdit): boolean =>
	Object.keys(values).some((written) => SPELLINGS[key].includes(normalizeFieldKey(written)));

/**
 * Applies an edit to a `subagent-isolation.json` on disk, under a file lock, and creates the file if it is missing.
 * @param names All names of the agent. If the agent has no override yet, one is added under the first name.
 */
export async function editOverridesFile(file: string, names: string[], edit: AgentOverrideEdit): Promise<void> {
	// The file may be a symlink into the user's dotfiles, so the symlink's target is the file to lock.
	const path = realPath(file);
	explainWriteErrors(file, () => mkdirSync(dirname(path), { recursive: true }));
	await withFileLock(path, () => {
		const bytes = existsSync(path) ? readFileSync(path) : Buffer.alloc(0);
		let text: string;
		try {
			text = editOverridesText(stripCodeFence(decodeConfigFile(bytes)), names, edit);
		} catch (error) {
			throw new Error(`${file} was not changed: ${errorMessage(error)}. Fix it, and try again.`, { cause: error });
		}
		const saved = bytes.includes("\r") ? text.replaceAll("\n", "\r\n") : text;
		explainWriteErrors(file, () => replaceUserFile(path, saved));
	});
}

/** Returns the text of a `subagent-isolation.json` with the edit applied to every override under one of `names`. */
export function editOverridesText(written: string, names: string[], edit: AgentOverrideEdit): string {
	const text = isEmptySettingsText(written) ? `${written.trimEnd()}\n{}\n`.trimStart() : written;
	parseJsonSettings(text);
	const table = parse(text, { mode: "json5" }).body as ObjectNode;
	const entries = table.members.filter((member) =>
		names.map(normalizeAgentName).includes(normalizeAgentName(keyOf(member))),
	);
	if (entries.length === 0) return insertMember(text, table, `${JSON.stringify(names[0])}: { ${fieldText(edit)} }`);
	// Edit the last override first, so that the parsed text offsets of the earlier ones stay valid.
	return entries.reduceRight((edited, { value }) => editOverride(edited, value, edit), text);
}

function editOverride(text: string, entry: ValueNode, edit: AgentOverrideEdit): string {
	if (entry.type === "Object") {
		const fields = entry.members.filter((member) => SPELLINGS[edit.key].includes(normalizeFieldKey(keyOf(member))));
		const valueFor = (field: MemberNode): unknown =>
			normalizeFieldKey(keyOf(field)) === "enabled" ? !edit.value : edit.value;
		return fields.length === 0
			? insertMember(text, entry, fieldText(edit))
			: fields.reduceRight((edited, field) => replaceNode(edited, field.value, JSON.stringify(valueFor(field))), text);
	}
	// An override that is not an object is shorthand: either a model, or a value that turns the agent on or off.
	const isOn = "value" in entry ? parseOnOffOverride(entry.value) : undefined;
	const kept =
		isOn === undefined
			? `"model": ${text.slice(entry.loc.start.offset, entry.loc.end.offset)}`
			: fieldText({ key: "disabled", value: !isOn });
	const isSameField = entry.type === "Null" || (isOn !== undefined) === (edit.key === "disabled");
	const short = JSON.stringify(edit.key === "disabled" ? !edit.value : edit.value);
	return replaceNode(text, entry, isSameField ? short : `{ ${kept}, ${fieldText(edit)} }`);
}

/** Inserts a member at the start of a JSON object, where it cannot separate a comment from the comment's subject. */
function insertMember(text: string, { loc, members: [first] }: ObjectNode, member: string): string {
	const [before, after] = [text.slice(0, loc.start.offset + 1), text.slice(loc.start.offset + 1)];
	if (!first) {
		const isOutermost = loc.start.column === 1;
		return before + (isOutermost ? `\n  ${member}${/^\s*\n/.test(after) ? "" : "\n"}` : ` ${member} `) + after;
	}
	if (first.loc.start.line === loc.start.line) return `${before} ${member},${after}`;
	const indent = /[ \t]*$/.exec(text.slice(0, first.loc.start.offset))?.[0];
	const trailingComment = /^[ \t]*\/\/.*/.exec(after)?.[0] ?? "";
	return `${before}${trailingComment}\n${indent}${member},${after.slice(trailingComment.length)}`;
}

const keyOf = ({ name }: MemberNode): string => (name.type === "String" ? name.value : name.name);
const fieldText = ({ key, value }: AgentOverrideEdit): string => `"${key}": ${JSON.stringify(value)}`;
const replaceNode = (text: string, { loc }: ValueNode, value: string): string =>
	text.slice(0, loc.start.offset) + value + text.slice(loc.end.offset);
