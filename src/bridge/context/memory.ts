/** An agent's notes, which last between runs: one note a line. */
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { truncateHead, truncateTail } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import type { Memory } from "../../domain/job.ts";
import { MEMORY_TOOL } from "../../domain/tool-kinds.ts";
import { decodeSavedFile } from "../../util/decode.ts";
import { withFileLock } from "../../util/file-lock.ts";
import { replaceFile } from "../../util/files.ts";
import type { Scope } from "../scope.ts";

const SHOWN = { maxLines: 200, maxBytes: 8 * 1024 };
const SHOWN_OF_INDEX = { maxLines: 200, maxBytes: 25 * 1024 };
const MAX_NOTE_LENGTH = 1000;

const parameters = Type.Object({
	add: Type.Optional(Type.String({ description: "A note to keep", maxLength: MAX_NOTE_LENGTH })),
	remove: Type.Optional(Type.String({ description: "Text that is in exactly one note, to delete it" })),
});

export function provideMemory({ pi }: Scope, { file, otherFiles, isPrivate }: Memory): void {
	const files = [...otherFiles, file];
	const shown = files.flatMap(showNotes);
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
			// Read under the lock, since another run may have written after this one started.
			await withFileLock(file, () => {
				const before = files.map((path) => ({ path, lines: readNotes(path) }));
				const isRemoved = (line: string): boolean => !!remove && line.includes(remove);
				const matches = before.flatMap(({ lines }) => lines.filter(isRemoved));
				if (remove && matches.length !== 1)
					throw new Error(`${matches.length} notes hold that text, so nothing changed. Quote exactly one.`);
				for (const { path, lines } of before) {
					const kept = lines.filter((line) => !isRemoved(line));
					if (path === file && note && !kept.includes(`- ${note}`)) kept.push(`- ${note}`);
					if (path === file || kept.length < lines.length) replaceFile(path, kept.map((line) => `${line}\n`).join(""));
				}
			});
			return { content: [{ type: "text", text: "Saved." }], details: undefined };
		},
	});
}

/** Other tools show the start of a `MEMORY.md`, so that is where its writers have put what matters. */
function showNotes(file: string): string[] {
	const text = readNotes(file).join("\n");
	if (text === "") return [];
	const isIndex = basename(file) === "MEMORY.md";
	const { content, truncated } = isIndex ? truncateHead(text, SHOWN_OF_INDEX) : truncateTail(text, SHOWN);
	if (isIndex) return [`From ${truncated ? "the start of " : ""}${file}:`, content];
	return truncated ? [`These are the newest; all are in ${file}.`, content] : [content];
}

function readNotes(file: string): string[] {
	const text = existsSync(file) ? decodeSavedFile(readFileSync(file)).trimEnd() : "";
	return text === "" ? [] : text.split("\n");
}
