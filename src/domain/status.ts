/** The status of a run, and how a run ended. */
import type { z } from "zod";
import type { runEndingSchema, runStatusSchema } from "./schemas.ts";

export { RUN_STATUSES } from "./enums.ts";

export type RunStatus = z.infer<typeof runStatusSchema>;

/** Whether a run is queued or running, as opposed to having ended. */
export const isRunActive = (run: { status: RunStatus }): boolean => run.status === "queued" || run.status === "running";

/** A run's final status, with its cause. */
export type RunEnding = z.infer<typeof runEndingSchema>;

/** How many characters are kept of an agent's partial output, which is its last text when it gave no final answer. */
export const MAX_PARTIAL_OUTPUT_CHARS = 16_000;

/** The ending of a call that its host has paused, so that a keeper can resume the session. */
export const ENDING_PAUSED: RunEnding = {
	status: "interrupted",
	cause: "It was paused, to be resumed in a process apart from its host.",
};
