/** The seam between an agent and the place where its work is done. */
import {
	type BashOperations,
	createLocalBashOperations,
	createLocalPowerShellOperations,
	type ExtensionAPI,
	type ToolDefinition,
} from "@earendil-works/pi-coding-agent";
import { shellOf } from "../../util/shell.ts";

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
		exec: (command, ...rest) => {
			const { tool, shellPath, prefix } = shellOf(pi);
			if (tool === "powershell") return createLocalPowerShellOperations().exec(command, ...rest);
			return createLocalBashOperations({ shellPath }).exec(prefix ? `${prefix}\n${command}` : command, ...rest);
		},
	};
}
