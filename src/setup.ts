/** Registers the tools and commands of a pi that may delegate. */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Uplink } from "./protocol/messages.ts";
import type { Host } from "./runs/host.ts";
import type { Runs } from "./runs/runs.ts";
import { registerControlTool } from "./tools/control.ts";
import { owedSessions } from "./tools/owed.ts";
import { registerSubagentTool } from "./tools/subagent.ts";
import { load } from "./util/lazy.ts";

export async function setUpHost(pi: ExtensionAPI, uplink: Uplink | undefined): Promise<void> {
	let started: Promise<Runs> | undefined;
	const host: Host = { pi, uplink, runs: (ctx) => (started ??= startRuns(host, ctx)) };

	registerSubagentTool(host);
	registerControlTool(host);
	if (!uplink) {
		(await load(() => import("./tools/master.ts"))).registerMaster(pi);
		(await load(() => import("./ui/commands.ts"))).registerCommands(host);
		(await load(() => import("./ui/renderers.ts"))).registerRenderers(pi);
		pi.on("session_start", async (_event, ctx) => {
			const owed = owedSessions(ctx);
			if (owed.length > 0) (await load(() => import("./tools/reports.ts"))).deliverOwed(await host.runs(ctx), owed);
		});
	}
	pi.on("session_shutdown", async (_event, ctx) => {
		// The trace is written even if it is empty, since whoever asked for it will look for it.
		await (process.env.PI_SUBAGENT_TRACE && !uplink ? await host.runs(ctx) : await started)?.shutDown();
	});
}

async function startRuns(host: Host, ctx: ExtensionContext): Promise<Runs> {
	const { Runs } = await load(() => import("./runs/runs.ts"));
	const runs = new Runs(host, ctx);
	(await load(() => import("./tools/reports.ts"))).deliverReports(runs);
	if (host.uplink) (await load(() => import("./runs/relay.ts"))).relayUpward(runs, host.uplink);
	if (ctx.mode === "tui") (await load(() => import("./ui/widget.ts"))).showWidget(runs);
	return runs;
}
