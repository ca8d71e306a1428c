/** An agent's memory: notes that persist between its runs, stored one per line in a file. */
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { truncateHead, truncateTail } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import type { AgentMemoryFiles } from "../../domain/job.ts";
import { MEMORY_TOOL } from "../../domain/tool-kinds.ts";
import { decodeTextFile } from "../../util/decode.ts";
import { withFileLock } from "../../util/file-lock.ts";
import { writeFileAtomically } from "../../util/files.ts";
import type { BridgeContext } from "../bridge-context.ts";

/** How much of a notes file is shown in the system prompt, counted from its end. */
const NOTES_LIMITS = { maxLines: 200, maxBytes: 8 * 1024 };
/** How much of a `MEMORY.md` is shown in the system prompt, counted from its start. */
const MEMORY_MD_LIMITS = { maxLines: 200, maxBytes: 25 * 1024 };
const MAX_NOTE_LENGTH = 1000;

const parameters = Type.Object({
	add: Type.Optional(Type.String({ description: "A note to keep", maxLength: MAX_NOTE_LENGTH })),
	remove: Type.Optional(Type.String({ description: "Text that is in exactly one note, to delete it" })),
});

/** Adds the agent's saved notes to its system prompt, and registers the tool with which it adds and removes notes. */
export function installAgentMemory({ pi }: BridgeContext, { file, otherFiles, isPrivate }: AgentMemoryFiles): void {
	const files = [...otherFiles, file];
	const shown = files.flatMap(formatNotes);
	pi.on("before_agent_start", ({ systemPromptOptions }) => {
		systemPromptOptions.sections.memory = [
			`Your notes from earlier runs. Keep what a later run would need with ${MEMORY_TOOL}.`,
			...(shown.length > 0 ? shown : ["(none yet)"]),
		].join("\n");
	});

	pi.registerTool({
		name: MEMORY_TOOL,
		label: "Memory",
		description: "Add a note that your later runs will see, remove one, or do both to replace one.",
		parameters,
		async execute(_id, { add, remove }) {
			const note = add?.replace(/\s+/g, " ").trim();
			if (!note && !remove) throw new Error('Give "add", "remove" or both.');
			mkdirSync(dirname(file), { recursive: true });
			if (isPrivate) writeFileSync(join(dirname(file), ".gitignore"), "*\n");
			// The notes are read again under the file lock, because another run may have changed them since this run started.
			await withFileLock(file, () => {
				const before = files.map((path) => ({ path, lines: readNotes(path) }));
				const isRemoved = (line: string): boolean => !!remove && line.includes(remove);
				const matches = before.flatMap(({ lines }) => lines.filter(isRemoved));
				if (remove && matches.length !== 1)
					throw new Error(`${matches.length} notes hold that text, so nothing changed. Quote exactly one.`);
				for (const { path, lines } of before) {
					const kept = lines.filter((line) => !isRemoved(line));
					if (path === file && note && !kept.includes(`- ${note}`)) kept.push(`- ${note}`);
					if (path === file || kept.length < lines.length)
						writeFileAtomically(path, kept.map((line) => `${line}\n`).join(""));
				}
			});
			return { content: [{ type: "text", text: "Saved." }], details: undefined };
		},
	});
}

/**
 * Formats one notes file for the system prompt. A long file is cut to its newest notes, except for a `MEMORY.md`: other
 * coding agents show the start of that file, so its authors put the important notes first.
 */
function formatNotes(file: string): string[] {
	const text = readNotes(file).join("\n");
	if (text === "") return [];
	const isMemoryMd = basename(file) === "MEMORY.md";
	const { content, truncated } = isMemoryMd ? truncateHead(text, MEMORY_MD_LIMITS) : truncateTail(text, NOTES_LIMITS);
	if (isMemoryMd) return [`From ${truncated ? "the start of " : ""}${file}:`, content];
	return truncated ? [`These are the newest; all are in ${file}.`, content] : [content];
}

function readNotes(file: string): string[] {
	const text = existsSync(file) ? decodeTextFile(readFileSync(file)).trimEnd() : "";
	return text === "" ? [] : text.split("\n");
}
