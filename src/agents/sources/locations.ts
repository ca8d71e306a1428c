/** The directories in which pi and each other supported tool keep their agents, for the user and in a project. */
import { homedir } from "node:os";
import { join } from "node:path";
import { CONFIG_DIR_NAME, getAgentDir } from "@earendil-works/pi-coding-agent";
import type { Dialect } from "../../domain/environment.ts";
import { ancestors, realPath } from "../../util/paths.ts";
import type { Inputs } from "./inputs.ts";

const PROJECT_HOMES: Record<Dialect, string> = {
	pi: CONFIG_DIR_NAME,
	claude: ".claude",
	opencode: ".opencode",
	codex: ".codex",
	copilot: ".github",
	gemini: ".gemini",
	cursor: ".cursor",
};

/** Returns the user's configuration directory for a tool, such as `~/.claude`, honouring the tool's own variables. */
export function homeOf(dialect: Dialect, inputs: Inputs): string {
	const inHome = (name: string, variable: string): string => inputs.variable(variable) ?? join(homedir(), name);
	return {
		pi: getAgentDir,
		claude: () => inHome(".claude", "CLAUDE_CONFIG_DIR"),
		opencode: () => join(inHome(".config", "XDG_CONFIG_HOME"), "opencode"),
		codex: () => inHome(".codex", "CODEX_HOME"),
		copilot: () => inHome(".copilot", "COPILOT_HOME"),
		gemini: () => join(inHome("", "GEMINI_CLI_HOME"), ".gemini"),
		cursor: () => join(homedir(), ".cursor"),
	}[dialect]();
}

const folderNames = (dialect: Dialect): string[] => (dialect === "opencode" ? ["agents", "agent"] : ["agents"]);

export const userAgentFoldersOf = (dialect: Dialect, inputs: Inputs): string[] =>
	folderNames(dialect).map((name) => join(homeOf(dialect, inputs), name));

export const projectAgentFoldersOf = (dialect: Dialect): string[] =>
	folderNames(dialect).map((name) => join(PROJECT_HOMES[dialect], name));

/**
 * Returns the directories, from the working directory upward, in which one of the relative `paths` may exist. The
 * nearest match is always included. Further matches count only up to the git repository's root, and never if they are
 * the home directory.
 */
export function findAncestorsContaining(inputs: Inputs, paths: string[]): string[] {
	const upward = ancestors(inputs.project.cwd);
	const top = upward.findIndex((directory) => inputs.mayExist(join(directory, ".git")));
	const isInProject = (directory: string): boolean =>
		(top === -1 || upward.indexOf(directory) <= top) && realPath(directory) !== realPath(homedir());
	return upward
		.filter((directory) => paths.some((path) => inputs.mayExist(join(directory, path))))
		.filter((directory, index) => index === 0 || isInProject(directory));
}
