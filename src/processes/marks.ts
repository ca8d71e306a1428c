/** A mark names one child. Its processes are found by it, and its temporary folder is named after it. */
import { rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { attempt } from "../util/debug.ts";

/** Holds a run's mark after those of its ancestors. Every process that the run starts inherits it. */
export const MARKS_VARIABLE = "PI_SUBAGENT_MARKS";

/** The marks of this process, its own last. */
export const inheritedMarks = (): string[] => process.env[MARKS_VARIABLE]?.match(/[\w-]{8,}/g) ?? [];

/**
 * A child's private folder. Both ends know it, so whichever lives longer can remove it. A nested child's lies inside
 * its parent's, and goes with that even if neither of its own ends gets the chance.
 */
export function scratchDirectory(marks: string[]): string {
	return join(tmpdir(), ...marks.map((mark) => `pi-subagent-${mark}`));
}

export function removeScratch(marks: string[]): void {
	const scratch = scratchDirectory(marks);
	attempt(`removing ${scratch}`, () => rmSync(scratch, { recursive: true, force: true }));
}
