/** Shared code for agents that are declared in another tool's settings, such as `opencode.json` or `config.toml`. */
import { join } from "node:path";
import type { AgentDialect } from "../../domain/environment.ts";
import { realPath } from "../../util/paths.ts";
import type { AgentFieldsFromSettings, AgentFile, AgentSource } from "../agent.ts";
import type { DiscoveredAgentFiles } from "./folder.ts";
import { findAncestorsContaining } from "./locations.ts";

export type ForeignSettingsFile = Pick<AgentFieldsFromSettings, "path" | "scope">;

/**
 * Returns another tool's settings files that exist and are trusted, lowest precedence first: the user's, then the
 * project's from the outermost directory inward. Untrusted project files are recorded in `untrusted`.
 */
export function findForeignSettingsFiles(
	{ inputs, untrusted }: DiscoveredAgentFiles,
	ofUser: (string | undefined)[],
	inProject: string[],
): ForeignSettingsFile[] {
	const own = ofUser.flatMap((path) => (path && inputs.mayExist(path) ? [path] : []));
	const ofProject = findAncestorsContaining(inputs, inProject)
		.reverse()
		.flatMap((root) => {
			const paths = inProject
				.map((name) => join(root, name))
				.filter((path) => inputs.mayExist(path) && !own.some((other) => realPath(other) === realPath(path)));
			if (paths.length === 0 || inputs.trusts(root)) return paths;
			untrusted.push(...paths);
			return [];
		});
	return [
		...own.map((path) => ({ path, scope: "user" }) as const),
		...ofProject.map((path) => ({ path, scope: "project" }) as const),
	];
}

/** Creates the `AgentFile` for an agent that is defined only inside settings files and has no file of its own. */
export function createInlineAgentFile(
	dialect: AgentDialect,
	name: string,
	[first]: AgentFieldsFromSettings[],
): AgentFile {
	const source: AgentSource = { path: first?.path ?? "", dialect, scope: first?.scope ?? "user" };
	return { source, stem: name, size: 0, version: "", ranksBelowBundled: true, isInline: true };
}
