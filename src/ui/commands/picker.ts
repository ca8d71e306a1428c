/**
 * The menu that `/agents` opens when it has no arguments. It lists this session's runs, then other sessions' runs that
 * need the user, and then the agents.
 */

import type { AgentCatalogEntry } from "../../agents/agent.ts";
import { listUsableAgents, whyAgentIsUnusable } from "../../agents/catalog.ts";
import { type RunView, sessionCostUsd } from "../../domain/view.ts";
import type { Host } from "../../host/host.ts";
import { agentCatalogOf } from "../../plan/target.ts";
import { formatDollars, normalizeAgentName, oneLine, pluralize } from "../../util/text.ts";
import { type MenuAction, type MenuRow, showMenu } from "../menu.ts";
import { notifyUser } from "../notify.ts";
import { editAgentFile } from "./agent-file.ts";
import { setAgentModelOverride, turnAgentOnOrOff } from "./agent-overrides.ts";
import { handleHistoryCommand, menuRowOfRun } from "./history.ts";

export async function showRunsAndAgentsMenu(host: Host, otherSessionRuns: RunView[]): Promise<void> {
	const unreadable = host.describeUnreadableRuns();
	if (unreadable.length > 0) notifyUser(host, unreadable.join("\n"), "error");
	const views = host.runs.all();
	const catalog = agentCatalogOf(host);
	const agents = listUsableAgents(catalog);
	const unusable = [...new Set(catalog.listing.files.map((file) => catalog.entryOf(file)))].flatMap((entry) => {
		const name = catalog.listedName(entry);
		return name && (entry.kind === "disabled" || entry.kind === "broken") ? [unusableRow(host, name, entry)] : [];
	});
	const title = [
		pluralize(views.length, "run"),
		formatDollars(views.reduce((sum, view) => sum + (view.parent ? 0 : sessionCostUsd(view)), 0)),
		...(otherSessionRuns.length > 0 ? [`${otherSessionRuns.length} waiting from before`] : []),
		pluralize(agents.length, "agent"),
	];
	await showMenu(host.ctx, {
		title: title.join(" · "),
		rows: [
			...views.map((view) => menuRowOfRun(host, view, false)),
			...otherSessionRuns.map((view) => menuRowOfRun(host, view, true)),
			...agents.map(({ name, description }) => agentRow(host, name, oneLine(description, 300))),
			...unusable,
		],
		globalActions: [
			{ key: "h", name: "history", run: () => handleHistoryCommand(host, "") },
			{ key: "n", name: "new", run: async () => host.ctx.ui.setEditorText("/agents new ") },
		],
	});
}

function agentRow(host: Host, name: string, description: string): MenuRow {
	const actions: MenuAction[] = [
		{ key: "enter", name: "start", run: async () => host.ctx.ui.setEditorText(`/agent ${normalizeAgentName(name)} `) },
		{ key: "e", name: "edit", run: () => editAgentFile(host, name) },
		{ key: "m", name: "model", run: () => setAgentModelOverride(host, name) },
		{ key: "o", name: "turn off", run: () => turnAgentOnOrOff(host, name, "off") },
	];
	return { label: `+ ${oneLine(name, 60)}`, description, detail: description, actions: () => actions };
}

function unusableRow(host: Host, name: string, entry: Exclude<AgentCatalogEntry, { kind: "agent" }>): MenuRow {
	const isOff = entry.kind === "disabled";
	const actions: MenuAction[] = [
		{ key: "e", name: "edit", run: () => editAgentFile(host, name) },
		...(isOff ? [{ key: "o", name: "turn on", run: () => turnAgentOnOrOff(host, name, "on") } as const] : []),
	];
	const detail = oneLine(whyAgentIsUnusable(entry), 300);
	return { label: `- ${oneLine(name, 60)}`, description: isOff ? "off" : "broken", detail, actions: () => actions };
}
