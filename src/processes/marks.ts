/**
 * A mark is a random ID for one child. Every process of the child's run inherits the mark in its environment, and can
 * be found by it. The child's temporary directory is named after the mark too.
 */
import { rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { tryOrLog } from "../util/debug.ts";

/** The environment variable that lists the marks of a run's ancestors, then the run's own. Subprocesses inherit it. */
export const PROCESS_MARKS_VARIABLE = "PI_SUBAGENT_MARKS";

/** The marks in this process's environment, outermost run first. The last mark is that of the process's own run. */
export const inheritedProcessMarks = (): string[] => process.env[PROCESS_MARKS_VARIABLE]?.match(/[\w-]{8,}/g) ?? [];

/**
 * The path of a child's private temporary directory. Host and child can both compute the path, so whichever lives
 * longer removes the directory. A nested child's directory is inside its parent's, and is removed along with that one
 * even if the nested child and its host are both killed.
 */
export function scratchDirectory(marks: string[]): string {
	return join(tmpdir(), ...marks.map((mark) => `pi-subagent-${mark}`));
}

export function removeScratchDirectory(marks: string[]): void {
	const scratch = scratchDirectory(marks);
	tryOrLog(`removing ${scratch}`, () => rmSync(scratch, { recursive: true, force: true }));
}
