/**
 * A call that comes whole in the session's first reply would wait for the host to load its packages, and then for its
 * child to load pi. A process that loads pi before it has its arguments lets the two go side by side.
 */
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { variable } from "../domain/environment.ts";
import { PACKAGE_ROOT, realPath } from "../util/paths.ts";
import { parseBoolean } from "../util/text.ts";
import { piCommand } from "./host-command.ts";
import type { Launch } from "./launch.ts";
import { newMarks, type Spawned, spawnMarked } from "./spawn.ts";

let waiting: (Spawned & { agent: string; cwd: string }) | undefined;

/** Does nothing where a child is not Node running pi's own bundle. */
export function giveHeadStart(agent: string, cwd: string): void {
	const [node, script] = piCommand();
	const isAllowed = parseBoolean(variable("PI_SUBAGENT_EARLY_START") ?? "true") && !variable("PI_SUBAGENT_COMMAND");
	const library = script && join(dirname(realPath(script)), "index.js");
	if (waiting || !isAllowed || !script || !library || !existsSync(library)) return;
	const loader = join(PACKAGE_ROOT, "src", "child", "load-pi.mjs");
	const variables = { PI_CURRENT_AGENT_NAME: agent, PI_SUBAGENT_DEPTH: "1" };
	waiting = { ...spawnMarked([node, loader, library, script], newMarks(), { cwd, variables }), agent, cwd };
}

/** The process, if it was started for this agent and directory. It runs pi once it is sent `{ args, variables }`. */
export function takeHeadStart({ cwd, variables }: Launch): Spawned | undefined {
	const taken = waiting;
	const fits = taken?.cwd === cwd && taken.agent === variables.PI_CURRENT_AGENT_NAME;
	if (!fits || !taken.subprocess.nodeChildProcess.connected) return void cancelHeadStart();
	waiting = undefined;
	return taken;
}

/** It has run nothing yet, so it has nothing to clean up. */
export function cancelHeadStart(): void {
	waiting?.subprocess.kill("SIGKILL");
	waiting = undefined;
}
