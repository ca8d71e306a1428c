/**
 * Finds the lines that each frontmatter field spans, and reads no value. YAML cannot tell this in the many published
 * files whose description is unquoted prose, with `user:` lines and `---` rules of its own.
 */
import { FileError } from "../agent.ts";
import { fieldKey } from "../fields/spelling.ts";
import { RESTRICTION_LINE, rejectIndentedRestriction, rejectMissingColon } from "../reading/lost-restrictions.ts";

export interface WrittenField {
	key: string;
	line: number;
	/** What follows the colon, then each line up to the next field. */
	lines: string[];
}

export interface Outline {
	fields: WrittenField[];
	body: string;
}

/** Keys that end a description which has run over several unindented lines. */
const KNOWN_KEYS = new Set(
	`name description tools allowedtools disallowedtools model thinking effort reasoningeffort skills candelegate
	contextfiles omitclaudemd background isolation keepprocesses maxturns maxcostusd permissionmode check hooks mcpservers
	memory color mode permission permissions steps maxsteps disable disabled hidden temperature tags version`.split(
		/\s+/,
	),
);
/** Labels in a description's examples, which are not keys. Lower-case `context` is left out, as skills have that key. */
const DIALOGUE = /^([Uu]ser|[Aa]ssistant|[Hh]uman|Context|[Ee]xamples?|[Cc]ommentary|Note|https?)$/;
const KEY_LINE = /^(["']?)([\p{L}_$][\p{L}\p{N}_ .-]{0,39}?)\1[ \t]*[:：](.*)$/su;
const FENCE = /^(-{3,}|\.\.\.)\s*$/;

/** Returns undefined for a file without frontmatter. */
export function outlineFrontmatter(text: string): Outline | undefined {
	// Blank lines and comments may stand before the opening fence.
	const opening = /^(?:\s|<!--(?:(?!-->).)*-->)*-{3,}[ \t]*([^\n]*)\n/s.exec(text);
	if (!opening) return undefined;
	const firstLine = opening[0].split("\n").length;
	if (!/^(ya?ml|#.*)?$/i.test(opening[1]?.trim() ?? "")) {
		throw new FileError(firstLine - 1, `frontmatter must be YAML, but this is marked "${opening[1]?.trim()}"`);
	}

	const fields: WrittenField[] = [];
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
		const current = fields.at(-1);

		if (start < exampleEnd) {
			current?.lines.push(line);
		} else if (!FENCE.test(line) || (current && isDescription(current) && restrictionsFollow(text.slice(offset)))) {
			addLine(fields, line, number);
		} else {
			for (const field of fields) rejectIndentedRestriction(field.key, field.line, field.lines);
			return { fields, body: text.slice(offset) };
		}

		const inDescription = fieldKey(fields.at(-1)?.key ?? "") === "description";
		// Only an example that opens a line, or ends one, is a block; a description may just mention the tag.
		if (inDescription && /^<example>|<example>\s*(Context:.*)?$/.test(line) && !line.includes("</example>")) {
			exampleEnd = endOfExample(text, offset);
		}
	}
	throw new FileError(firstLine - 1, "the frontmatter is never closed; end it with a line of ---");
}

/** A `---` in a description is a horizontal rule, and not the closing fence, if restrictions and another one follow. */
function restrictionsFollow(rest: string): boolean {
	const next = /^(.*?)^---\s*$/ms.exec(rest.slice(0, 8192))?.[1] ?? "";
	return RESTRICTION_LINE.test(next) && !/^(#|```)/m.test(next);
}

/** Where the example that is open at `from` closes, or 0 if it does not before the frontmatter ends. */
function endOfExample(text: string, from: number): number {
	const end = text.indexOf("</example>", from);
	const inside = text.slice(from, end);
	return end === -1 || (/^---\s*$/m.test(inside) && /^(tools|model|color):|<example>/im.test(inside)) ? 0 : end;
}

function addLine(fields: WrittenField[], line: string, number: number): void {
	const current = fields.at(-1);
	const [, , key, rest] = KEY_LINE.exec(line.replace(/\u00a0/g, " ")) ?? [];
	if (key === undefined) rejectMissingColon(line, number);
	if (key !== undefined && rest !== undefined && startsField(key, current)) {
		fields.push({ key, line: number, lines: [rest] });
	} else if (current && (isDescription(current) || /^([\s#[\]{}"'-]|$)/.test(line))) {
		current.lines.push(line);
	} else if (!/^\s*(#|$)/.test(line)) {
		throw new FileError(number, `expected "key: value", but found "${line.trim().slice(0, 40)}"`);
	}
}

/** Whether a `key:` line starts a field, or is more prose of the description above it. */
function startsField(key: string, current: WrittenField | undefined): boolean {
	if (!current || !isDescription(current)) return true;
	if (KNOWN_KEYS.has(fieldKey(key))) return true;
	const hasUnindentedProse = current.lines.slice(1).some((line) => /^[^\s#]/.test(line));
	return !DIALOGUE.test(key) && (hasUnindentedProse ? /^[a-z][\w-]*$/.test(key) : !key.includes(" "));
}

export const isDescription = (field: WrittenField): boolean => fieldKey(field.key) === "description";
