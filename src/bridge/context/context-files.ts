/** Gives the agent the context files that its definition names, such as `CLAUDE.md`, instead of those that pi picks. */
import { readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { directoryAndAncestors } from "../../util/paths.ts";
import type { BridgeContext } from "../bridge-context.ts";

/**
 * Loads the context files with the given names from the directories that pi searches. Filtering pi's own list would
 * miss some, because pi loads only one file per directory and prefers `AGENTS.md`.
 */
export function loadNamedContextFiles({ pi, ctx }: BridgeContext, names: string[]): void {
	const directories = [getAgentDir(), ...directoryAndAncestors(ctx.cwd).reverse()];
	const paths = new Set(directories.flatMap((directory) => names.map((name) => resolve(directory, name))));
	const files = [...paths]
		.filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile())
		.map((path) => ({ path, content: readFileSync(path, "utf8") }));
	pi.on("before_agent_start", ({ systemPromptOptions }) => {
		systemPromptOptions.contextFiles = files;
	});
}
