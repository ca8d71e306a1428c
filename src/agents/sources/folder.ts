/** Lists the agent files in an agents folder and its subfolders, and records what could not be read. */
import { lstatSync, readdirSync, type Stats, statSync } from "node:fs";
import { sep } from "node:path";
import type { AgentSourceName } from "../../domain/environment.ts";
import { realPath } from "../../util/paths.ts";
import { errorCode } from "../../util/text.ts";
import type { AgentFile, AgentSource } from "../agent.ts";
import { type AgentDiscoveryInputs, isMissingPathError, shortErrorMessageOf } from "./inputs.ts";

/** An agents folder, or a path inside one, that exists but cannot be read. It may hide an agent of any name. */
export interface UnreadableAgentPath {
	path: string;
	cause: string;
	source: AgentSourceName;
	/** The number of discovered agent files that take precedence over any agent at the unreadable path. */
	filesAbove: number;
}

/** The agent files found so far and the problems met on the way. Each source of agents appends to this object. */
export interface DiscoveredAgentFiles {
	/** The record of every path and environment variable that the search has consulted. */
	inputs: AgentDiscoveryInputs;
	/** The agent files, highest precedence first. */
	files: AgentFile[];
	/** The paths that could not be read, highest precedence first. */
	unreadable: UnreadableAgentPath[];
	/** The project's agent folders and settings files that were skipped because pi does not trust the project. */
	untrusted: string[];
	/** Messages about settings files and manifests that could not be used, so that their agents are missing. */
	problems: string[];
}

export function addAgentsInFolder(
	{ inputs, files, unreadable }: DiscoveredAgentFiles,
	folder: AgentSource,
	ranksBelowBundled = false,
): void {
	const extension = folder.dialect === "codex" ? /\.toml$/i : /\.(md|markdown)$/i;
	const source = folder.bundle ? (`${folder.bundle.kind}s` as const) : folder.dialect;
	const tryToRead = <T>(path: string, read: () => T): T | undefined => {
		try {
			return read();
		} catch (error) {
			// A symlink loop inside an agents folder cannot hide an agent, so it is not reported as unreadable.
			const isLinkLoop = errorCode(error) === "ELOOP" && path !== folder.path;
			if (!isMissingPathError(error) && !isLinkLoop)
				unreadable.push({ path, cause: shortErrorMessageOf(error), source, filesAbove: files.length });
			return undefined;
		}
	};
	const visited = new Set<string>();
	// Walk breadth first, so that a subfolder is reached by its real name before it is reached through a symlink.
	const directories = [{ path: folder.path, prefix: "" }];
	for (const { path: directory, prefix } of directories) {
		if (visited.has(realPath(directory))) continue;
		visited.add(realPath(directory));
		if (inputs.recordVersion(directory) === "" && !inputs.mayExist(directory)) continue;
		for (const name of tryToRead(directory, () => visibleNames(directory, folder)) ?? []) {
			const path = directory + sep + name;
			const stats = tryToRead(path, () => statOrLstat(path));
			if (stats?.isDirectory()) directories.push({ path, prefix: `${prefix}${name}/` });
			// Every entry's version is recorded, even a dangling symlink's, because its target may become a folder later.
			const version = inputs.recordVersion(path, stats?.isSymbolicLink() ? undefined : stats);
			if (!stats || !(stats.isFile() || stats.isSymbolicLink()) || !extension.test(name)) continue;
			// A dangling symlink is listed as a broken agent, so that a call cannot fall through to a lower-ranking agent.
			const fault = stats.isSymbolicLink() ? { path, cause: "it is a link to a file that is missing" } : undefined;
			const stem = prefix + name.replace(extension, "");
			files.push({ source: { ...folder, path }, stem, size: stats.size, version, ranksBelowBundled, fault });
		}
	}
}

const statOrLstat = (path: string): Stats => statSync(path, { throwIfNoEntry: false }) ?? lstatSync(path);

function visibleNames(directory: string, { dialect }: AgentSource): string[] {
	// In Gemini CLI, a leading underscore in a file's name disables the agent.
	const hidden = dialect === "gemini" ? /^[._]|^node_modules$/ : /^\.|^node_modules$/;
	return readdirSync(directory)
		.filter((name) => !hidden.test(name))
		.sort();
}

/** Creates the `AgentFile` for a path that a manifest or settings file names. A missing file gives a broken agent. */
export function agentFileAtPath({ inputs }: DiscoveredAgentFiles, source: AgentSource, stem: string): AgentFile {
	const version = inputs.recordVersion(source.path);
	const size = version === "" ? 0 : statSync(source.path).size;
	return { source, stem, size, version, ranksBelowBundled: true };
}

/**
 * Runs `read` on a settings file or manifest. An error is added to `problems` instead of being thrown, so that only the
 * agents which that file declares are lost.
 */
export function readOrRecordDiscoveryProblem<T>(
	{ problems }: DiscoveredAgentFiles,
	path: string,
	read: () => T,
): T | undefined {
	try {
		return read();
	} catch (error) {
		problems.push(`${path} could not be used: ${shortErrorMessageOf(error)}`);
		return undefined;
	}
}
