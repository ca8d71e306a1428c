/** The `/agents history [text]` command, which searches the project's runs from every pi session. */

import { isRunActive } from "../../domain/status.ts";
import { describeStatus, type RunView, sessionCostUsd, workStateLabels } from "../../domain/view.ts";
import { formatHistoryList, runDisplayNameOf } from "../../history/project-runs.ts";
import { readStoredRunView } from "../../history/stored-runs.ts";
import type { Host } from "../../host/host.ts";
import { rewordStopCauseForUser } from "../../runs/endings.ts";
import { importSerially } from "../../util/lazy.ts";
import { formatDollars, formatTimeAgo, oneLine, pluralize } from "../../util/text.ts";
import { type MenuRow, showMenu } from "../menu.ts";
import { notifyUser } from "../notify.ts";
import { performRunAction, runActionsWithKeysOf } from "../run-actions.ts";
import { formatJsonForScript, runAsJson } from "./json-output.ts";

const MAX_RUNS_SHOWN = 100;

export async function handleHistoryCommand(host: Host, query: string, isJson = false): Promise<void> {
	const found = await host.history.search(query, MAX_RUNS_SHOWN);
	const { views, more, problems } = found;
	if (isJson) return notifyUser(host, formatJsonForScript({ runs: views.map(runAsJson), more, problems }));
	if (host.ctx.mode !== "tui" || views.length === 0) return notifyUser(host, formatHistoryList(found, query));
	if (problems.length > 0) notifyUser(host, problems.join("\n"), "error");
	const count = more > 0 ? `${views.length} of ${views.length + more} runs` : pluralize(views.length, "run");
	const title = ["History", count, ...(query ? [`"${oneLine(query, 30)}"`] : [])].join(" · ");
	await showMenu(host.ctx, { title, rows: views.map((view) => menuRowOfRun(host, view, true)), globalActions: [] });
}

/**
 * Builds a run's row for the `/agents` and history menus, with the actions that the run allows.
 * @param showsAge Whether the row shows how long ago the run was called. Its cost then moves to the detail lines.
 */
export function menuRowOfRun(host: Host, listed: RunView, showsAge: boolean): MenuRow {
	const current = (): RunView => host.runs.find(listed.sessionId) ?? listed;
	const state = listed.elsewhere ? `${listed.status} elsewhere` : describeStatus(listed);
	const facts = [
		state,
		...workStateLabels(listed).slice(0, 1),
		showsAge ? formatTimeAgo(listed.calledAt) : formatDollars(sessionCostUsd(listed)),
	];
	const more = [
		listed.sessionId,
		...(showsAge ? [formatDollars(sessionCostUsd(listed))] : []),
		...workStateLabels(listed).slice(1),
	];
	const open = async (): Promise<void> =>
		(await importSerially(() => import("../live-view/viewer.ts"))).openRunViewer(host, current());
	const resume = async (): Promise<void> =>
		host.ctx.ui.setEditorText(`/agent ${host.history.adopt(listed)?.handle ?? listed.sessionId} `);
	return {
		label: oneLine(runDisplayNameOf(listed), 60),
		description: [...facts, listed.description].join(" · "),
		detail: `${more.join(" · ")}\n${rewordStopCauseForUser(listed.activity)}`,
		refreshed: isRunActive(listed)
			? () => menuRowOfRun(host, host.runs.find(listed.sessionId) ?? readStoredRunView(listed) ?? listed, showsAge)
			: undefined,
		actions: () => [
			{ key: "enter", name: "open", run: open },
			...(isRunActive(current()) ? [] : [{ key: "c", name: "resume", run: resume } as const]),
			...runActionsWithKeysOf(host, current()).map((action) => ({
				key: action.key,
				name: action.name,
				run: () => performRunAction(host, current(), action),
				reopensMenu: action.name === "review",
			})),
		],
	};
}
