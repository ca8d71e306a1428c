/** The status of a run, and how a run ended. */
import type { z } from "zod";
import type { endingSchema, statusSchema } from "./schemas.ts";

export { STATUSES } from "./enums.ts";

export type Status = z.infer<typeof statusSchema>;

/** Whether a run is queued or running, as opposed to having ended. */
export const isActive = (run: { status: Status }): boolean => run.status === "queued" || run.status === "running";

/** A run's final status, with its cause. */
export type Ending = z.infer<typeof endingSchema>;

/** How many characters are kept of an agent's partial output, which is its last text when it gave no final answer. */
export const PARTIAL_KEPT = 16_000;
