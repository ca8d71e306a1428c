/** The seam between an agent and the place where its work is done. */
import {
	type BashOperations,
	createLocalBashOperations,
	type ExtensionAPI,
	SettingsManager,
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
		exec: (command, ...rest) => {
			const { shellPath, prefix } = shellOfAgent(pi);
			return createLocalBashOperations({ shellPath }).exec(prefix ? `${prefix}\n${command}` : command, ...rest);
		},
	};
}

/** The settings that pi's own `bash` runs with. */
export function shellOfAgent(pi: ExtensionAPI): { shellPath?: string; prefix?: string } {
	const settings = SettingsManager.inMemory(pi.getSettings());
	return { shellPath: settings.getShellPath(), prefix: settings.getShellCommandPrefix() };
}
