/** An agent's memory: notes that persist between its runs, stored one per line in a file. */
import { existsSync, lstatSync, mkdirSync, readFileSync, readlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { truncateHead, truncateTail } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import type { AgentMemoryFiles } from "../../domain/job.ts";
import { MEMORY_TOOL } from "../../domain/tool-kinds.ts";
import { decodeTextFile } from "../../util/decode.ts";
import { withFileLock } from "../../util/file-lock.ts";
import { replaceUserFile } from "../../util/files.ts";
import { realPath } from "../../util/paths.ts";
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
export function installAgentMemory(
	{ pi, job }: BridgeContext,
	{ file, otherFiles, isPrivate }: AgentMemoryFiles,
): void {
	const files = [...otherFiles, file];
	const requireSafeLinks = (): void => {
		if (job.grant.limits.some(({ sandbox }) => sandbox)) files.forEach(requireDirectLink);
	};
	requireSafeLinks();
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
			requireSafeLinks();
			// The lock is on a symlink's target, because several agents' memory files may lead to the same one.
			const target = realPath(file);
			mkdirSync(dirname(target), { recursive: true });
			if (isPrivate) writeFileSync(join(dirname(file), ".gitignore"), "*\n");
			// The notes are read again under the file lock, because another run may have changed them since this run started.
			await withFileLock(target, () => {
				const before = files.map((path) => ({ path, lines: readNotes(path) }));
				const isRemoved = (line: string): boolean => !!remove && line.includes(remove);
				const matches = before.flatMap(({ lines }) => lines.filter(isRemoved));
				if (remove && matches.length !== 1)
					throw new Error(`${matches.length} notes hold that text, so nothing changed. Quote exactly one.`);
				for (const { path, lines } of before) {
					const kept = lines.filter((line) => !isRemoved(line));
					if (path === file && note && !kept.includes(`- ${note}`)) kept.push(`- ${note}`);
					if (path === file || kept.length < lines.length)
						replaceUserFile(path, kept.map((line) => `${line}\n`).join(""));
				}
			});
			return { content: [{ type: "text", text: "Saved." }], details: undefined };
		},
	});
}

/**
 * Throws if a memory file is a symlink, and another symlink is on the way to it or to its target. Memory is read and
 * written outside the sandbox, and a sandboxed agent could have made that other symlink, to lead to any file.
 */
function requireDirectLink(file: string): void {
	if (!lstatSync(file, { throwIfNoEntry: false })?.isSymbolicLink()) return;
	const folder = dirname(file);
	if (realPath(folder) === folder && realPath(file) === resolve(folder, readlinkSync(file))) return;
	throw new Error(
		`The memory file ${file} leads to ${realPath(file)} through more than one symbolic link, and an agent in a sandbox may follow only one. Remove the other links.`,
	);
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
