/** The two inputs to planning a run: the call's arguments, and the pi process that makes the call. */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { extensionNamesOf } from "../agents/fields/extension-names.ts";
import type { HostProject, Job, JsonObject, KnownTools } from "../domain/job.ts";
import { DELEGATION_TOOLS, isMcpTool, MEMORY_TOOL } from "../domain/tool-kinds.ts";
import { hostCommandLineFlags } from "../launch/host-command.ts";
import type { WorktreeLocation } from "../workspace/worktree/create.ts";

/** A request for a run, made by a model through the `subagent` tool or by the user through a command. */
export interface SubagentCall {
	agent?: string;
	sessionId?: string;
	description?: string;
	background?: boolean;
	/** Starts a background run that outlives the host. */
	detach?: boolean;
	fork?: boolean;
	worktree?: boolean;
	model?: string;
	cwd?: string;
	schema?: JsonObject;
	check?: string;
	task: string;
	/** The names of unknown arguments in the call. They are ignored, and the run's result says so. */
	ignored?: string[];
	/** For a skill that runs in a subagent, the unparsed frontmatter fields of the skill that restrict the agent. */
	skillFields?: Record<string, unknown>;
	/** True if the user made the call, and not a model. */
	isByPerson?: boolean;
}

/** The pi process that makes a call: the top host, or a child that delegates in turn. */
export interface CallerContext {
	pi: ExtensionAPI;
	ctx: ExtensionContext;
	/** The caller's own job, if the caller is itself a child. */
	job?: Job;
	/** The project's files that the user has just allowed to leave out the user's extensions. */
	mayDropExtensions?: string[];
	/** An existing worktree to plan the run in, in place of the directory or worktree that its session has. */
	scratchWorktree?: WorktreeLocation;
}

/**
 * The project whose agents a caller can use. A child always uses the top host's project, so that a call's `cwd` cannot
 * bring in the agents of another directory.
 */
export function hostProjectOf({ ctx, job }: CallerContext): HostProject {
	const approved = hostCommandLineFlags().projectTrustOverride === true;
	return job?.project ?? { cwd: ctx.cwd, trusted: ctx.isProjectTrusted(), approved };
}

/**
 * The tools that a caller knows to exist. A child adds its own tools to those that its host knew, because the child's
 * grant hides some tools from it.
 */
export function knownToolsOf({ pi, job }: CallerContext): KnownTools {
	const { tools, excludeTools, noTools } = hostCommandLineFlags();
	const isAllowList = tools?.some((name) => !/^[+-]/.test(name));
	const own = pi.getAllTools().filter(({ name }) => !isMcpTool(name) && name !== MEMORY_TOOL);
	const fromExtensions = own
		.filter(({ name, sourceInfo }) => sourceInfo.source !== "builtin" && !DELEGATION_TOOLS.includes(name))
		.map(({ name, sourceInfo }) => [name, extensionNamesOf(sourceInfo)]);
	return {
		names: [...new Set([...(job?.knownTools.names ?? []), ...own.map(({ name }) => name)])],
		extensions: { ...Object.fromEntries(fromExtensions), ...job?.knownTools.extensions },
		complete: job?.knownTools.complete ?? (!isAllowList && !excludeTools && !noTools),
	};
}
