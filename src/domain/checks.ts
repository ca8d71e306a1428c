/** The verdicts of check commands: how a result's notes spell them, and on which files a check has passed. */
import type { z } from "zod";
import type { ResultNote } from "./note.ts";
import type { passedCheckSchema } from "./schemas.ts";

export type PassedCheck = z.infer<typeof passedCheckSchema>;

/** The start of the topic of the note with a check's verdict. The command follows. */
export const CHECK_NOTE_TOPIC = "check ";

export const isCheckNote = ({ topic }: ResultNote): boolean => topic.startsWith(CHECK_NOTE_TOPIC);
export const isPassedCheckNote = (note: ResultNote): boolean => isCheckNote(note) && note.text.endsWith("` passed.");

/** The commands that, by a result's notes, passed on the files as the run left them. */
export const passedCommandsOf = (notes: ResultNote[]): string[] =>
	notes.filter(isPassedCheckNote).map(({ topic }) => topic.slice(CHECK_NOTE_TOPIC.length));
