/** Reads one agent file into an entry. A fault in the file gives a broken entry, and is never thrown. */
import { closeSync, openSync, readSync } from "node:fs";
import { posix } from "node:path";
import { type KnownTools, NO_KNOWN_TOOLS } from "../../domain/job.ts";
import { attempt, debug } from "../../util/debug.ts";
import { errorMessage } from "../../util/text.ts";
import { type AgentFile, type Entry, FileError, type Layer, plainAgent } from "../agent.ts";
import { rowsFor } from "../dialects/dialects.ts";
import { PROMPT } from "../dialects/pi.ts";
import { type Document, Fields } from "../fields/fields.ts";
import { text } from "../fields/schemas.ts";
import { unquote } from "../fields/spelling.ts";
import { decodeText, withoutCodeFence } from "../formats/decode.ts";
import { parseMarkdown } from "../formats/frontmatter.ts";
import { parseToml } from "../formats/toml.ts";
import { tune } from "../overrides/apply-overrides.ts";
import { settingsIn } from "./build.ts";
import { aliasesIn, type Naming, namingOf, simpleNamesIn } from "./names.ts";

const MAX_BYTES = 1024 * 1024;

/** @param overrides Its entries in `subagent-isolation.json`. */
export function readAgentFile(file: AgentFile, known: KnownTools, overrides: Layer[] = []): Entry {
	const { source } = file;
	let bytes: Buffer = Buffer.alloc(0);
	let naming: Naming | undefined;
	try {
		if (!file.isEntry) bytes = readBytes(file);
		const content = withoutCodeFence(decodeText(bytes));
		if (file.size > MAX_BYTES) throw new FileError(1, "the file is larger than 1 MB");
		const document = file.isEntry ? { fields: Fields.of({}), body: "" } : parse(file, content);
		const cause = whyNoAgent(file, content, document);
		if (cause) return { kind: "skipped", name: posix.basename(file.stem), names: [], source, cause };
		if (!document) throw new FileError(1, "the frontmatter must be at the top, between two lines of ---");
		const { fields } = document;
		naming = namingOf(file, fields.read("name", text), !!file.declaredName && !fields.find("description"));
		naming.names = [...new Set([...naming.names, ...aliasesIn(fields, naming.name)])];
		return readEntry(file, document, naming, known, overrides);
	} catch (error) {
		debug(`reading ${source.path}`, error);
		const { line = 1, path = source.path } = error instanceof FileError ? error : {};
		const fault = file.fault ?? { path, cause: errorMessage(error) };
		return {
			kind: "broken",
			...(naming ?? namingOfBroken(file, bytes)),
			source,
			line: file.fault || file.isEntry ? 0 : line,
			...fault,
		};
	}
}

const parse = ({ source }: AgentFile, content: string): Document | undefined =>
	source.dialect === "codex" ? parseToml(content) : parseMarkdown(content);

function readEntry(file: AgentFile, document: Document, naming: Naming, known: KnownTools, overrides: Layer[]): Entry {
	const { source, layers = [], fault } = file;
	if (fault) throw new FileError(1, fault.cause);
	const rows = rowsFor(source.dialect);
	const settings = [
		...layers.flatMap(({ values, ...sheet }) => settingsIn(Fields.of(values), rows, sheet)),
		...settingsIn(document.fields, rows, source),
		...settingsIn(Fields.of(document.body ? { prompt: document.body } : {}), [PROMPT], source),
	];
	const tuned = tune(plainAgent(naming.name, source), settings, overrides, known);
	if (tuned.kind !== "agent") return { ...naming, source, ...tuned };

	const agent = { ...tuned.agent };
	// Only pi and Claude Code insist on a description, and OpenCode and Codex for a file.
	if (/^(copilot|cursor)$/.test(source.dialect) || (file.isEntry && agent.prompt)) agent.description ||= naming.name;
	if (!agent.description) throw new FileError(1, `it has no "description"; add one that says when to use the agent`);
	if (source.dialect === "codex" && !agent.prompt && !file.declaredName)
		throw new FileError(1, `it has no "developer_instructions"; add the agent's prompt`);
	return { kind: "agent", ...naming, source, agent };
}

/** A broken file keeps its name, so that a call cannot fall through to a lower agent of that name. */
function namingOfBroken(file: AgentFile, bytes: Buffer): Naming {
	// Without its zero bytes, even UTF-16 that has no byte-order mark shows a name in Latin letters.
	const content =
		attempt(`decoding ${file.source.path}`, () => decodeText(bytes)) ?? bytes.toString("latin1").replaceAll("\0", "");
	const written = /^\s*["']?name["']?\s*[:：=](.+?)(?:\s#.*)?$/im.exec(content.slice(0, 4096))?.[1];
	return namingOf(file, written && unquote(written.trim()));
}

/** A quick list that is sure to hold the file's names. With a thousand files, parsing each would slow pi's start. */
export function possibleNames(file: AgentFile): string[] {
	const scan = (): string[] | undefined => (file.isEntry ? [] : simpleNamesIn(decodeText(readBytes(file))));
	const written = attempt(`scanning ${file.source.path}`, scan);
	if (written) return [undefined, ...written].flatMap((name) => namingOf(file, name).names);
	return readAgentFile(file, NO_KNOWN_TOOLS).names;
}

function whyNoAgent(file: AgentFile, content: string, document: Document | undefined): string | undefined {
	if (file.source.dialect === "copilot" && /\.(prompt|instructions)$/i.test(file.stem))
		return "it is a prompt or instructions";
	if (file.isEntry || file.declaredName || document?.fields.find("description")) return undefined;
	if (/^(readme|changelog|license|contributing)\b/i.test(posix.basename(file.stem))) return "it is documentation";
	const hasStrayFields = /^\s*(name|description|tools)\s*:/im.test(content.split("\n", 8).join("\n"));
	return document || hasStrayFields ? undefined : "it has no frontmatter";
}

/** Reads only the first lines of a file that is too large, to find its name. */
function readBytes({ source, size }: AgentFile): Buffer {
	const descriptor = openSync(source.path, "r");
	try {
		const buffer = Buffer.allocUnsafe(size > MAX_BYTES ? 4096 : size);
		const bytes = buffer.subarray(0, readSync(descriptor, buffer));
		// A cut inside a character would make UTF-8 look like Windows-1252.
		return size > MAX_BYTES ? bytes.subarray(0, bytes.lastIndexOf("\n") + 1) : bytes;
	} finally {
		closeSync(descriptor);
	}
}
