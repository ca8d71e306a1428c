/** `/agents`, `/agent` and forked skills. What they do loads when one is used. */

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Host } from "../runs/host.ts";
import type { Runs } from "../runs/runs.ts";
import { load } from "../util/lazy.ts";
import { errorMessage } from "../util/text.ts";

export function registerCommands(host: Host): void {
	const { pi } = host;
	// pi gives a completion function no context.
	let session: ExtensionContext | undefined;
	pi.on("session_start", (_event, ctx) => {
		session = ctx;
	});

	const attempt = async (ctx: ExtensionContext, work: (runs: Runs) => Promise<void>): Promise<void> => {
		const runs = await host.runs(ctx);
		try {
			await work(runs);
		} catch (error) {
			(await load(() => import("./say.ts"))).say(runs, errorMessage(error), "error");
		}
	};

	pi.registerCommand("agents", {
		description: "List runs and agents; stop, doctor, trace, prune",
		getArgumentCompletions: async (text) =>
			session ? (await load(() => import("./completions.ts"))).completeAgents(await host.runs(session), text) : null,
		handler: (text, ctx) =>
			attempt(ctx, async (runs) => (await load(() => import("./agents-command.ts"))).agentsCommand(runs, text)),
	});
	pi.registerCommand("agent", {
		description: "Start an agent, or steer, resume or open a run: <name|handle> [message]",
		getArgumentCompletions: async (text) =>
			session ? (await load(() => import("./completions.ts"))).completeAgent(await host.runs(session), text) : null,
		handler: (text, ctx) =>
			attempt(ctx, async (runs) => (await load(() => import("./agent-command.ts"))).agentCommand(runs, text)),
	});

	pi.on("input", async ({ text, source }, ctx) => {
		if (source === "extension" || !text.startsWith("/skill:")) return undefined;
		const run = (await load(() => import("./forked-skill.ts"))).forkedSkill(pi, text);
		if (!run) return undefined;
		await attempt(ctx, run);
		return { action: "handled" };
	});
}
