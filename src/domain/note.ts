/** Notes: the warnings and remarks that a run's result shows beside the agent's answer. */
import type { z } from "zod";
import type { noteSchema } from "./schemas.ts";

/** One line in a run's result. A note replaces an earlier note on the same topic, or withdraws it if it has no text. */
export type Note = z.infer<typeof noteSchema>;

export const noteOf = (text: string, topic: string = text): Note => ({ topic, text });
