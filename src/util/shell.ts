/** The shell that pi's settings give an agent. */
import { type ExtensionAPI, getShellConfig, SettingsManager } from "@earendil-works/pi-coding-agent";
import { attempt } from "./debug.ts";

export interface Shell {
	tool: "bash" | "powershell";
	shellPath?: string;
	prefix?: string;
}

export function shellOf(pi: Pick<ExtensionAPI, "getSettings">, platform: string = process.platform): Shell {
	const settings = SettingsManager.inMemory(pi.getSettings());
	const [shellPath, prefix] = [settings.getShellPath(), settings.getShellCommandPrefix()];
	if (platform !== "win32") return { tool: "bash", shellPath, prefix };
	const { defaultTools = [] } = pi.getSettings();
	const names = (tool: string): boolean => defaultTools.includes(tool) || defaultTools.includes(`+${tool}`);
	const replacesBash = defaultTools.includes("-bash") || (defaultTools.includes("powershell") && !names("bash"));
	const isChosen = names("powershell") && replacesBash;
	const hasBash = attempt("looking for bash", () => getShellConfig(shellPath)) !== undefined;
	return { tool: isChosen || !hasBash ? "powershell" : "bash", shellPath, prefix };
}
