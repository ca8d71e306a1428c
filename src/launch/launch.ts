/**
 * Builds a child's command line. Other users can read a command line, so it holds no API key and no text written by a
 * user or a model: those go in files or over IPC.
 */
import { chmodSync, constants, copyFileSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { ThinkingLevel } from "@earendil-works/pi-agent-core";
import { CONFIG_DIR_NAME, getAgentDir } from "@earendil-works/pi-coding-agent";
import { BRIDGE_RUN_COMMAND, type ExtensionFlags, type SkillFlags } from "../domain/job.ts";
import type { ModelRef } from "../domain/model.ts";
import { isMcpTool, MCP_RESOURCE_TOOLS } from "../domain/tool-kinds.ts";
import { toPiToolPattern } from "../domain/tool-patterns.ts";
import type { EnvVariableChanges } from "../domain/worktree.ts";
import { directoryAndAncestors, PACKAGE_ROOT } from "../util/paths.ts";

/**
 * Everything that is fixed when a child process starts: its directory, its environment and the values of pi's flags.
 */
export interface LaunchSpec {
	readonly sessionId: string;
	readonly cwd: string;
	readonly variables: EnvVariableChanges;
	/** The API keys that the host got by running key commands such as `!pass show x`, indexed by command. */
	readonly commandKeys: Record<string, string>;
	readonly model: ModelRef;
	readonly thinking: ThinkingLevel;
	/** Whether the child trusts its project (`--approve` or `--no-approve`). Undefined leaves the decision to pi. */
	readonly trust?: boolean;
	readonly extensionFlags: ExtensionFlags;
	readonly extensions: ProjectExtension[];
	readonly prompt: string;
	/**
	 * The path of the user's `APPEND_SYSTEM.md`. It is passed explicitly, because pi skips that file when it gets any
	 * `--append-system-prompt`.
	 */
	readonly userPromptFile?: string;
	readonly tools?: string[];
	readonly deniedTools: string[];
	readonly skillFlags: SkillFlags;
	readonly contextFiles: boolean;
	/** The conversation that the child continues: the path of a stored session file, or the text of one. */
	readonly history?: { path: string } | { text: string };
}

/** An extension from the host's project, which is passed with `-e` to a child that runs in another directory. */
export interface ProjectExtension {
	path: string;
	/**
	 * The path at which the child's pi would discover its own copy of the extension. If that copy exists, `path` is not
	 * passed, because pi refuses to load an extension's tools twice.
	 */
	copy?: string;
}

/**
 * Returns pi's arguments for a child, and writes the prompt and history files that they name into the `scratch`
 * directory.
 */
export function prepareChildArguments(launch: LaunchSpec, scratch: string): string[] {
	mkdirSync(scratch, { recursive: true, mode: 0o700 });
	return [
		...["--mode", "json"],
		...sessionArguments(launch, scratch),
		...promptArguments(launch, scratch),
		...["--provider", launch.model.provider, "--model", launch.model.id, "--thinking", launch.thinking],
		...toolArguments(launch),
		...(launch.skillFlags.noSkills ? ["--no-skills"] : []),
		...repeatFlag("--skill", launch.skillFlags.paths),
		...(launch.contextFiles ? [] : ["--no-context-files"]),
		...(launch.trust === undefined ? [] : [launch.trust ? "--approve" : "--no-approve"]),
		// The bridge is the first extension, so that its guards judge a tool call before another extension acts on it.
		...repeatFlag("-e", [
			join(PACKAGE_ROOT, "src", "bridge", "index.ts"),
			join(PACKAGE_ROOT, "src", "pi-subagent-isolation", "index.ts"),
			// Copies of project extensions are looked for at launch, because a worktree does not exist yet when its run is
			// planned.
			...launch.extensions.filter(({ copy }) => !copy || !existsSync(copy)).map(({ path }) => path),
		]),
		...inheritedArguments(launch),
		...["--no-prompt-templates", "--no-themes"],
		`/${BRIDGE_RUN_COMMAND}`,
	];
}

/**
 * The files that a child's pi reads only at start-up, so that a child started early is stale if one of them changes.
 * The file of API keys is not among them, because pi reads that for each request.
 */
export function filesPiReadsAtStart({ cwd, history }: LaunchSpec): string[] {
	const pathsIn = (folders: string[], names: string): string[] =>
		folders.flatMap((folder) => names.split(" ").map((name) => join(folder, name)));
	return [
		...(history && "path" in history ? [history.path] : []),
		...pathsIn(
			[getAgentDir(), join(cwd, CONFIG_DIR_NAME)],
			"settings.json models.json mcp.json SYSTEM.md APPEND_SYSTEM.md",
		),
		...pathsIn([getAgentDir(), ...directoryAndAncestors(cwd)], "AGENTS.override.md AGENTS.md CLAUDE.md"),
	];
}

function sessionArguments({ history, sessionId }: LaunchSpec, scratch: string): string[] {
	if (!history) return ["--no-session", "--session-id", sessionId];
	// The child gets a scratch copy of the session file, because pi loads no history under `--no-session` and writes to
	// any session file that it loads.
	const copy = join(scratch, "history.jsonl");
	if ("path" in history) copyFileSync(history.path, copy, constants.COPYFILE_FICLONE);
	else writeFileSync(copy, history.text);
	chmodSync(copy, 0o600);
	return ["--session", copy];
}

function promptArguments({ prompt, userPromptFile }: LaunchSpec, scratch: string): string[] {
	if (prompt === "") return [];
	const file = join(scratch, "prompt.md");
	writeFileSync(file, prompt);
	return repeatFlag("--append-system-prompt", userPromptFile ? [userPromptFile, file] : [file]);
}

function toolArguments({ tools, deniedTools }: LaunchSpec): string[] {
	// pi's `--tools` keeps all MCP tools unless the list names one, so a list without any must exclude them explicitly.
	const withoutMcp = tools !== undefined && !tools.some((tool) => isMcpTool(tool) || MCP_RESOURCE_TOOLS.includes(tool));
	const denied = tools && !tools.some(isMcpTool) ? [...deniedTools, "mcp__*"] : deniedTools;
	return [
		...(tools === undefined
			? []
			: tools.length === 0
				? ["--no-tools"]
				: ["--tools", tools.map(toPiToolPattern).join(",")]),
		...(denied.length > 0 ? ["--exclude-tools", denied.join(",")] : []),
		...(withoutMcp ? ["--no-mcp"] : []),
	];
}

/** The host's flags about extensions and MCP, repeated because a child does not inherit any flag. */
function inheritedArguments(launch: LaunchSpec): string[] {
	const { sources, noExtensions, noMcp } = launch.extensionFlags;
	return [...repeatFlag("-e", sources), ...(noExtensions ? ["--no-extensions"] : []), ...(noMcp ? ["--no-mcp"] : [])];
}

function repeatFlag(flag: string, values: string[] = []): string[] {
	return values.flatMap((value) => [flag, value]);
}
