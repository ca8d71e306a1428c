/** Reads one agent file into a `AgentCatalogEntry`. An error in the file is never thrown: it gives a `broken` entry. */
import { closeSync, openSync, readSync } from "node:fs";
import { posix } from "node:path";
import { type KnownTools, NO_KNOWN_TOOLS } from "../../domain/job.ts";
import { logDebugError, tryOrLog } from "../../util/debug.ts";
import { errorMessage } from "../../util/text.ts";
import {
	type AgentCatalogEntry,
	type AgentFieldsFromSettings,
	type AgentFile,
	AgentFileError,
	agentWithDefaults,
} from "../agent.ts";
import { fieldRowsOfDialect } from "../dialects/dialects.ts";
import { PROMPT_FIELD_ROW } from "../dialects/pi.ts";
import { AgentFieldReader, type ParsedAgentFile } from "../fields/fields.ts";
import { textFieldSchema } from "../fields/schemas.ts";
import { unquote } from "../fields/spelling.ts";
import { decodeConfigFile, stripCodeFence } from "../formats/decode.ts";
import { parseFrontmatterFile } from "../formats/frontmatter.ts";
import { parseTomlAgentFile } from "../formats/toml.ts";
import { buildAgentWithOverrides } from "../overrides/apply-overrides.ts";
import { matchFieldsToRows } from "./build.ts";
import { type AgentNameAndAliases, agentNameAndAliasesOf, readAgentAliases, scanForAgentNames } from "./names.ts";

const MAX_BYTES = 1024 * 1024;

/**
 * Reads and parses an agent file, and returns the agent or the reason why the file gives none.
 * @param overrides The agent's overrides from `subagent-isolation.json`.
 */
export function readAgentFile(
	file: AgentFile,
	known: KnownTools,
	overrides: AgentFieldsFromSettings[] = [],
): AgentCatalogEntry {
	const { source } = file;
	let bytes: Buffer = Buffer.alloc(0);
	let agentNames: AgentNameAndAliases | undefined;
	try {
		if (!file.isInline) bytes = readBytes(file);
		const content = stripCodeFence(decodeConfigFile(bytes));
		if (file.size > MAX_BYTES) throw new AgentFileError(1, "the file is larger than 1 MB");
		const document = file.isInline ? { fields: AgentFieldReader.of({}), body: "" } : parse(file, content);
		const cause = whyFileIsSkipped(file, content, document);
		if (cause) return { kind: "skipped", name: posix.basename(file.stem), names: [], source, cause };
		if (!document) throw new AgentFileError(1, "the frontmatter must be at the top, between two lines of ---");
		const { fields } = document;
		agentNames = agentNameAndAliasesOf(
			file,
			fields.read("name", textFieldSchema),
			!!file.declaredName && !fields.find("description"),
		);
		agentNames.names = [...new Set([...agentNames.names, ...readAgentAliases(fields, agentNames.name)])];
		return readEntry(file, document, agentNames, known, overrides);
	} catch (error) {
		logDebugError(`reading ${source.path}`, error);
		const { line = 1, path = source.path } = error instanceof AgentFileError ? error : {};
		const fault = file.fault ?? { path, cause: errorMessage(error) };
		return {
			kind: "broken",
			...(agentNames ?? guessNamesOfBrokenFile(file, bytes)),
			source,
			line: file.fault || file.isInline ? 0 : line,
			...fault,
		};
	}
}

const parse = ({ source }: AgentFile, content: string): ParsedAgentFile | undefined =>
	source.dialect === "codex" ? parseTomlAgentFile(content) : parseFrontmatterFile(content);

function readEntry(
	file: AgentFile,
	document: ParsedAgentFile,
	agentNames: AgentNameAndAliases,
	known: KnownTools,
	overrides: AgentFieldsFromSettings[],
): AgentCatalogEntry {
	const { source, layers = [], fault } = file;
	if (fault) throw new AgentFileError(1, fault.cause);
	const rows = fieldRowsOfDialect(source.dialect);
	const matchedFields = [
		...layers.flatMap(({ values, ...origin }) => matchFieldsToRows(AgentFieldReader.of(values), rows, origin)),
		...matchFieldsToRows(document.fields, rows, source),
		...matchFieldsToRows(
			AgentFieldReader.of(document.body ? { prompt: document.body } : {}),
			[PROMPT_FIELD_ROW],
			source,
		),
	];
	const outcome = buildAgentWithOverrides(agentWithDefaults(agentNames.name, source), matchedFields, overrides, known);
	if (outcome.kind !== "agent") return { ...agentNames, source, ...outcome };

	const agent = { ...outcome.agent };
	// Copilot and Cursor agents, and agents with a prompt inside a settings file, need no description in their own tools,
	// so the agent's name serves as the description.
	if (/^(copilot|cursor)$/.test(source.dialect) || (file.isInline && agent.prompt))
		agent.description ||= agentNames.name;
	if (!agent.description)
		throw new AgentFileError(1, `it has no "description"; add one that says when to use the agent`);
	if (source.dialect === "codex" && !agent.prompt && !file.declaredName)
		throw new AgentFileError(1, `it has no "developer_instructions"; add the agent's prompt`);
	return { kind: "agent", ...agentNames, source, agent };
}

/**
 * Guesses the names of an agent file that cannot be parsed. A broken file must keep its name, or a call would fall
 * through to a lower-ranking agent of the same name.
 */
function guessNamesOfBrokenFile(file: AgentFile, bytes: Buffer): AgentNameAndAliases {
	// If decoding fails, dropping the NUL bytes makes a Latin name readable even in UTF-16 without a byte-order mark.
	const content =
		tryOrLog(`decoding ${file.source.path}`, () => decodeConfigFile(bytes)) ??
		bytes.toString("latin1").replaceAll("\0", "");
	const written = /^\s*["']?name["']?\s*[:：=](.+?)(?:\s#.*)?$/im.exec(content.slice(0, 4096))?.[1];
	return agentNameAndAliasesOf(file, written && unquote(written.trim()));
}

/**
 * Returns a superset of an agent file's names, usually without parsing the file. Parsing a thousand agent files would
 * slow pi's start.
 */
export function possibleAgentNamesOf(file: AgentFile): string[] {
	const scan = (): string[] | undefined => (file.isInline ? [] : scanForAgentNames(decodeConfigFile(readBytes(file))));
	const written = tryOrLog(`scanning ${file.source.path}`, scan);
	if (written) return [undefined, ...written].flatMap((name) => agentNameAndAliasesOf(file, name).names);
	return readAgentFile(file, NO_KNOWN_TOOLS).names;
}

function whyFileIsSkipped(file: AgentFile, content: string, document: ParsedAgentFile | undefined): string | undefined {
	if (file.source.dialect === "copilot" && /\.(prompt|instructions)$/i.test(file.stem))
		return "it is a prompt or instructions";
	if (file.isInline || file.declaredName || document?.fields.find("description")) return undefined;
	if (/^(readme|changelog|license|contributing)\b/i.test(posix.basename(file.stem))) return "it is documentation";
	const hasStrayFields = /^\s*(name|description|tools)\s*:/im.test(content.split("\n", 8).join("\n"));
	return document || hasStrayFields ? undefined : "it has no frontmatter";
}

/**
 * Reads an agent file's bytes. Of a file over the size limit only the first lines are read, to find the agent's name.
 */
function readBytes({ source, size }: AgentFile): Buffer {
	const descriptor = openSync(source.path, "r");
	try {
		const buffer = Buffer.allocUnsafe(size > MAX_BYTES ? 4096 : size);
		const bytes = buffer.subarray(0, readSync(descriptor, buffer));
		// Cut at a line end, because a cut inside a multi-byte character would make UTF-8 be decoded as Windows-1252.
		return size > MAX_BYTES ? bytes.subarray(0, bytes.lastIndexOf("\n") + 1) : bytes;
	} finally {
		closeSync(descriptor);
	}
}
