/**
 * Splits frontmatter into the lines that belong to each field, without parsing any value. A YAML parser cannot do this
 * for the many published agent files whose description is unquoted prose that contains `user:` lines and `---` rules.
 */
import { AgentFileError } from "../agent.ts";
import { normalizeFieldKey } from "../fields/spelling.ts";
import {
	RESTRICTING_FIELD_PATTERN,
	rejectIndentedRestriction,
	rejectMissingColon,
} from "../reading/lost-restrictions.ts";

/** One top-level frontmatter field as unparsed text, with the number of its first line. */
export interface RawFrontmatterField {
	key: string;
	line: number;
	/** The text after the key's colon, followed by each line up to the next field. */
	lines: string[];
}

export interface FrontmatterOutline {
	fields: RawFrontmatterField[];
	body: string;
}

/** Normalized keys that always start a new field, even after a description that spans several unindented lines. */
const KNOWN_KEYS = new Set(
	`name description tools allowedtools disallowedtools model thinking effort reasoningeffort skills candelegate
	contextfiles omitclaudemd background isolation keepprocesses maxturns maxcostusd permissionmode check hooks mcpservers
	memory color mode permission permissions steps maxsteps disable disabled hidden temperature tags version`.split(
		/\s+/,
	),
);
/**
 * Matches labels such as `user:` in a description's example dialogues, which look like keys but are not. Lower-case
 * `context` is not matched, because skills have a field with that key.
 */
const DIALOGUE = /^([Uu]ser|[Aa]ssistant|[Hh]uman|Context|[Ee]xamples?|[Cc]ommentary|Note|https?)$/;
const KEY_LINE = /^(["']?)([\p{L}_$][\p{L}\p{N}_ .-]{0,39}?)\1[ \t]*[:：](.*)$/su;
const FENCE = /^(-{3,}|\.\.\.)\s*$/;

/** Splits a Markdown file into unparsed frontmatter fields and a body. Returns undefined if it has no frontmatter. */
export function outlineFrontmatter(text: string): FrontmatterOutline | undefined {
	// Blank lines and HTML comments are allowed before the frontmatter's opening `---`.
	const opening = /^(?:\s|<!--(?:(?!-->).)*-->)*-{3,}[ \t]*([^\n]*)\n/s.exec(text);
	if (!opening) return undefined;
	const firstLine = opening[0].split("\n").length;
	if (!/^(ya?ml|#.*)?$/i.test(opening[1]?.trim() ?? "")) {
		throw new AgentFileError(firstLine - 1, `frontmatter must be YAML, but this is marked "${opening[1]?.trim()}"`);
	}

	const fields: RawFrontmatterField[] = [];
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
		} else if (
			!FENCE.test(line) ||
			(current && isDescriptionField(current) && restrictionsFollow(text.slice(offset)))
		) {
			addLine(fields, line, number);
		} else {
			for (const field of fields) rejectIndentedRestriction(field.key, field.line, field.lines);
			return { fields, body: text.slice(offset) };
		}

		const inDescription = normalizeFieldKey(fields.at(-1)?.key ?? "") === "description";
		// An `<example>` tag opens a block only at the start or end of a line. Elsewhere the description just mentions it.
		if (inDescription && /^<example>|<example>\s*(Context:.*)?$/.test(line) && !line.includes("</example>")) {
			exampleEnd = endOfExample(text, offset);
		}
	}
	throw new AgentFileError(firstLine - 1, "the frontmatter is never closed; end it with a line of ---");
}

/**
 * Whether `rest` has a restricting field before its next `---` line. If so, the `---` just before `rest` is a
 * horizontal rule inside the description, and does not close the frontmatter.
 */
function restrictionsFollow(rest: string): boolean {
	const next = /^(.*?)^---\s*$/ms.exec(rest.slice(0, 8192))?.[1] ?? "";
	return RESTRICTING_FIELD_PATTERN.test(next) && !/^(#|```)/m.test(next);
}

/** Returns the offset of the `</example>` that closes the block open at `from`, or 0 if the frontmatter ends first. */
function endOfExample(text: string, from: number): number {
	const end = text.indexOf("</example>", from);
	const inside = text.slice(from, end);
	return end === -1 || (/^---\s*$/m.test(inside) && /^(tools|model|color):|<example>/im.test(inside)) ? 0 : end;
}

function addLine(fields: RawFrontmatterField[], line: string, number: number): void {
	const current = fields.at(-1);
	const [, , key, rest] = KEY_LINE.exec(line.replace(/\u00a0/g, " ")) ?? [];
	if (key === undefined) rejectMissingColon(line, number);
	if (key !== undefined && rest !== undefined && startsField(key, current)) {
		fields.push({ key, line: number, lines: [rest] });
	} else if (current && (isDescriptionField(current) || /^([\s#[\]{}"'-]|$)/.test(line))) {
		current.lines.push(line);
	} else if (!/^\s*(#|$)/.test(line)) {
		throw new AgentFileError(number, `expected "key: value", but found "${line.trim().slice(0, 40)}"`);
	}
}

/** Whether a `key:` line starts a new frontmatter field, rather than continuing the description above it. */
function startsField(key: string, current: RawFrontmatterField | undefined): boolean {
	if (!current || !isDescriptionField(current)) return true;
	if (KNOWN_KEYS.has(normalizeFieldKey(key))) return true;
	const hasUnindentedProse = current.lines.slice(1).some((line) => /^[^\s#]/.test(line));
	return !DIALOGUE.test(key) && (hasUnindentedProse ? /^[a-z][\w-]*$/.test(key) : !key.includes(" "));
}

export const isDescriptionField = (field: RawFrontmatterField): boolean =>
	normalizeFieldKey(field.key) === "description";
