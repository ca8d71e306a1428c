/** Parses YAML frontmatter with gray-matter, configured so that an untrusted file cannot run code or stall pi. */
import matter from "gray-matter";
import jsYaml from "js-yaml";
import { errorMessage, isRecord } from "../../util/text.ts";
import { AgentFileError } from "../agent.ts";

/** The maximum number of characters that expanding YAML aliases may add to the frontmatter. */
const MAX_EXPANSION = 100_000;
/** The maximum number of consecutive blank lines. gray-matter's parse time is quadratic in that number. */
const MAX_BLANK_LINES = 100;
const INTEGER = /^([-+]?\d+|0o[0-7]+|0x[\da-fA-F]+)$/;
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?$/;

function scalarType(name: string, pattern: RegExp, construct: (written: string) => unknown): jsYaml.Type {
	const resolve = (written: string | null): boolean => pattern.test(written ?? "");
	return new jsYaml.Type(`tag:yaml.org,2002:${name}`, { kind: "scalar", resolve, construct });
}

const extendFailsafe = (...implicit: jsYaml.Type[]): jsYaml.Schema =>
	new jsYaml.Schema({ include: [jsYaml.FAILSAFE_SCHEMA], implicit });

const SCHEMAS = {
	/** A YAML schema that keeps scalars as strings, so that the model name `4.10` does not become the number 4.1. */
	text: extendFailsafe(scalarType("null", /^(null|~)$/, () => null)),
	/** A schema with YAML 1.2 scalars. gray-matter defaults to 1.1, where `22:22` is a number and `2025-01-01` a date. */
	typed: extendFailsafe(
		scalarType("null", /^(null|Null|NULL|~)$/, () => null),
		scalarType("bool", /^(true|True|TRUE|false|False|FALSE)$/, (written) => /^t/i.test(written)),
		scalarType("int", INTEGER, Number),
		scalarType("float", FLOAT, Number),
	),
};

/** One top-level frontmatter field as YAML text, which has as many lines as the field has in its file. */
export interface YamlField {
	key: string;
	line: number;
	yaml: string;
}

export interface ParsedFrontmatter {
	data: Record<string, unknown>;
	content: string;
}

/**
 * Parses consecutive frontmatter fields and a Markdown body. Scalars stay strings, except in fields that contain maps,
 * such as an MCP server's configuration, where numbers and booleans get their types.
 */
export function parseYamlFields(fields: YamlField[], body = ""): ParsedFrontmatter {
	const yaml = fields.map((field) => field.yaml).join("\n");
	const lastNode: NodeSpan = { start: 0 };
	const parse = (schema: jsYaml.Schema): ParsedFrontmatter => {
		// Passing any options disables gray-matter's cache, which returns {} for a text that failed to parse before.
		const options = { language: "yaml", schema, listener: trackLastNode(lastNode) };
		// The opening `---` never carries a language, because gray-matter would execute the code in a `---js` block.
		return matter(`---\n${yaml}\n---\n${body}`, options);
	};
	try {
		if (yaml.match(/\n\s+/g)?.some((gap) => gap.split("\n").length > MAX_BLANK_LINES + 2))
			throw new Error(`it has more than ${MAX_BLANK_LINES} blank lines in a row`);
		const { data, content } = parse(SCHEMAS.text);
		rejectAliasBomb(data, 4 * yaml.length + MAX_EXPANSION);
		rejectOtherKeys(Object.keys(data), fields);
		// A variable's value is text, in which `3.10` and `007` must stay as written.
		const maps = Object.keys(data).filter((key) => !/^env$/i.test(key) && [data[key]].flat().some(isRecord));
		const typed = maps.length > 0 ? parse(SCHEMAS.typed).data : {};
		for (const key of maps) data[key] = typed[key];
		return { data, content };
	} catch (cause) {
		const { mark, reason = errorMessage(cause) } = cause as { mark?: { position: number }; reason?: string };
		const linesAbove = mark ? linesAboveError(yaml, mark.position, lastNode) : 0;
		const isBracketedCommand = /\b(check|setup|command)"?: *[[{]/i.test(yaml.split("\n")[linesAbove] ?? "");
		const advice = isBracketedCommand ? "; if this is a command, quote it" : "";
		throw new AgentFileError((fields[0]?.line ?? 1) + linesAbove, `invalid YAML: ${reason}${advice}`, { cause });
	}
}

/** The offsets in the YAML text at which js-yaml started and finished reading a node. */
interface NodeSpan {
	start: number;
	end?: number;
}

function trackLastNode(span: NodeSpan): (event: string, state: { position: number }) => void {
	return (event, { position }) => {
		if (event === "open") Object.assign(span, { start: position, end: undefined });
		else span.end ??= position;
	};
}

/**
 * Counts the lines above a YAML syntax error. js-yaml reads a typo such as `write:false` as a multi-line string and
 * fails only at the next colon, so in that case the error is located at the start of the string.
 */
function linesAboveError(yaml: string, stoppedAt: number, lastNode: NodeSpan): number {
	// gray-matter gives js-yaml the line break after the opening `---` too, so js-yaml's offsets include that character.
	const source = `\n${yaml.trimEnd()}`;
	const from = lastNode.end === stoppedAt && source[stoppedAt] === ":" ? lastNode.start : stoppedAt;
	const fault = from + source.slice(from).search(/\S|$/);
	return source.slice(1, fault).split("\n").length - 1;
}

/**
 * Throws if the parsed keys differ from the keys in the file. js-yaml lets an unclosed quote swallow the fields below
 * it, and reads `a: "x"b: y` as two fields.
 */
function rejectOtherKeys(parsed: string[], fields: YamlField[]): void {
	const written = new Set(fields.map(({ key }) => key));
	if (parsed.length !== written.size || !parsed.every((key) => written.has(key)))
		throw new Error("a quote or bracket does not close where its value ends");
}

/**
 * Throws if YAML aliases expand to more than `maxSize` characters. js-yaml shares an alias's value by reference, so a
 * few lines can stand for gigabytes, or for a value that contains itself.
 */
function rejectAliasBomb(data: object, maxSize: number): void {
	let size = 0;
	const collections = [data];
	for (const collection of collections) {
		for (const part of Object.entries(collection).flat() as unknown[]) {
			size += typeof part === "string" ? part.length : 1;
			if (size > maxSize) throw new Error("its aliases expand to too much data");
			if (typeof part === "object" && part !== null) collections.push(part);
		}
	}
}
