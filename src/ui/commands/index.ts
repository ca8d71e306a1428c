/** `--subagent`, `/agents`, `/agent` and forked skills. What they do loads when one is used. */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Host, OpenHost } from "../../host/host.ts";
import { hostArguments, isStartedForScript } from "../../launch/host-command.ts";
import { load } from "../../util/lazy.ts";
import { hasFirstPrompt, splitFirstPrompt } from "./first-prompt.ts";

type CarryOut = (ctx: ExtensionContext, command: (host: Host) => Promise<void>) => Promise<void>;

const HANDLED = { action: "handled" } as const;

export function registerCommands(pi: ExtensionAPI, openHost: OpenHost): void {
	const carryOut: CarryOut = async (ctx, command) => {
		const host = await openHost(ctx);
		try {
			await command(host);
		} catch (error) {
			(await load(() => import("../notify.ts"))).notifyOfError(host, error);
		}
	};
	registerFlag(pi, carryOut);
	if (isStartedForScript()) return;

	// pi gives a completion function no context.
	let session: ExtensionContext | undefined;
	pi.on("session_start", (_event, ctx) => {
		session = ctx;
	});
	pi.registerCommand("agents", {
		description: "List runs and agents; history, cost, stop, diff, undo, apply, discard, new, edit, doctor, help",
		getArgumentCompletions: async (text) =>
			session ? (await load(() => import("./completions.ts"))).completeAgents(await openHost(session), text) : null,
		handler: (text, ctx) =>
			carryOut(ctx, async (host) => (await load(() => import("./agents.ts"))).agentsCommand(host, text)),
	});
	const agent = (ctx: ExtensionContext, text: string, material?: string): Promise<void> =>
		carryOut(ctx, async (host) => (await load(() => import("./agent.ts"))).agentCommand(host, text, material));
	pi.registerCommand("agent", {
		description: "Start an agent, or steer, resume or open a run: <name|handle> [options] [message]",
		getArgumentCompletions: async (text) =>
			session ? (await load(() => import("./completions.ts"))).completeAgent(await openHost(session), text) : null,
		handler: (text, ctx) => agent(ctx, text),
	});

	pi.on("input", async ({ text, source }, ctx) => {
		if (source === "extension") return undefined;
		// Behind piped input, pi does not see the command.
		const [command = ""] = hostArguments().messages;
		if (!ctx.hasUI && command.startsWith("/agent ") && text.endsWith(command)) {
			await agent(ctx, command.slice("/agent ".length), splitFirstPrompt(text).material);
			return HANDLED;
		}
		if (!text.startsWith("/skill:")) return undefined;
		const run = (await load(() => import("./forked-skill.ts"))).forkedSkill(pi, text);
		if (!run) return undefined;
		await carryOut(ctx, run);
		return HANDLED;
	});
}

function registerFlag(pi: ExtensionAPI, carryOut: CarryOut): void {
	pi.registerFlag("subagent", {
		type: "string",
		description: 'Run one agent on the prompt: "<name|session ID> [--worktree] [--json] ..."',
	});
	pi.on("session_start", async ({ reason }, ctx) => {
		const value = pi.getFlag("subagent");
		if (reason !== "startup" || typeof value !== "string") return;
		const run = (words: string[], material: string): Promise<void> =>
			carryOut(ctx, async (host) =>
				(await load(() => import("./flag.ts"))).flagCommand(host, value, words.join(" "), material),
			);
		if (ctx.hasUI && !hasFirstPrompt()) return run([], "");

		let wordsToCome: number | undefined;
		pi.on("input", async ({ text, source }) => {
			if (source === "extension") return undefined;
			if (wordsToCome !== undefined) return wordsToCome-- > 0 ? HANDLED : undefined;
			const { words, material } = splitFirstPrompt(text);
			wordsToCome = words.length - 1;
			await run(words, material);
			return HANDLED;
		});
		// There was no prompt, or another extension took it. To exit with 0 would claim a run.
		pi.on("session_shutdown", () => (wordsToCome === undefined && !ctx.hasUI ? run([], "") : undefined));
	});
}
