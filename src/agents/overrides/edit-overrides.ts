/** Changes one field of an entry in `subagent-isolation.json`, and leaves every other character, comments included. */
import { existsSync, mkdirSync, readFileSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { type MemberNode, type ObjectNode, parse, type ValueNode } from "@humanwhocodes/momoa";
import { withFileLock } from "../../util/file-lock.ts";
import { replaceFile, writing } from "../../util/files.ts";
import { realPath } from "../../util/paths.ts";
import { errorMessage, nameKey } from "../../util/text.ts";
import { fieldKey } from "../fields/spelling.ts";
import { decodeText, withoutCodeFence } from "../formats/decode.ts";
import { isEmptySettings, parseSettings } from "../formats/settings-file.ts";
import { switchIn } from "./overrides.ts";

/** A model of null is as good as none. */
export type Change = { key: "model"; value: string | null } | { key: "disabled"; value: boolean };

const SPELLINGS = { model: ["model", "models"], disabled: ["disabled", "disable", "enabled"] };

/** Whether an entry has the field already, in any spelling. */
export const setsField = (values: Record<string, unknown>, { key }: Change): boolean =>
	Object.keys(values).some((written) => SPELLINGS[key].includes(fieldKey(written)));

/** @param names Those of the agent. A new entry gets the first. */
export async function changeOverrides(file: string, names: string[], change: Change): Promise<void> {
	// The file may be a link into the user's dotfiles.
	const path = realPath(file);
	writing(file, () => mkdirSync(dirname(path), { recursive: true }));
	await withFileLock(path, () => {
		const bytes = existsSync(path) ? readFileSync(path) : Buffer.alloc(0);
		let text: string;
		try {
			text = withChange(withoutCodeFence(decodeText(bytes)), names, change);
		} catch (error) {
			throw new Error(`${file} was not changed: ${errorMessage(error)}. Fix it, and try again.`, { cause: error });
		}
		const saved = bytes.includes("\r") ? text.replaceAll("\n", "\r\n") : text;
		writing(file, () => replaceFile(path, saved, statSync(path, { throwIfNoEntry: false })?.mode));
	});
}

export function withChange(written: string, names: string[], change: Change): string {
	const text = isEmptySettings(written) ? `${written.trimEnd()}\n{}\n`.trimStart() : written;
	parseSettings(text);
	const table = parse(text, { mode: "json5" }).body as ObjectNode;
	const entries = table.members.filter((member) => names.map(nameKey).includes(nameKey(keyOf(member))));
	if (entries.length === 0) return withMember(text, table, `${JSON.stringify(names[0])}: { ${fieldText(change)} }`);
	// From the last, so that the places of the others stay as they were parsed.
	return entries.reduceRight((edited, { value }) => withChangedEntry(edited, value, change), text);
}

function withChangedEntry(text: string, entry: ValueNode, change: Change): string {
	if (entry.type === "Object") {
		const fields = entry.members.filter((member) => SPELLINGS[change.key].includes(fieldKey(keyOf(member))));
		const valueFor = (field: MemberNode): unknown =>
			fieldKey(keyOf(field)) === "enabled" ? !change.value : change.value;
		return fields.length === 0
			? withMember(text, entry, fieldText(change))
			: fields.reduceRight((edited, field) => replaced(edited, field.value, JSON.stringify(valueFor(field))), text);
	}
	// An entry that is no object is short for a model, or for on and off.
	const isOn = "value" in entry ? switchIn(entry.value) : undefined;
	const kept =
		isOn === undefined
			? `"model": ${text.slice(entry.loc.start.offset, entry.loc.end.offset)}`
			: fieldText({ key: "disabled", value: !isOn });
	const isSameField = entry.type === "Null" || (isOn !== undefined) === (change.key === "disabled");
	const short = JSON.stringify(change.key === "disabled" ? !change.value : change.value);
	return replaced(text, entry, isSameField ? short : `{ ${kept}, ${fieldText(change)} }`);
}

/** The member goes first, where it parts no comment from what that is about. */
function withMember(text: string, { loc, members: [first] }: ObjectNode, member: string): string {
	const [before, after] = [text.slice(0, loc.start.offset + 1), text.slice(loc.start.offset + 1)];
	if (!first) {
		const isOutermost = loc.start.column === 1;
		return before + (isOutermost ? `\n  ${member}${/^\s*\n/.test(after) ? "" : "\n"}` : ` ${member} `) + after;
	}
	if (first.loc.start.line === loc.start.line) return `${before} ${member},${after}`;
	const indent = /[ \t]*$/.exec(text.slice(0, first.loc.start.offset))?.[0];
	const remark = /^[ \t]*\/\/.*/.exec(after)?.[0] ?? "";
	return `${before}${remark}\n${indent}${member},${after.slice(remark.length)}`;
}

const keyOf = ({ name }: MemberNode): string => (name.type === "String" ? name.value : name.name);
const fieldText = ({ key, value }: Change): string => `"${key}": ${JSON.stringify(value)}`;
const replaced = (text: string, { loc }: ValueNode, value: string): string =>
	text.slice(0, loc.start.offset) + value + text.slice(loc.end.offset);
