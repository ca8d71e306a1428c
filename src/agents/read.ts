/** Reads one agent file into an entry. A fault in the file gives a broken entry, and is never thrown. */
import { closeSync, openSync, readSync } from "node:fs";
import { posix } from "node:path";
import { DELEGATION_TOOLS } from "../domain/tool-kinds.ts";
import { attempt, debug } from "../util/debug.ts";
import { errorMessage, matchesWildcard, oneLine } from "../util/text.ts";
import { type Agent, type Entry, FileError, type KnownTools, plainAgent } from "./agent.ts";
import { decodeText, withoutCodeFence } from "./decode.ts";
import { parseToml, readCodexAgent } from "./dialects/codex.ts";
import { readMarkdownAgent } from "./dialects/markdown.ts";
import { readOpenCodeAgent } from "./dialects/opencode.ts";
import type { Document, Fields } from "./fields.ts";
import type { AgentFile } from "./folders.ts";
import { parseMarkdown } from "./frontmatter.ts";
import { rejectMisspeltRestriction } from "./lost-restrictions.ts";
import { flag, text } from "./schemas.ts";
import { unquote } from "./spelling.ts";

const MAX_BYTES = 1024 * 1024;
/** Captures the value, and the start of an indented line after it. Matching the word first is the faster search. */
const NAME_LINE = /name(?<=^[^\S\n]*["']?name)["']?[^\S\n]*[:：=](.*)(?:(?=(\n\s*[ \t]\S))|)/gim;
const READERS = {
	pi: readMarkdownAgent,
	claude: readMarkdownAgent,
	opencode: readOpenCodeAgent,
	codex: readCodexAgent,
};

/** Returns undefined for a file that is not meant as an agent, such as a README. */
export function readAgentFile(file: AgentFile, known: KnownTools): Entry | undefined {
	const { source } = file;
	let bytes: Buffer = Buffer.alloc(0);
	try {
		bytes = readBytes(file);
		const content = withoutCodeFence(decodeText(bytes));
		if (file.size > MAX_BYTES) throw new FileError(1, "the file is larger than 1 MB");
		const document = source.dialect === "codex" ? parseToml(content) : parseMarkdown(content);
		if (isDocumentation(file, content, document)) return undefined;
		if (!document) throw new FileError(1, "the frontmatter must be at the top, between two lines of ---");
		return readEntry(file, document, known);
	} catch (error) {
		debug(`reading ${source.path}`, error);
		const line = error instanceof FileError ? error.line : 1;
		return { kind: "broken", name: nameOfBroken(file, bytes), source, line, cause: errorMessage(error) };
	}
}

/** A broken file keeps its name, so that a call cannot fall through to a lower agent of that name. */
function nameOfBroken(file: AgentFile, bytes: Buffer): string {
	// Without its zero bytes, even UTF-16 that has no byte-order mark shows a name in Latin letters.
	const content =
		attempt(`decoding ${file.source.path}`, () => decodeText(bytes)) ?? bytes.toString("latin1").replaceAll("\0", "");
	const written = /^\s*["']?name["']?\s*[:：=](.+?)(?:\s#.*)?$/im.exec(content.slice(0, 4096))?.[1];
	return agentName(file, written && unquote(written.trim()));
}

/** A quick list that is sure to hold the file's name. With a thousand files, parsing each would slow pi's start. */
export function possibleNames(file: AgentFile): string[] {
	if (file.source.dialect === "opencode") return [agentName(file, undefined)];
	const written = attempt(`scanning ${file.source.path}`, () => simpleNamesIn(decodeText(readBytes(file))));
	if (written) return [undefined, ...written].map((name) => agentName(file, name));
	return [readAgentFile(file, { names: [], complete: true })?.name ?? ""];
}

/** The value of every `name:` line. Undefined if one takes a parser to read: it is not plain words, or it runs on. */
function simpleNamesIn(content: string): string[] | undefined {
	const lines = [...content.matchAll(NAME_LINE)];
	const names = lines.map(([, value = "", continuation]) =>
		continuation ? undefined : /^\s*(["']?)([\w-]+(?: [\w-]+)*)\1\s*$/.exec(value)?.[2],
	);
	return names.every((name) => name !== undefined) ? names : undefined;
}

function readEntry(file: AgentFile, { fields, body }: Document, known: KnownTools): Entry {
	const { source } = file;
	const name = agentName(file, fields.read("name", text));
	if (fields.read(["disable", "disabled"], flag)) return { kind: "disabled", name, source };
	if (source.dialect === "opencode" && fields.read("mode", text)?.toLowerCase() === "primary") {
		return { kind: "primary", name, source };
	}
	const description = fields.read("description", text);
	if (!description) throw new FileError(1, `it has no "description"; add one that says when to use the agent`);

	const agent: Agent = { ...plainAgent(name, source), description, prompt: body };
	READERS[source.dialect](agent, fields, known);
	applyBans(agent, fields);
	for (const field of fields.rest()) {
		rejectMisspeltRestriction(field.key, field.line);
		agent.unhonoured.push(field.key);
	}
	return { kind: "agent", name, source, agent };
}

function applyBans(agent: Agent, fields: Fields): void {
	const isDenied = (tool: string): boolean => agent.deniedTools.some((denied) => matchesWildcard(denied, tool));
	if (isDenied("subagent")) agent.canDelegate = false;
	const left = agent.tools?.filter((tool) => !isDenied(tool));
	if (agent.tools?.length && !left?.length && agent.source.dialect !== "opencode") {
		throw new FileError(
			fields.find("tools")?.line ?? 1,
			"every tool that it lists is also disallowed; write [] for none",
		);
	}
	// Whether it has the delegation tools follows from `canDelegate` and the depth of each run.
	agent.tools = left?.filter((tool) => !DELEGATION_TOOLS.includes(tool));
}

function isDocumentation(file: AgentFile, content: string, document: Document | undefined): boolean {
	if (document?.fields.find("description")) return false;
	if (/^(readme|changelog|license|contributing)\b/i.test(posix.basename(file.stem))) return true;
	return !document && !/^\s*(name|description|tools)\s*:/im.test(content.split("\n", 8).join("\n"));
}

function agentName({ source, stem }: AgentFile, written: string | undefined): string {
	return oneLine(source.dialect === "opencode" ? stem : written || posix.basename(stem), 100);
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
