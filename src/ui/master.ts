/** Master mode: the host reads and delegates, and has no tool that writes or runs commands. */

import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isReadOnlyTool, SEARCH_TOOLS } from "../domain/tool-kinds.ts";
import { hostArguments, isStartedForScript } from "../launch/host-command.ts";
import { load } from "../util/lazy.ts";
import { PACKAGE_ROOT } from "../util/paths.ts";
import { isRecord, parseBoolean } from "../util/text.ts";

/** Records the mode in the session, with the tools to give back. */
const ENTRY = "subagent-master";

export function registerMaster(pi: ExtensionAPI): void {
	/** Set while the mode is on. */
	let toolsBefore: string[] | undefined;

	const restrict = (): void =>
		pi.setActiveTools(
			[...new Set([...pi.getActiveTools(), ...SEARCH_TOOLS])].filter((name) => isReadOnlyTool(pi, name)),
		);
	const show = (ctx: ExtensionContext): void => ctx.ui.setStatus("subagent-master", toolsBefore && "master");
	const setMode = (on: boolean, ctx: ExtensionContext): void => {
		if (on === (toolsBefore !== undefined)) return;
		if (toolsBefore) pi.setActiveTools(toolsBefore);
		toolsBefore = on ? pi.getActiveTools() : undefined;
		if (on) restrict();
		pi.appendEntry(ENTRY, { toolsBefore });
		show(ctx);
	};

	pi.registerFlag("master", { type: "boolean", description: "Coordinate subagents: read and delegate, never edit" });
	if (isStartedForScript()) return;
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
			.findLast((other) => other.type === "custom" && other.customType === ENTRY);
		const stored = entry?.type === "custom" && isRecord(entry.data) ? entry.data.toolsBefore : undefined;
		toolsBefore = Array.isArray(stored) ? stored.map(String) : undefined;
		if (toolsBefore) restrict();
		if (toolsBefore) show(ctx);
		if (pi.getFlag("master") && (reason === "startup" || !entry)) setMode(true, ctx);
		if (reason === "startup") recoverPrompt(pi);
	});

	pi.on("before_agent_start", ({ systemPromptOptions }) => {
		if (!toolsBefore) return;
		// Another extension may have registered a tool since.
		restrict();
		const written = readFileSync(join(PACKAGE_ROOT, "master.md"), "utf8").trim();
		const canControl = pi.getActiveTools().includes("subagent_control");
		const prompt = canControl
			? written
			: written.replace("with `subagent_control`", "by asking the user to run `/agents`");
		systemPromptOptions.sections.master = prompt;
		// An earlier extension that has replaced the whole prompt leaves no place for a section.
		if (systemPromptOptions.forceSystemPrompt !== undefined) systemPromptOptions.forceSystemPrompt += `\n\n${prompt}`;
	});
	// A codemode script reaches MCP tools whether or not they are active.
	pi.on("tool_call", ({ toolName }) =>
		toolsBefore && !isReadOnlyTool(pi, toolName)
			? { block: true, reason: `Master mode does not allow ${toolName}. Delegate the work.` }
			: undefined,
	);
}

/** In `pi --master "prompt"`, pi takes the prompt for the flag's value and drops it. */
function recoverPrompt(pi: ExtensionAPI): void {
	const { unknownFlags, messages, fileArgs } = hostArguments();
	const prompt = unknownFlags.get("master");
	if (typeof prompt !== "string" || prompt === "true") return;

	// The last moment of pi's start: other extensions are ready, and pi's own first prompt has yet to go.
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
	const { runTurn } = await load(() => import("../host/turn.ts"));
	await runTurn(pi, ctx, () => pi.sendUserMessage(prompt, { deliverAs: "followUp", expandPromptTemplates: true }));
}
