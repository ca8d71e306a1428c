/** Works out from pi's settings which shell an agent's commands run in. */
import { type ExtensionAPI, getShellConfig, SettingsManager } from "@earendil-works/pi-coding-agent";
import { tryOrLog } from "./debug.ts";

/** The shell tool that an agent uses, with pi's `shellPath` and `shellCommandPrefix` settings. */
export interface ShellSettings {
	tool: "bash" | "powershell";
	shellPath?: string;
	prefix?: string;
}

/**
 * The shell is bash, except on Windows when bash is missing or the `defaultTools` setting replaces it with PowerShell.
 */
export function shellSettingsOf(
	pi: Pick<ExtensionAPI, "getSettings">,
	platform: string = process.platform,
): ShellSettings {
	const settings = SettingsManager.inMemory(pi.getSettings());
	const [shellPath, prefix] = [settings.getShellPath(), settings.getShellCommandPrefix()];
	if (platform !== "win32") return { tool: "bash", shellPath, prefix };
	const { defaultTools = [] } = pi.getSettings();
	const isListed = (tool: string): boolean => defaultTools.includes(tool) || defaultTools.includes(`+${tool}`);
	const replacesBash = defaultTools.includes("-bash") || (defaultTools.includes("powershell") && !isListed("bash"));
	const isChosen = isListed("powershell") && replacesBash;
	const hasBash = tryOrLog("looking for bash", () => getShellConfig(shellPath)) !== undefined;
	return { tool: isChosen || !hasBash ? "powershell" : "bash", shellPath, prefix };
}
