/** The directories in which pi and each other supported tool keep their agents, for the user and in a project. */
import { homedir } from "node:os";
import { join } from "node:path";
import { CONFIG_DIR_NAME, getAgentDir } from "@earendil-works/pi-coding-agent";
import type { AgentDialect } from "../../domain/environment.ts";
import { directoryAndAncestors, realPath } from "../../util/paths.ts";
import type { AgentDiscoveryInputs } from "./inputs.ts";

const PROJECT_HOMES: Record<AgentDialect, string> = {
	pi: CONFIG_DIR_NAME,
	claude: ".claude",
	opencode: ".opencode",
	codex: ".codex",
	copilot: ".github",
	gemini: ".gemini",
	cursor: ".cursor",
};

/** Returns the user's configuration directory for a tool, such as `~/.claude`, honouring the tool's own variables. */
export function userConfigDirectoryOf(dialect: AgentDialect, inputs: AgentDiscoveryInputs): string {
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

const folderNames = (dialect: AgentDialect): string[] => (dialect === "opencode" ? ["agents", "agent"] : ["agents"]);

export const userAgentFoldersOf = (dialect: AgentDialect, inputs: AgentDiscoveryInputs): string[] =>
	folderNames(dialect).map((name) => join(userConfigDirectoryOf(dialect, inputs), name));

export const projectAgentFoldersOf = (dialect: AgentDialect): string[] =>
	folderNames(dialect).map((name) => join(PROJECT_HOMES[dialect], name));

/**
 * Returns the directories, from the working directory upward, in which one of the relative `paths` may exist. The
 * nearest match is always included. Further matches count only up to the git repository's root, and never if they are
 * the home directory.
 */
export function findAncestorsContaining(inputs: AgentDiscoveryInputs, paths: string[]): string[] {
	const upward = directoryAndAncestors(inputs.project.cwd);
	const top = upward.findIndex((directory) => inputs.mayExist(join(directory, ".git")));
	const isInProject = (directory: string): boolean =>
		(top === -1 || upward.indexOf(directory) <= top) && realPath(directory) !== realPath(homedir());
	return upward
		.filter((directory) => paths.some((path) => inputs.mayExist(join(directory, path))))
		.filter((directory, index) => index === 0 || isInProject(directory));
}
