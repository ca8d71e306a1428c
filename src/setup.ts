/** Registers the tools, commands and session event handlers of a pi that may delegate to subagents. */
import type { ExtensionAPI, ExtensionContext, ToolCallEvent } from "@earendil-works/pi-coding-agent";
import type { GetOrCreateHost, Host } from "./host/host.ts";
import type { HostFileChangeRecorder } from "./host/host-writes.ts";
import { isPrintOrJsonMode } from "./launch/host-command.ts";
import type { Uplink } from "./protocol/messages.ts";
import { registerControlTool } from "./tools/control.ts";
import { redirectReadsOfForkedSkills } from "./tools/skill-reads.ts";
import { registerSubagentTool } from "./tools/subagent.ts";
import { importSerially } from "./util/lazy.ts";

export async function setUpHost(pi: ExtensionAPI, uplink: Uplink | undefined): Promise<void> {
	let opened: Promise<Host> | undefined;
	let writes: HostFileChangeRecorder | undefined;
	const toolCalls = new Map<unknown, ToolCallEvent>();
	// A child's own tool calls are recorded as its run's work, so only the top host keeps its writes apart.
	const withWrites = async (host: Host): Promise<Host> => {
		if (!uplink)
			writes = new (await importSerially(() => import("./host/host-writes.ts"))).HostFileChangeRecorder(
				host,
				toolCalls,
			);
		return host.on("recording", () => void writes?.update());
	};
	const openHost: GetOrCreateHost = (ctx) => (opened ??= createHost(pi, ctx, uplink).then(withWrites));

	registerSubagentTool(pi, openHost, uplink);
	registerControlTool(pi, openHost);
	if (!uplink) {
		redirectReadsOfForkedSkills(pi);
		// Tool calls are noted before any run exists, because a command may outlast the start of the first run.
		pi.on("tool_call", async (call) => {
			toolCalls.set(call.toolCallId, call);
			await writes?.update();
		});
		pi.on("tool_execution_end", async ({ toolCallId }) => {
			toolCalls.delete(toolCallId);
			await writes?.update();
		});
		pi.on("user_bash", (event) => writes?.followUserCommand(event));
		(await importSerially(() => import("./ui/master.ts"))).registerMasterMode(pi);
		(await importSerially(() => import("./ui/commands/index.ts"))).registerSlashCommands(pi, openHost);
		if (!isPrintOrJsonMode()) (await importSerially(() => import("./ui/renderers.ts"))).registerSubagentRenderers(pi);
		(await importSerially(() => import("./ui/session-events.ts"))).registerSessionUiHandlers(
			pi,
			openHost,
			() => opened,
		);
	}
	const recoverOwedResults = async (_event: unknown, ctx: ExtensionContext): Promise<void> => {
		if (!ctx.sessionManager.getEntries().some((entry) => entry.type === "custom")) return;
		const { listOwedResults } = await importSerially(() => import("./host/owed-results.ts"));
		if (listOwedResults(ctx, uplink?.job?.forkedAt).length > 0) await (await openHost(ctx)).recoverOwedResults();
	};
	// A child gets its job only after `session_start`, and needs the job's fork time to tell its own owed results from
	// those of its host. So a child recovers when its agent starts.
	if (uplink) pi.on("before_agent_start", recoverOwedResults);
	else pi.on("session_start", recoverOwedResults);
	pi.on("session_shutdown", async ({ reason }, ctx) => {
		// With `PI_SUBAGENT_TRACE` set, create the host even if no subagent ran, so that the trace file always exists.
		const host = process.env.PI_SUBAGENT_TRACE && !uplink ? await openHost(ctx) : await opened;
		if (host && ctx.hasUI) await (await importSerially(() => import("./ui/leaving.ts"))).leaveSession(host, reason);
		else await host?.shutDown(reason === "reload");
	});
}

async function createHost(pi: ExtensionAPI, ctx: ExtensionContext, uplink: Uplink | undefined): Promise<Host> {
	const { Host } = await importSerially(() => import("./host/host.ts"));
	const host = new Host(pi, ctx, uplink);
	if (ctx.mode === "tui") (await importSerially(() => import("./ui/live-view/widget.ts"))).showLiveViewWidget(host);
	return host;
}
