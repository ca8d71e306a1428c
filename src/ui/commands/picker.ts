/** The list that a bare `/agents` opens: the runs of this session, those of others that wait, and then the agents. */

import type { Entry } from "../../agents/agent.ts";
import { usableAgents, whyUnusable } from "../../agents/catalog.ts";
import { type RunView, sessionCostUsd } from "../../domain/view.ts";
import type { Host } from "../../host/host.ts";
import { catalogOf } from "../../plan/target.ts";
import { dollars, nameKey, oneLine, plural } from "../../util/text.ts";
import { type Choice, type Row, showMenu } from "../menu.ts";
import { notify } from "../notify.ts";
import { editAgent } from "./agent-file.ts";
import { historyCommand, runRow } from "./history.ts";
import { chooseAgentModel, switchAgent } from "./tuning.ts";

export async function pick(host: Host, ofOthers: RunView[]): Promise<void> {
	const unreadable = host.unreadableRuns();
	if (unreadable.length > 0) notify(host, unreadable.join("\n"), "error");
	const views = host.runs.all();
	const catalog = catalogOf(host);
	const agents = usableAgents(catalog);
	const unusable = [...new Set(catalog.listing.files.map((file) => catalog.entryOf(file)))].flatMap((entry) => {
		const name = catalog.listedName(entry);
		return name && (entry.kind === "disabled" || entry.kind === "broken") ? [unusableRow(host, name, entry)] : [];
	});
	const title = [
		plural(views.length, "run"),
		dollars(views.reduce((sum, view) => sum + (view.parent ? 0 : sessionCostUsd(view)), 0)),
		...(ofOthers.length > 0 ? [`${ofOthers.length} waiting from before`] : []),
		plural(agents.length, "agent"),
	];
	await showMenu(host.ctx, {
		title: title.join(" · "),
		rows: [
			...views.map((view) => runRow(host, view, false)),
			...ofOthers.map((view) => runRow(host, view, true)),
			...agents.map(({ name, description }) => agentRow(host, name, oneLine(description, 300))),
			...unusable,
		],
		choices: [
			{ key: "h", name: "history", run: () => historyCommand(host, "") },
			{ key: "n", name: "new", run: async () => host.ctx.ui.setEditorText("/agents new ") },
		],
	});
}

function agentRow(host: Host, name: string, description: string): Row {
	const choices: Choice[] = [
		{ key: "enter", name: "start", run: async () => host.ctx.ui.setEditorText(`/agent ${nameKey(name)} `) },
		{ key: "e", name: "edit", run: () => editAgent(host, name) },
		{ key: "m", name: "model", run: () => chooseAgentModel(host, name) },
		{ key: "o", name: "turn off", run: () => switchAgent(host, name, "off") },
	];
	return { label: `+ ${oneLine(name, 60)}`, description, detail: description, choices: () => choices };
}

function unusableRow(host: Host, name: string, entry: Exclude<Entry, { kind: "agent" }>): Row {
	const isOff = entry.kind === "disabled";
	const choices: Choice[] = [
		{ key: "e", name: "edit", run: () => editAgent(host, name) },
		...(isOff ? [{ key: "o", name: "turn on", run: () => switchAgent(host, name, "on") } as const] : []),
	];
	const detail = oneLine(whyUnusable(entry), 300);
	return { label: `- ${oneLine(name, 60)}`, description: isOff ? "off" : "broken", detail, choices: () => choices };
}
