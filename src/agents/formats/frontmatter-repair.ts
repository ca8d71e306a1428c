/**
 * Quotes the frontmatter values that a YAML parser would reject or misread. A repaired value is padded with empty
 * comment lines, so that line numbers in error messages stay right.
 */
import { tryOrLog } from "../../util/debug.ts";
import { unquote } from "../fields/spelling.ts";
import { isDescriptionField, type RawFrontmatterField } from "./frontmatter-outline.ts";
import { parseYamlFields, type YamlField } from "./yaml.ts";

const ANCHOR = /(?:^|[:,[-])[ \t]{0,8}&[\w-]+(?:\s|$)/m;
/** Matches a value made of plain words. Most values are, and they need no trial parse or repair. */
const PLAIN_WORDS = /^ *\w[\w ,./-]*$/;
/** Patterns for frontmatter values that are valid YAML, but that YAML reads differently from what the author meant. */
const MISREAD = [
	/^[^"'\n]*["'].*\s#/m, // In `echo "a # b"`, the `#` is not meant as a comment.
	/^(?=.*,).*[()]/m, // `[Agent(a, b)]` is meant as a list of one item.
	/(^|[[,-]) *[!&?]/m, // In `! grep x`, the `!` is not meant as a YAML tag.
	/^ *-\S|^( *)-.*\n\1 +-/m, // `-read` and an over-indented dash are both meant to start list items.
	/\n *\n *[^\s#]/, // A blank line inside a value is not meant as a line break.
	/[，“”‘’]|[^\S \n]/, // Typographic commas, quotes and spaces are meant as their ASCII forms.
];
/**
 * Matches a shell command that YAML would read as a list or a map: `[ -f out.txt ]`, `[[ $a == b ]]` or `{ a; b; }`. A
 * test must have an operator, because the list `[ make ]` would, as a command, always pass.
 */
const BRACKETED_COMMAND = /^\[\[? +(! +)?(-[a-zA-Z]|.* (==?|!=|=~|-(eq|ne|lt|le|gt|ge|nt|ot|ef))) .* \]|^\{ .*; *\}/;

export const usesYamlAnchors = (fields: RawFrontmatterField[]): boolean =>
	fields.some((field) => !isDescriptionField(field) && ANCHOR.test(field.lines.join("\n")));

export function repairFrontmatterFields(fields: RawFrontmatterField[]): YamlField[] {
	// An author who uses YAML anchors knows YAML, so in such a file only the description is repaired.
	const isStrict = usesYamlAnchors(fields);
	return fields.map((field) => {
		const { key, line, lines } = field;
		const intended = isDescriptionField(field)
			? intendedDescription(field)
			: isStrict
				? undefined
				: intendedValue(field);
		const repaired = intended === undefined ? lines : [JSON.stringify(intended), ...lines.slice(1).fill("#")];
		return { key, line, yaml: toYaml(key, repaired) };
	});
}

function toYaml(key: string, [first = "", ...rest]: string[]): string {
	// Indenting every line makes a closing bracket in column one valid. Tabs become spaces, as YAML forbids tab indents.
	const indented = rest.map((line) => ` ${line.replace(/^\t+/, (tabs) => "  ".repeat(tabs.length))}`);
	// A key such as `*` or `*.env` is meant as a glob, so it is quoted. Unquoted, YAML would read it as an alias.
	const quoted = indented.map((line) => line.replace(/^( +)(\*[^:"]*):(?= |$)/, '$1"$2":'));
	return [`${JSON.stringify(key)}: ${first.trim()}`, ...quoted].join("\n");
}

/** Parses a frontmatter field's value without repairing it. Returns undefined if the value is invalid YAML. */
function valueAsWritten({ key, line, lines }: RawFrontmatterField): unknown {
	return tryOrLog(
		`parsing "${key}" as written`,
		() => parseYamlFields([{ key, line, yaml: toYaml(key, lines) }]).data[key],
	);
}

/**
 * Reads the `description` field as prose, in which `: ` and ` #` are ordinary text. Returns undefined if the
 * description is already a valid quoted or block string.
 */
function intendedDescription(field: RawFrontmatterField): string | undefined {
	const prose = field.lines
		.filter((line, index) => index === 0 || !line.startsWith("#"))
		.join("\n")
		.trim();
	if (/^["'|>]/.test(prose) && typeof valueAsWritten(field) === "string") return undefined;
	return prose.replace(/^[|>][+-]?\s*\n/, "").replace(/^(["'“])(.*)(?:\1|”)$/s, "$2");
}

/**
 * Returns the string or flat list that the author meant a frontmatter value to be. Returns undefined if the value needs
 * no repair or cannot be repaired.
 */
function intendedValue(field: RawFrontmatterField): string | string[] | undefined {
	const written = field.lines.join("\n");
	if (PLAIN_WORDS.test(written)) return undefined;
	const command = /^(check|setup)$/i.test(field.key) ? field.lines.map(withoutComment).join(" ").trim() : "";
	if (BRACKETED_COMMAND.test(command)) return command;
	const isValid = valueAsWritten(field) !== undefined;
	if (isValid && !MISREAD.some((pattern) => pattern.test(written))) return undefined;

	const lines = field.lines.map(withoutComment);
	const [onKeyLine] = lines;
	const filled = lines.filter(Boolean);
	const text = filled.join(" ");
	if (/^\[[^[\]{}"']*\]$/.test(text) && !text.includes(": ")) return splitOutsideBrackets(text.slice(1, -1));
	if (text && !onKeyLine && filled.every((line) => /^-\s*[^\s"'[{|>]/.test(line) && !/:( |$)/.test(line)))
		return filled.map((line) => line.slice(1).trim());
	const isPlain = !(onKeyLine ? /^["'[{|>]/ : /^["'[{-]|:( |$)/).test(text);
	if (isPlain) return /^(null|~)$/.test(text) ? "" : unquote(text);
	// A value with only its first part quoted, such as `"Read", "Grep"` or `"my dir/run" -x`, is kept as one string.
	const startsWithQuotedPart = /^["']/.test(text) && text.split(text.charAt(0)).length % 2 === 1;
	return !isValid && filled.length === 1 && startsWithQuotedPart ? text : undefined;
}

function splitOutsideBrackets(text: string): string[] {
	return (text.match(/(?:\([^)]*\)|[^,，])+/g) ?? []).map((item) => item.trim()).filter(Boolean);
}

function withoutComment(line: string): string {
	const [, beforeComment = line] = /^((?:"[^"]*"|'[^']*'|[^"'])*?)(?:^|\s)#/.exec(line) ?? [];
	return beforeComment.trim();
}
