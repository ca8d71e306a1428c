/** `/agents history [text]`. */

import { isActive } from "../../domain/status.ts";
import { type RunView, sessionCostUsd, workLabels } from "../../domain/view.ts";
import { listHistory, nameOf } from "../../history/project-runs.ts";
import type { Host } from "../../host/host.ts";
import { causeForUser } from "../../runs/endings.ts";
import { load } from "../../util/lazy.ts";
import { ago, dollars, oneLine, plural } from "../../util/text.ts";
import { type Row, showMenu } from "../menu.ts";
import { notify } from "../notify.ts";
import { actionsFor, perform } from "../run-actions.ts";

const MOST_SHOWN = 100;

export async function historyCommand(host: Host, query: string): Promise<void> {
	const found = await host.history.search(query, MOST_SHOWN);
	const { views, more, problems } = found;
	if (host.ctx.mode !== "tui" || views.length === 0) return notify(host, listHistory(found, query));
	if (problems.length > 0) notify(host, problems.join("\n"), "error");
	const count = more > 0 ? `${views.length} of ${views.length + more} runs` : plural(views.length, "run");
	const title = ["History", count, ...(query ? [`"${oneLine(query, 30)}"`] : [])].join(" · ");
	await showMenu(host.ctx, { title, rows: views.map((view) => runRow(host, view, true)), choices: [] });
}

export function runRow(host: Host, listed: RunView, showsAge: boolean): Row {
	const current = (): RunView => host.runs.find(listed.sessionId) ?? listed;
	const state = listed.elsewhere ? `${listed.status} elsewhere` : listed.status;
	const facts = [
		state,
		...workLabels(listed).slice(0, 1),
		showsAge ? ago(listed.calledAt) : dollars(sessionCostUsd(listed)),
	];
	const more = [
		listed.sessionId,
		...(showsAge ? [dollars(sessionCostUsd(listed))] : []),
		...workLabels(listed).slice(1),
	];
	const open = async (): Promise<void> =>
		(await load(() => import("../live-view/viewer.ts"))).openViewer(host, current());
	const resume = async (): Promise<void> =>
		host.ctx.ui.setEditorText(`/agent ${host.history.adopt(listed)?.handle ?? listed.sessionId} `);
	return {
		label: oneLine(nameOf(listed), 60),
		description: [...facts, listed.description].join(" · "),
		detail: `${more.join(" · ")}\n${causeForUser(listed.activity)}`,
		choices: () => [
			{ key: "enter", name: "open", run: open },
			...(isActive(current()) ? [] : [{ key: "c", name: "resume", run: resume } as const]),
			...actionsFor(host, current()).map((action) => ({
				key: action.key,
				name: action.name,
				run: () => perform(host, current(), action),
				onlyLooks: action.name === "diff",
			})),
		],
	};
}
