/** The seam between an agent and the place where its work is done. */
import {
	type BashOperations,
	createLocalBashOperations,
	type ExtensionAPI,
	type ToolDefinition,
} from "@earendil-works/pi-coding-agent";

export interface Executor {
	/** Registered in the place of pi's own tools of these names. */
	tools: ToolDefinition[];
	/** Runs the agent's check where its commands run. */
	exec: BashOperations["exec"];
}

/** Works on this machine, as the user, which is what pi's own tools do. */
export function localExecutor(pi: ExtensionAPI): Executor {
	return {
		tools: [],
		exec: (...args) => createLocalBashOperations({ shellPath: pi.getSettings().shellPath }).exec(...args),
	};
}
