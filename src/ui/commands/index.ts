/** `/agents`, `/agent` and forked skills. What they do loads when one is used. */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Host, OpenHost } from "../../host/host.ts";
import { load } from "../../util/lazy.ts";

export function registerCommands(pi: ExtensionAPI, openHost: OpenHost): void {
	// pi gives a completion function no context.
	let session: ExtensionContext | undefined;
	pi.on("session_start", (_event, ctx) => {
		session = ctx;
	});

	const carryOut = async (ctx: ExtensionContext, command: (host: Host) => Promise<void>): Promise<void> => {
		const host = await openHost(ctx);
		try {
			await command(host);
		} catch (error) {
			(await load(() => import("../notify.ts"))).notifyOfError(host, error);
		}
	};

	pi.registerCommand("agents", {
		description: "List runs and agents; stop, diff, undo, apply, discard, doctor, trace, prune",
		getArgumentCompletions: async (text) =>
			session ? (await load(() => import("./completions.ts"))).completeAgents(await openHost(session), text) : null,
		handler: (text, ctx) =>
			carryOut(ctx, async (host) => (await load(() => import("./agents.ts"))).agentsCommand(host, text)),
	});
	pi.registerCommand("agent", {
		description: "Start an agent, or steer, resume or open a run: <name|handle> [message]",
		getArgumentCompletions: async (text) =>
			session ? (await load(() => import("./completions.ts"))).completeAgent(await openHost(session), text) : null,
		handler: (text, ctx) =>
			carryOut(ctx, async (host) => (await load(() => import("./agent.ts"))).agentCommand(host, text)),
	});

	pi.on("input", async ({ text, source }, ctx) => {
		if (source === "extension" || !text.startsWith("/skill:")) return undefined;
		const run = (await load(() => import("./forked-skill.ts"))).forkedSkill(pi, text);
		if (!run) return undefined;
		await carryOut(ctx, run);
		return { action: "handled" };
	});
}
