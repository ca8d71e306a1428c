/** gray-matter, set up for files that anyone may have written. */
import matter from "gray-matter";
import jsYaml from "js-yaml";
import { errorMessage, isRecord } from "../../util/text.ts";
import { FileError } from "../agent.ts";

/** How many characters aliases may add to the frontmatter. */
const MAX_EXPANSION = 100_000;
/** The time that gray-matter takes grows with the square of a run of blank lines. */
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
	/** Scalars stay as written, so that the model `4.10` is not 4.1. */
	text: extendFailsafe(scalarType("null", /^(null|~)$/, () => null)),
	/** YAML 1.2's scalars. gray-matter's default is 1.1, where `22:22` is a number and `2025-01-01` a date. */
	typed: extendFailsafe(
		scalarType("null", /^(null|Null|NULL|~)$/, () => null),
		scalarType("bool", /^(true|True|TRUE|false|False|FALSE)$/, (written) => /^t/i.test(written)),
		scalarType("int", INTEGER, Number),
		scalarType("float", FLOAT, Number),
	),
};

/** One top-level field, as YAML with as many lines as it has in its file. */
export interface YamlField {
	key: string;
	line: number;
	yaml: string;
}

export interface Parsed {
	data: Record<string, unknown>;
	content: string;
}

/** Parses adjacent fields and a body. Numbers and booleans are typed only inside maps, such as an MCP server's. */
export function parseYaml(fields: YamlField[], body = ""): Parsed {
	const yaml = fields.map((field) => field.yaml).join("\n");
	const lastNode: Span = { start: 0 };
	const parse = (schema: jsYaml.Schema): Parsed => {
		// Any options turn off gray-matter's cache, which answers {} for a text that failed before.
		const options = { language: "yaml", schema, listener: trackLastNode(lastNode) };
		// The opening fence is always bare, because gray-matter would run the code in a `---js` block.
		return matter(`---\n${yaml}\n---\n${body}`, options);
	};
	try {
		if (yaml.match(/\n\s+/g)?.some((gap) => gap.split("\n").length > MAX_BLANK_LINES + 2))
			throw new Error(`it has more than ${MAX_BLANK_LINES} blank lines in a row`);
		const { data, content } = parse(SCHEMAS.text);
		rejectAliasBomb(data, 4 * yaml.length + MAX_EXPANSION);
		rejectOtherKeys(Object.keys(data), fields);
		const maps = Object.keys(data).filter((key) => [data[key]].flat().some(isRecord));
		const typed = maps.length > 0 ? parse(SCHEMAS.typed).data : {};
		for (const key of maps) data[key] = typed[key];
		return { data, content };
	} catch (cause) {
		const { mark, reason = errorMessage(cause) } = cause as { mark?: { position: number }; reason?: string };
		const line = (fields[0]?.line ?? 1) + (mark ? linesAboveFault(yaml, mark.position, lastNode) : 0);
		throw new FileError(line, `invalid YAML: ${reason}`, { cause });
	}
}

/** Where js-yaml began and finished reading a node. */
interface Span {
	start: number;
	end?: number;
}

function trackLastNode(span: Span): (event: string, state: { position: number }) => void {
	return (event, { position }) => {
		if (event === "open") Object.assign(span, { start: position, end: undefined });
		else span.end ??= position;
	};
}

/** js-yaml reads a slip such as `write:false` as text that runs on, and stops at the next colon. The slip is the fault. */
function linesAboveFault(yaml: string, stoppedAt: number, lastNode: Span): number {
	// gray-matter passes on the line break after the opening fence, which js-yaml's positions count.
	const source = `\n${yaml.trimEnd()}`;
	const from = lastNode.end === stoppedAt && source[stoppedAt] === ":" ? lastNode.start : stoppedAt;
	const fault = from + source.slice(from).search(/\S|$/);
	return source.slice(1, fault).split("\n").length - 1;
}

/** js-yaml lets an open quote swallow the fields below it, and reads `a: "x"b: y` as two fields. */
function rejectOtherKeys(parsed: string[], fields: YamlField[]): void {
	const written = new Set(fields.map(({ key }) => key));
	if (parsed.length !== written.size || !parsed.every((key) => written.has(key)))
		throw new Error("a quote or bracket does not close where its value ends");
}

/** js-yaml shares the value of an alias, so a few lines can stand for gigabytes, or for a value that holds itself. */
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
