/** An agent's notes, which last between runs: one note a line. */
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { truncateTail } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { MEMORY_TOOL } from "../domain/tool-kinds.ts";
import { withFileLock } from "../util/file-lock.ts";
import { replaceFile } from "../util/files.ts";
import type { Scope } from "./scope.ts";

const SHOWN = { maxLines: 200, maxBytes: 8 * 1024 };
const MAX_NOTE_LENGTH = 1000;

const parameters = Type.Object({
	add: Type.Optional(Type.String({ description: "A note to keep", maxLength: MAX_NOTE_LENGTH })),
	remove: Type.Optional(Type.String({ description: "Text that is in exactly one note, to delete it" })),
});

export function provideMemory({ pi }: Scope, file: string): void {
	const notes = truncateTail(readNotes(file).join("\n"), SHOWN);
	pi.on("before_agent_start", ({ systemPromptOptions }) => {
		systemPromptOptions.sections.memory = [
			`Your notes from earlier runs. Keep what a later run would need with ${MEMORY_TOOL}.`,
			...(notes.truncated ? [`These are the newest; all are in ${file}.`] : []),
			notes.content || "(none yet)",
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
			// Read under the lock, since another run may have written after this one started.
			await withFileLock(file, () => {
				const lines = readNotes(file);
				const matches = remove ? lines.filter((line) => line.includes(remove)) : [];
				if (remove && matches.length !== 1)
					throw new Error(`${matches.length} notes hold that text, so nothing changed. Quote exactly one.`);
				const kept = lines.filter((line) => line !== matches[0]);
				if (note && !kept.includes(`- ${note}`)) kept.push(`- ${note}`);
				replaceFile(file, kept.map((line) => `${line}\n`).join(""));
			});
			return { content: [{ type: "text", text: "Saved." }], details: undefined };
		},
	});
}

function readNotes(file: string): string[] {
	const text = existsSync(file) ? readFileSync(file, "utf8").trimEnd() : "";
	return text === "" ? [] : text.split(/\r?\n/);
}
