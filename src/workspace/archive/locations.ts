/**
 * The directories where recorded file changes are stored. The bridge imports this file when a child starts, so the file
 * must import no package other than pi.
 */
import { join } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { realPath } from "../../util/paths.ts";

export const archivesDirectory = (): string => join(realPath(getAgentDir()), "subagent-changes");

/** The directory with one JSON file for each recording step, of any run, that has begun and not yet ended. */
export const openStepsDirectory = (): string => join(archivesDirectory(), "open");
