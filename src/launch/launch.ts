/** The command line of a child. No key is in it, and no text of a user or a model: those go by file or by the side channel. */
import { chmodSync, constants, copyFileSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { ThinkingLevel } from "@earendil-works/pi-agent-core";
import { CONFIG_DIR_NAME, getAgentDir } from "@earendil-works/pi-coding-agent";
import { type ExtensionFlags, RUN_COMMAND, type SkillFlags } from "../domain/job.ts";
import type { ModelRef } from "../domain/model.ts";
import { isMcpTool, MCP_RESOURCE_TOOLS } from "../domain/tool-kinds.ts";
import { patternForPi } from "../domain/tool-patterns.ts";
import { ancestors, PACKAGE_ROOT } from "../util/paths.ts";
import { hostArguments } from "./host-command.ts";

/** All that is fixed when a child starts. */
export interface Launch {
	readonly sessionId: string;
	readonly cwd: string;
	readonly variables: Record<string, string>;
	/** By command, the API keys that the host has had from it. */
	readonly commandKeys: Record<string, string>;
	readonly model: ModelRef;
	readonly thinking: ThinkingLevel;
	/** Undefined leaves the decision to pi. */
	readonly trust?: boolean;
	readonly extensionFlags: ExtensionFlags;
	readonly extensions: ProjectExtension[];
	readonly prompt: string;
	/** The user's `APPEND_SYSTEM.md`, which pi leaves out as soon as it is given another appended prompt. */
	readonly userPromptFile?: string;
	readonly tools?: string[];
	readonly deniedTools: string[];
	readonly skillFlags: SkillFlags;
	readonly contextFiles: boolean;
	/** The conversation so far: a stored file, or the text of one. */
	readonly history?: { path: string } | { text: string };
}

/** An extension of the host's project that a child in another directory needs. */
export interface ProjectExtension {
	path: string;
	/** Where the child would find a copy by itself. pi refuses to load an extension's tools twice. */
	copy?: string;
}

/** Writes the files that the arguments name into `scratch`. */
export function prepareArguments(launch: Launch, scratch: string): string[] {
	mkdirSync(scratch, { recursive: true, mode: 0o700 });
	return [
		...["--mode", "json"],
		...sessionArguments(launch, scratch),
		...promptArguments(launch, scratch),
		...["--provider", launch.model.provider, "--model", launch.model.id, "--thinking", launch.thinking],
		...toolArguments(launch),
		...(launch.skillFlags.noSkills ? ["--no-skills"] : []),
		...each("--skill", launch.skillFlags.paths),
		...(launch.contextFiles ? [] : ["--no-context-files"]),
		...(launch.trust === undefined ? [] : [launch.trust ? "--approve" : "--no-approve"]),
		// The bridge goes first, so that its guards judge a call before another extension acts on it.
		...each("-e", [
			join(PACKAGE_ROOT, "src", "bridge", "index.ts"),
			join(PACKAGE_ROOT, "src", "pi-subagent-isolation", "index.ts"),
			// A worktree does not exist yet when its run is planned, so the copies are looked for only now.
			...launch.extensions.filter(({ copy }) => !copy || !existsSync(copy)).map(({ path }) => path),
		]),
		...inheritedArguments(launch),
		...["--no-prompt-templates", "--no-themes"],
		`/${RUN_COMMAND}`,
	];
}

/** pi reads these once. Its keys it reads at each request. */
export function filesReadAtStart({ cwd, history }: Launch): string[] {
	const within = (folders: string[], names: string): string[] =>
		folders.flatMap((folder) => names.split(" ").map((name) => join(folder, name)));
	return [
		...(history && "path" in history ? [history.path] : []),
		...within(
			[getAgentDir(), join(cwd, CONFIG_DIR_NAME)],
			"settings.json models.json mcp.json SYSTEM.md APPEND_SYSTEM.md",
		),
		...within([getAgentDir(), ...ancestors(cwd)], "AGENTS.override.md AGENTS.md CLAUDE.md"),
	];
}

function sessionArguments({ history, sessionId }: Launch, scratch: string): string[] {
	if (!history) return ["--no-session", "--session-id", sessionId];
	// pi loads no history under --no-session, and writes to any file that it loads.
	const copy = join(scratch, "history.jsonl");
	if ("path" in history) copyFileSync(history.path, copy, constants.COPYFILE_FICLONE);
	else writeFileSync(copy, history.text);
	chmodSync(copy, 0o600);
	return ["--session", copy];
}

function promptArguments({ prompt, userPromptFile }: Launch, scratch: string): string[] {
	if (prompt === "") return [];
	const file = join(scratch, "prompt.md");
	writeFileSync(file, prompt);
	return each("--append-system-prompt", userPromptFile ? [userPromptFile, file] : [file]);
}

function toolArguments({ tools, deniedTools }: Launch): string[] {
	// `--tools` leaves every MCP tool in unless it names one.
	const withoutMcp = tools !== undefined && !tools.some((tool) => isMcpTool(tool) || MCP_RESOURCE_TOOLS.includes(tool));
	const denied = tools && !tools.some(isMcpTool) ? [...deniedTools, "mcp__*"] : deniedTools;
	return [
		...(tools === undefined
			? []
			: tools.length === 0
				? ["--no-tools"]
				: ["--tools", tools.map(patternForPi).join(",")]),
		...(denied.length > 0 ? ["--exclude-tools", denied.join(",")] : []),
		...(withoutMcp ? ["--no-mcp"] : []),
	];
}

/** A child inherits none of the host's flags by itself. */
function inheritedArguments(launch: Launch): string[] {
	const host = hostArguments();
	const { sources, noExtensions, noMcp } = launch.extensionFlags;
	return [
		...each("-e", sources),
		...(noExtensions ? ["--no-extensions"] : []),
		...(noMcp ? ["--no-mcp"] : []),
		...(host.noContextFiles ? ["--no-context-files"] : []),
	];
}

function each(flag: string, values: string[] = []): string[] {
	return values.flatMap((value) => [flag, value]);
}
