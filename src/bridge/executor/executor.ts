/** The seam between an agent and the place where its work is done. */
import {
	type BashOperations,
	createLocalBashOperations,
	createLocalPowerShellOperations,
	type ExtensionAPI,
	type ExtensionContext,
	type ToolDefinition,
} from "@earendil-works/pi-coding-agent";
import type { Job } from "../../domain/job.ts";
import { shellOf } from "../../util/shell.ts";
import type { HostLink } from "../link/host-link.ts";

export interface Executor {
	/** Registered in the place of pi's own tools of these names. */
	tools: ToolDefinition[];
	/** Runs the agent's check and setup where its commands run. */
	exec: BashOperations["exec"];
	/** What the agent has to know about the place. */
	briefing?: string;
	/** Where the worktree is there, if that is another path than here. */
	root?: string;
	/** Aborts, with an error that says why, when the place is gone. */
	lost?: AbortSignal;
	/** Makes the files here those of that place. */
	bringBack?(): Promise<void>;
	afterSetup?(): Promise<void>;
	/** Resolves once the work is here, and nothing of the run is left there. */
	close?(): Promise<void>;
}

export interface Site {
	pi: ExtensionAPI;
	ctx: ExtensionContext;
	link: HostLink;
	job: Job;
}

/** Works on this machine, as the user, which is what pi's own tools do. */
export function localExecutor(pi: ExtensionAPI): Executor {
	return {
		tools: [],
		exec: (command, ...rest) => {
			const { tool, shellPath, prefix } = shellOf(pi);
			if (tool === "powershell") return createLocalPowerShellOperations().exec(command, ...rest);
			return createLocalBashOperations({ shellPath }).exec(prefix ? `${prefix}\n${command}` : command, ...rest);
		},
	};
}
