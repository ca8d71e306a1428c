/** Where recorded changes are kept. The bridge imports this, so it loads no package. */
import { join } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { realPath } from "../../util/paths.ts";

export const archivesDirectory = (): string => join(realPath(getAgentDir()), "subagent-changes");

/** Holds a file for each step that has begun and not ended, of any run. */
export const openStepsDirectory = (): string => join(archivesDirectory(), "open");
