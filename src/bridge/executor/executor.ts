/** The interface between an agent and its tool location: local, sandbox or remote. */
import type { BashOperations, ExtensionAPI, ExtensionContext, ToolDefinition } from "@earendil-works/pi-coding-agent";
import type { Job } from "../../domain/job.ts";
import type { PathExistsCheck } from "../../rules/tool-paths.ts";
import type { HostLink } from "../link/host-link.ts";

/** Runs an agent's tools, checks and setup command on this machine, in a sandbox or on another machine. */
export interface Executor {
	/** The tools that replace pi's built-in tools of the same names. Empty for the local executor. */
	tools: ToolDefinition[];
	/** Tests whether a path exists in the tool location. Undefined for the local executor. */
	hasEntry?: PathExistsCheck;
	/** Runs a shell command in the tool location. The bridge uses `exec` for the agent's check and setup commands. */
	exec: BashOperations["exec"];
	/** The system prompt section that tells the agent about its sandbox or remote machine. */
	locationPrompt?: string;
	/** The path of the worktree's copy on the remote machine. Undefined if the tools use local paths. */
	remoteRoot?: string;
	/**
	 * A signal that aborts when the sandbox or remote machine is gone, with an error that gives the cause as its reason.
	 */
	lost?: AbortSignal;
	/** Updates the local worktree with the changes that the agent has made on the remote machine. */
	pullChanges?(): Promise<void>;
	/**
	 * Called after the agent's setup command has succeeded, instead of asking the host to snapshot the local worktree.
	 */
	afterSetup?(): Promise<void>;
	/**
	 * Shuts the executor down. Resolves once the agent's changes are on the local disk, and the run's processes and
	 * temporary files in the tool location are gone.
	 */
	close?(): Promise<void>;
}

/** The parts of the bridge's context that exist before the executor does, and that starting an executor needs. */
export interface ExecutorContext {
	pi: ExtensionAPI;
	ctx: ExtensionContext;
	link: HostLink;
	job: Job;
}
