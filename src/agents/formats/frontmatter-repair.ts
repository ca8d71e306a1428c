/** Quotes the frontmatter values that YAML would reject or misread. Empty comments keep the line numbers. */
import { attempt } from "../../util/debug.ts";
import { unquote } from "../fields/spelling.ts";
import { isDescription, type WrittenField } from "./frontmatter-outline.ts";
import { parseYaml, type YamlField } from "./yaml.ts";

const ANCHOR = /(?:^|[:,[-])[ \t]{0,8}&[\w-]+(?:\s|$)/m;
/** Most values, which are then spared a trial parse. */
const PLAIN_WORDS = /^ *\w[\w ,./-]*$/;
/** Valid YAML that does not mean what its writer did. */
const MISREAD = [
	/^[^"'\n]*["'].*\s#/m, // `echo "a # b"` has no comment.
	/^(?=.*,).*[()]/m, // `[Agent(a, b)]` has one item.
	/(^|[[,-]) *[!&?]/m, // `! grep x` has no tag.
	/^ *-\S|^( *)-.*\n\1 +-/m, // `-read`, and a dash that is indented further, start items.
	/\n *\n *[^\s#]/, // A blank line is no line break.
	/[，“”‘’]|[^\S \n]/, // Typographic commas, quotes and spaces count as plain ones.
];

export const usesAnchors = (fields: WrittenField[]): boolean =>
	fields.some((field) => !isDescription(field) && ANCHOR.test(field.lines.join("\n")));

export function repairFields(fields: WrittenField[]): YamlField[] {
	// Whoever writes anchors writes YAML, and means what YAML reads.
	const isStrict = usesAnchors(fields);
	return fields.map((field) => {
		const { key, line, lines } = field;
		const meant = isDescription(field) ? meantDescription(field) : isStrict ? undefined : meantValue(field);
		const repaired = meant === undefined ? lines : [JSON.stringify(meant), ...lines.slice(1).fill("#")];
		return { key, line, yaml: toYaml(key, repaired) };
	});
}

function toYaml(key: string, [first = "", ...rest]: string[]): string {
	// Indenting every line lets a bracket close in the first column. YAML forbids tabs as indent.
	const indented = rest.map((line) => ` ${line.replace(/^\t+/, (tabs) => "  ".repeat(tabs.length))}`);
	// A key such as `*` or `*.env` is meant as a pattern, and YAML would take it for an alias.
	const quoted = indented.map((line) => line.replace(/^( +)(\*[^:"]*):(?= |$)/, '$1"$2":'));
	return [`${JSON.stringify(key)}: ${first.trim()}`, ...quoted].join("\n");
}

/** Undefined for invalid YAML. */
function valueAsWritten({ key, line, lines }: WrittenField): unknown {
	return attempt(`parsing "${key}" as written`, () => parseYaml([{ key, line, yaml: toYaml(key, lines) }]).data[key]);
}

/** The description as prose, in which `: ` and ` #` are text. Undefined if it is validly quoted already. */
function meantDescription(field: WrittenField): string | undefined {
	const prose = field.lines
		.filter((line, index) => index === 0 || !line.startsWith("#"))
		.join("\n")
		.trim();
	if (/^["'|>]/.test(prose) && typeof valueAsWritten(field) === "string") return undefined;
	return prose.replace(/^[|>][+-]?\s*\n/, "").replace(/^(["'“])(.*)(?:\1|”)$/s, "$2");
}

/** The text or flat list that a field was meant as. Undefined if it needs no repair, or is beyond one. */
function meantValue(field: WrittenField): string | string[] | undefined {
	const written = field.lines.join("\n");
	if (PLAIN_WORDS.test(written)) return undefined;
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
	// Such as `"Read", "Grep"`, or a command that starts with a quoted path.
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
