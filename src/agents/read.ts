/** One file to one entry. Whatever is wrong with the file stays inside its entry. */
import { closeSync, openSync, readSync } from "node:fs";
import { posix } from "node:path";
import { DELEGATION_TOOLS } from "../domain/tool-kinds.ts";
import { errorMessage, matchesWildcard, oneLine } from "../util/text.ts";
import { type Agent, type Entry, FileError, type KnownTools, plainAgent } from "./agent.ts";
import { decodeText, unfenced } from "./decode.ts";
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
const READERS = {
	pi: readMarkdownAgent,
	claude: readMarkdownAgent,
	opencode: readOpenCodeAgent,
	codex: readCodexAgent,
};

/** Returns undefined for a file that is not meant as an agent, such as a README. */
export function readAgentFile(file: AgentFile, known: KnownTools): Entry | undefined {
	const { source } = file;
	let content = "";
	try {
		content = unfenced(readText(file));
		if (file.size > MAX_BYTES) throw new FileError(1, "the file is larger than 1 MB");
		const document = source.dialect === "codex" ? parseToml(content) : parseMarkdown(content);
		if (isDocumentation(file, content, document)) return undefined;
		if (!document) throw new FileError(1, "the frontmatter must be at the top, between two lines of ---");
		return readEntry(file, document, known);
	} catch (error) {
		// It keeps its name, so that a call cannot fall through to another agent with it.
		const written = /^\s*["']?name["']?\s*[:：=](.+?)(?:\s#.*)?$/im.exec(content.slice(0, 4096))?.[1];
		const name = identity(file, written && unquote(written.trim()));
		return {
			kind: "broken",
			name,
			source,
			line: error instanceof FileError ? error.line : 1,
			cause: errorMessage(error),
		};
	}
}

/** A quick list that is sure to hold the file's name. With a thousand files, parsing each would slow pi's start. */
export function possibleNames(file: AgentFile): string[] {
	try {
		if (file.source.dialect === "opencode") return [identity(file, undefined)];
		const lines = [...readText(file).matchAll(/^[^\S\n]*["']?name["']?[^\S\n]*[:：=](.*)(?:(?=(\n\s*[ \t]\S))|)/gim)];
		const plain = lines.map(([, value = "", next]) =>
			next ? undefined : /^\s*(["']?)([\w-]+(?: [\w-]+)*)\1\s*$/.exec(value)?.[2],
		);
		if (!plain.includes(undefined)) return [undefined, ...plain].map((name) => identity(file, name));
	} catch {
		// The full reading says what is wrong.
	}
	return [readAgentFile(file, { names: [], complete: true })?.name ?? ""];
}

function readEntry(file: AgentFile, { fields, body }: Document, known: KnownTools): Entry {
	const { source } = file;
	const name = identity(file, fields.read("name", text));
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

function identity({ source, stem }: AgentFile, written: string | undefined): string {
	return oneLine(source.dialect === "opencode" ? stem : written || posix.basename(stem), 100);
}

/** Of a file that is too large, only enough to find its name. */
function readText({ source, size }: AgentFile): string {
	const descriptor = openSync(source.path, "r");
	try {
		const buffer = Buffer.allocUnsafe(size > MAX_BYTES ? 4096 : size);
		return decodeText(buffer.subarray(0, readSync(descriptor, buffer)));
	} finally {
		closeSync(descriptor);
	}
}
