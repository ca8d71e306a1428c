/**
 * Splits a Markdown agent into fields and body. Many published files are not valid YAML, so the top level is read
 * line by line, and only a value with structure goes to a YAML parser.
 */
import { FileError } from "./agent.ts";
import { type Document, type Field, Fields } from "./fields.ts";
import { fieldKey } from "./spelling.ts";
import { type RawField, readValues } from "./yaml-values.ts";

/** Keys that end a description which has run over several unindented lines. */
const KNOWN_KEYS = new Set(
	`name description tools allowedtools disallowedtools model thinking effort reasoningeffort skills candelegate
	contextfiles omitclaudemd background isolation keepprocesses maxturns maxcostusd permissionmode check hooks mcpservers
	memory color mode permission permissions steps maxsteps disable disabled hidden temperature tags version`.split(
		/\s+/,
	),
);
/** Words that start a line of an example. A lower-case `context` is a field of skills. */
const DIALOGUE = /^([Uu]ser|[Aa]ssistant|[Hh]uman|Context|[Ee]xamples?|[Cc]ommentary|Note|https?)$/;
const KEY_LINE = /^(["']?)([\p{L}_$][\p{L}\p{N}_ .-]{0,39}?)\1[ \t]*[:：](.*)$/su;
const RESTRICTION = /^[ \t]*(tools|disallowed[_-]?tools|permission[_-]?mode|permissions?):/im;
const FENCE = /^(-{3,}|\.\.\.)\s*$/;

/** Returns undefined for a file without frontmatter. */
export function parseMarkdown(text: string): Document | undefined {
	// Blank lines and comments may stand before the opening fence.
	const opening = /^(?:\s|<!--(?:(?!-->).)*-->)*-{3,}[ \t]*([^\n]*)\n/s.exec(text);
	if (!opening) return undefined;
	const firstLine = opening[0].split("\n").length;
	if (!/^(ya?ml|#.*)?$/i.test(opening[1]?.trim() ?? "")) {
		throw new FileError(firstLine - 1, `frontmatter must be YAML, but this is marked "${opening[1]?.trim()}"`);
	}

	const raw: RawField[] = [];
	let indent: string | undefined;
	let offset = opening[0].length;
	let exampleEnd = 0;
	for (let number = firstLine; offset < text.length; number++) {
		const start = offset;
		const end = text.indexOf("\n", start);
		offset = end === -1 ? text.length : end + 1;
		const whole = text.slice(start, end === -1 ? undefined : end);
		if (indent === undefined && /^\s*[^\s#]/.test(whole)) indent = /^\s*/.exec(whole)?.[0];
		const line = indent && whole.startsWith(indent) ? whole.slice(indent.length) : whole;
		const current = raw.at(-1);

		if (start < exampleEnd) current?.lines.push(line);
		else if (FENCE.test(line) && !(current && isDescription(current) && fieldsGoOn(text.slice(offset))))
			return { fields: new Fields(readAll(raw)), body: text.slice(offset).trim() };
		else addLine(raw, line, number);

		const inDescription = fieldKey(raw.at(-1)?.key ?? "") === "description";
		// Only an example that opens a line, or ends one, is a block; a description may just mention the tag.
		if (inDescription && /^<example>|<example>\s*(Context:.*)?$/.test(line) && !line.includes("</example>")) {
			exampleEnd = endOfExample(text, offset);
		}
	}
	throw new FileError(firstLine - 1, "the frontmatter is never closed; end it with a line of ---");
}

/** Whether what looks like the end is a rule drawn in a description, with restrictions and the real end after it. */
function fieldsGoOn(rest: string): boolean {
	const next = /^(.*?)^---\s*$/ms.exec(rest.slice(0, 8192))?.[1] ?? "";
	return RESTRICTION.test(next) && !/^(#|```)/m.test(next);
}

/** Where the example that is open at `from` closes, or 0 if it does not before the frontmatter ends. */
function endOfExample(text: string, from: number): number {
	const end = text.indexOf("</example>", from);
	const inside = text.slice(from, end);
	return end === -1 || (/^---\s*$/m.test(inside) && /^(tools|model|color):|<example>/im.test(inside)) ? 0 : end;
}

function addLine(raw: RawField[], line: string, number: number): void {
	const current = raw.at(-1);
	const [, , key, rest] = KEY_LINE.exec(line.replace(/\u00a0/g, " ")) ?? [];
	// After a description this would pass for prose, and the restriction would be lost.
	if (/^(tools|disallowedTools|permissionMode)\s*(=|\s[\w[][\w, [\]]*$)/.test(line) && key === undefined) {
		throw new FileError(number, `"${line.slice(0, 40)}" needs a colon after its key`);
	}
	if (key !== undefined && rest !== undefined && startsField(key, current)) {
		raw.push({ key, line: number, lines: [rest] });
	} else if (current && (isDescription(current) || /^([\s#[\]{}"'-]|$)/.test(line))) {
		current.lines.push(line);
	} else if (!/^\s*(#|$)/.test(line)) {
		throw new FileError(number, `expected "key: value", but found "${line.trim().slice(0, 40)}"`);
	}
}

function startsField(key: string, current: RawField | undefined): boolean {
	if (!current || !isDescription(current)) return true;
	if (KNOWN_KEYS.has(fieldKey(key))) return true;
	const hasSpilled = current.lines.slice(1).some((line) => /^[^\s#]/.test(line));
	return !DIALOGUE.test(key) && (hasSpilled ? /^[a-z][\w-]*$/.test(key) : !key.includes(" "));
}

const isDescription = (field: RawField): boolean => fieldKey(field.key) === "description";

function readAll(raw: RawField[]): Field[] {
	for (const field of raw) rejectSwallowedField(field);
	return readValues(raw);
}

/** A restriction that is indented by mistake would become part of the value above it, and be lost. */
function rejectSwallowedField(field: RawField): void {
	const first = field.lines[0]?.trim() ?? "";
	const opensBlock = /^([|>[{&#]|$)/.test(first) || (/^["']/.test(first) && !/.["']$/.test(first));
	const examplesEnd = field.lines.findLastIndex((line) => line.includes("</example>"));
	const index = opensBlock
		? -1
		: field.lines.findIndex((line, at) => at > Math.max(0, examplesEnd) && RESTRICTION.test(line));
	if (index !== -1) {
		throw new FileError(field.line + index, `this field is indented under "${field.key}"; remove the indent`);
	}
}
