export const STATUSES = [
	"queued",
	"running",
	"completed",
	"needs_input",
	"failed",
	"stopped",
	"timed_out",
	"limited",
	"interrupted",
] as const;
export type Status = (typeof STATUSES)[number];

export const isActive = (run: { status: Status }): boolean => run.status === "queued" || run.status === "running";

export interface Ending {
	status: Exclude<Status, "queued" | "running">;
	/** For `needs_input`, the question. */
	cause?: string;
}

/** How many characters are kept of a text that is no answer. */
export const PARTIAL_KEPT = 16_000;
