/** The value of each top-level frontmatter field. A plain value stays the text that was written, so 4.10 is not 4.1. */
import { parseFrontmatter } from "@earendil-works/pi-coding-agent";
import { errorMessage } from "../util/text.ts";
import { FileError } from "./agent.ts";
import type { Field } from "./fields.ts";
import { fieldKey, unquote } from "./spelling.ts";

export interface RawField {
	key: string;
	line: number;
	/** What follows the colon, then each line up to the next field. */
	lines: string[];
}

const ANCHOR = /(?:^|[:,[-])[ \t]{0,8}&[\w-]+(?:\s|$)/m;

export function readValues(raw: RawField[]): Field[] {
	const structured = raw.filter((field) => fieldKey(field.key) !== "description");
	const [first] = structured;
	// An alias needs the whole document. The parser refuses one that multiplies.
	const shared =
		first && structured.some((field) => ANCHOR.test(field.lines.join("\n")))
			? parseYaml(structured.map(asYaml).join("\n"), first.line)
			: undefined;
	return raw.map((field) => {
		const { key, line } = field;
		if (shared && structured.includes(field)) return { key, line, value: shared[key] };
		// Lazy, so that a field which nothing reads costs no time and cannot break the file.
		let cached: { value: unknown } | undefined;
		return {
			key,
			line,
			get value(): unknown {
				cached ??= { value: readValue(field) };
				return cached.value;
			},
		};
	});
}

function readValue(field: RawField): unknown {
	if (fieldKey(field.key) === "description") return readDescription(field);
	const lines = field.lines.map(withoutComment).filter((line) => line !== "");
	const text = lines.join(" ");
	const startsOnKeyLine = withoutComment(field.lines[0] ?? "") !== "";

	if (/^(null|~)?$/.test(text)) return null;
	if (/^("[^"\\]*"|'[^']*')$/.test(text) && lines.length === 1) return unquote(text);
	// Lists of plain items. YAML would split `[Agent(a, b)]` at the comma, and take `*` for an alias.
	if (/^\[[^[\]{}"']*\]$/.test(text) && !/: /.test(text)) return splitOutsideBrackets(text.slice(1, -1));
	if (!startsOnKeyLine && lines.every((line) => /^-\s*[^\s"'[{|>]/.test(line) && !/:( |$)/.test(line))) {
		return lines.map((line) => line.slice(1).trim());
	}
	const hasStructure = startsOnKeyLine ? /^["'[{|>]/.test(text) : /^["'[{-]|:( |$)/.test(text);
	if (!hasStructure) return unquote(text);
	try {
		return parseField(field);
	} catch (error) {
		// Such as `"Read", "Grep"`, or a command that starts with a quoted path.
		if (/^["']/.test(text) && lines.length === 1 && text.split(text.charAt(0)).length % 2 === 1) return text;
		throw error;
	}
}

/** Prose, in which `: ` and ` #` are text. */
function readDescription(field: RawField): string {
	const text = field.lines
		.filter((line, index) => index === 0 || !line.startsWith("#"))
		.join("\n")
		.trim();
	if (/^"[^"\\\n]*"$/.test(text)) return unquote(text);
	if (/^["'|>]/.test(text)) {
		try {
			const value = parseField(field);
			if (typeof value === "string") return value;
		} catch {
			// Its quotes or its indent are broken, but the words are still the description.
		}
	}
	return text.replace(/^[|>][+-]?\s*\n/, "").replace(/^(["'“])(.*)(?:\1|”)$/s, "$2");
}

function withoutComment(line: string): string {
	const text = line.trim();
	const comment = text.includes("#") && /^((?:"[^"]*"|'[^']*'|[^"'])*?)(?:^|\s)#/.exec(text);
	return comment ? (comment[1] ?? "").trim() : text;
}

/** Splits at commas, but not at those inside `Agent(a, b)`. */
function splitOutsideBrackets(text: string): string[] {
	return (text.match(/(?:\([^)]*\)|[^,，])+/g) ?? []).map((item) => item.trim()).filter(Boolean);
}

function asYaml({ key, lines }: RawField): string {
	const [first, ...rest] = lines;
	// Indenting every line lets a bracket close in the first column. YAML forbids tabs as indent.
	const indented = rest.map((line) => ` ${line.replace(/^\t+/, (tabs) => "  ".repeat(tabs.length))}`);
	// A key such as `*` or `*.env` is meant as a pattern, and YAML would take it for an alias.
	const quoted = indented.map((line) => line.replace(/^( +)(\*[^:"]*):(?= |$)/, '$1"$2":'));
	return [`${JSON.stringify(key)}: ${first?.trim()}`, ...quoted].join("\n");
}

function parseField(field: RawField): unknown {
	return parseYaml(asYaml(field), field.line)[field.key];
}

function parseYaml(yaml: string, firstLine: number): Record<string, unknown> {
	try {
		return parseFrontmatter(`---\n${yaml}\n---`).frontmatter;
	} catch (error) {
		const [, cause, line] = /^(.*?)(?: at line (\d+).*)?$/m.exec(errorMessage(error)) ?? [];
		throw new FileError(firstLine + Number(line ?? 1) - 1, `invalid YAML: ${cause}`);
	}
}
