import { readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { ancestors } from "../../util/paths.ts";
import type { Scope } from "../scope.ts";

/** Looks where pi does. Filtering pi's own choice would not do, as it takes one file a directory, AGENTS.md first. */
export function loadNamedContextFiles({ pi, ctx }: Scope, names: string[]): void {
	const directories = [getAgentDir(), ...ancestors(ctx.cwd).reverse()];
	const paths = new Set(directories.flatMap((directory) => names.map((name) => resolve(directory, name))));
	const files = [...paths]
		.filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile())
		.map((path) => ({ path, content: readFileSync(path, "utf8") }));
	pi.on("before_agent_start", ({ systemPromptOptions }) => {
		systemPromptOptions.contextFiles = files;
	});
}
