/** Notes: the warnings and remarks that a run's result shows beside the agent's answer. */
import type { z } from "zod";
import type { resultNoteSchema } from "./schemas.ts";

/** One line in a run's result. A note replaces an earlier note on the same topic, or withdraws it if it has no text. */
export type ResultNote = z.infer<typeof resultNoteSchema>;

export const resultNoteOf = (text: string, topic: string = text): ResultNote => ({ topic, text });
