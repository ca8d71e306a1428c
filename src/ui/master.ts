/**
 * Master mode (`--master` or `/master`), in which the host's model can only read and delegate to subagents. Every tool
 * that writes files or runs commands is disabled.
 */

import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isReadOnlyTool, SEARCH_TOOLS } from "../domain/tool-kinds.ts";
import { hostCommandLineFlags, isScriptMode } from "../launch/host-command.ts";
import { importSerially } from "../util/lazy.ts";
import { PACKAGE_ROOT } from "../util/paths.ts";
import { isRecord, parseBoolean } from "../util/text.ts";

/** The type of the session entry that records a change of master mode, with the tools to restore when it ends. */
const MASTER_ENTRY = "subagent-master";

export function registerMasterMode(pi: ExtensionAPI): void {
	/** The tools that were active before master mode was turned on. The value is undefined while master mode is off. */
	let toolsBefore: string[] | undefined;

	const restrictToReadOnly = (): void =>
		pi.setActiveTools(
			[...new Set([...pi.getActiveTools(), ...SEARCH_TOOLS])].filter((name) => isReadOnlyTool(pi, name)),
		);
	const showStatus = (ctx: ExtensionContext): void => ctx.ui.setStatus("subagent-master", toolsBefore && "master");
	const setMode = (on: boolean, ctx: ExtensionContext): void => {
		if (on === (toolsBefore !== undefined)) return;
		if (toolsBefore) pi.setActiveTools(toolsBefore);
		toolsBefore = on ? pi.getActiveTools() : undefined;
		if (on) restrictToReadOnly();
		pi.appendEntry(MASTER_ENTRY, { toolsBefore });
		showStatus(ctx);
	};

	pi.registerFlag("master", { type: "boolean", description: "Coordinate subagents: read and delegate, never edit" });
	if (isScriptMode()) return;
	pi.registerCommand("master", {
		description: "Turn master mode on or off: read and delegate, never edit",
		handler: async (text, ctx) => {
			const wanted = text.trim() === "" ? toolsBefore === undefined : parseBoolean(text.trim());
			setMode(wanted ?? true, ctx);
			ctx.ui.notify(
				toolsBefore
					? "Master mode is on: this agent reads and delegates. /master turns it off."
					: "Master mode is off.",
			);
			if (wanted === undefined) await sendPrompt(pi, ctx, text);
		},
	});

	pi.on("session_start", ({ reason }, ctx) => {
		const entry = ctx.sessionManager
			.getBranch()
			.findLast((other) => other.type === "custom" && other.customType === MASTER_ENTRY);
		const stored = entry?.type === "custom" && isRecord(entry.data) ? entry.data.toolsBefore : undefined;
		toolsBefore = Array.isArray(stored) ? stored.map(String) : undefined;
		if (toolsBefore) restrictToReadOnly();
		if (toolsBefore) showStatus(ctx);
		if (pi.getFlag("master") && (reason === "startup" || !entry)) setMode(true, ctx);
		if (reason === "startup") recoverDroppedPrompt(pi);
	});

	pi.on("before_agent_start", ({ systemPromptOptions }) => {
		if (!toolsBefore) return;
		// Restrict the tools again at each prompt, because another extension may have registered a new tool.
		restrictToReadOnly();
		const written = readFileSync(join(PACKAGE_ROOT, "master.md"), "utf8").trim();
		const canControl = pi.getActiveTools().includes("subagent_control");
		const prompt = canControl
			? written
			: written.replace("with `subagent_control`", "by asking the user to run `/agents`");
		systemPromptOptions.sections.master = prompt;
		// If another extension has replaced the whole system prompt, pi ignores `sections`, so append the text as well.
		if (systemPromptOptions.forceSystemPrompt !== undefined) systemPromptOptions.forceSystemPrompt += `\n\n${prompt}`;
	});
	// Deactivating tools is not enough for master mode, because a codemode script can call MCP tools that are not active.
	// So calls to tools that are not read-only are blocked too.
	pi.on("tool_call", ({ toolName }) =>
		toolsBefore && !isReadOnlyTool(pi, toolName)
			? { block: true, reason: `Master mode does not allow ${toolName}. Delegate the work.` }
			: undefined,
	);
}

/**
 * Sends the prompt of `pi --master "prompt"`, which pi parses as the flag's value and would otherwise drop. If pi has a
 * first prompt of its own (piped input, files or more arguments), the dropped prompt is prepended to that one.
 */
function recoverDroppedPrompt(pi: ExtensionAPI): void {
	const { unknownFlags, messages, fileArgs } = hostCommandLineFlags();
	const prompt = unknownFlags.get("master");
	if (typeof prompt !== "string" || prompt === "true") return;

	// `resources_discover` is the last event of pi's startup: other extensions are ready, and pi has not yet sent its own
	// first prompt.
	const stopWaiting = pi.on("resources_discover", async (_event, ctx) => {
		stopWaiting();
		const hasPipedInput = !ctx.hasUI && process.stdin.bytesRead > 0;
		if (!hasPipedInput && messages.length === 0 && fileArgs.length === 0) return sendPrompt(pi, ctx, prompt);
		const stopJoining = pi.on("input", ({ text }) => {
			stopJoining();
			return { action: "transform", text: `${prompt}\n\n${text}` };
		});
	});
}

async function sendPrompt(pi: ExtensionAPI, ctx: ExtensionContext, prompt: string): Promise<void> {
	const { startTurnAndWaitIfHeadless } = await importSerially(() => import("../host/turn.ts"));
	await startTurnAndWaitIfHeadless(pi, ctx, () =>
		pi.sendUserMessage(prompt, { deliverAs: "followUp", expandPromptTemplates: true }),
	);
}
