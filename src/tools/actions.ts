/** What each action of `subagent_control` does. */

import { truncateHead } from "@earendil-works/pi-coding-agent";
import { searchAgents } from "../agents/catalog.ts";
import { isActive } from "../domain/status.ts";
import { doingNow, elapsedMs, type RunView, sessionCostUsd } from "../domain/view.ts";
import { STOPPED_BY_MODEL } from "../runs/endings.ts";
import type { RunResult } from "../runs/run.ts";
import type { Runs } from "../runs/runs.ts";
import { requireSession } from "../runs/target.ts";
import { pastResult } from "../runs/views.ts";
import { isLocked } from "../store/lock.ts";
import { sessionDirectory } from "../store/sessions.ts";
import { unlessAborted } from "../util/abort.ts";
import { load } from "../util/lazy.ts";
import { clock, dollars, oneLine, plural } from "../util/text.ts";
import type { ControlInput } from "./control.ts";
import { reportText } from "./result.ts";
import { rosterLine } from "./roster.ts";

const MAX_MATCHES = 20;
const MAX_LISTED = 100;
const WAIT_ABORTED = "The wait was aborted. The runs go on, and their results will arrive by themselves.";

interface Outcome {
	text: string;
	isError?: boolean;
}

export async function act(
	runs: Runs,
	{ action, sessionId, message }: ControlInput,
	signal?: AbortSignal,
): Promise<Outcome> {
	if (action === "list") return { text: listRuns(runs) };
	if (action === "agents") return { text: listAgents(runs, message ?? "") };
	if (action === "wait" && (sessionId === undefined || sessionId === "all")) return waitForAll(runs, signal);
	if (sessionId === undefined) throw new Error(`"${action}" needs a sessionId. The action "list" shows them.`);
	if (action === "steer") return { text: await steer(runs, sessionId, message) };
	if (action === "stop") await runs.control(runs.roll.resolve(sessionId), { action, ending: STOPPED_BY_MODEL });
	if (action === "stop" || action === "wait") {
		const result = await collect(runs, sessionId, signal);
		return { text: reportText(result), isError: action === "wait" && result.status !== "completed" };
	}
	if (runs.host.uplink && !runs.roll.find(sessionId))
		throw new Error(`A subagent may ${action} only the work of its own runs.`);
	const { diffOf, apply, discard } = await load(() => import("../runs/isolation.ts"));
	return { text: await { diff: diffOf, apply, discard }[action](runs, sessionId) };
}

export function describeRun(view: RunView): string {
	const time = clock(elapsedMs(view));
	const facts = [view.status, time, dollars(sessionCostUsd(view)), ...(view.hasWorktree ? ["worktree"] : [])];
	const now = view.status === "running" ? `; now: ${doingNow(view)}` : "";
	return `${view.handle} (${facts.join(", ")}): ${view.description}${now} [${view.sessionId}]`;
}

export function listRuns(runs: Runs): string {
	const views = runs.roll.all();
	const shown = views.filter((view, index) => isActive(view) || index >= views.length - MAX_LISTED);
	const hidden =
		views.length > shown.length ? [`${plural(views.length - shown.length, "earlier run")} not shown.`] : [];
	return [...hidden, ...shown.map(describeRun)].join("\n") || "No subagent has run in this session.";
}

function listAgents(runs: Runs, query: string): string {
	const matches = searchAgents(runs.catalog(), query);
	if (matches.length === 0) return `No agent matches "${oneLine(query, 100)}". Try other words.`;
	const more =
		matches.length > MAX_MATCHES ? [`${matches.length - MAX_MATCHES} more match. Add words to narrow the search.`] : [];
	return [...matches.slice(0, MAX_MATCHES).map((agent) => rosterLine(agent, 300)), ...more].join("\n");
}

async function steer(runs: Runs, reference: string, text: string | undefined): Promise<string> {
	if (!text) throw new Error('"steer" needs a message.');
	const sessionId = runs.roll.resolve(reference);
	if (await runs.control(sessionId, { action: "steer", text }))
		return `${reference} will read it before its next model request.`;
	requireSession(sessionId);
	throw new Error(
		`Not delivered: ${reference} is not running here any more. To tell it, call subagent with this sessionId.`,
	);
}

async function waitForAll(runs: Runs, signal?: AbortSignal): Promise<Outcome> {
	const pending = runs.background;
	if (pending.length === 0) return { text: "No background run is going, and every result has been delivered." };
	const results = await runs.waitingForChildren(unlessAborted(Promise.all(pending.map((run) => run.ended)), signal));
	if (!results) throw new Error(WAIT_ABORTED);

	// Each result fits pi's limit for a tool, and all of them together may not.
	const texts = results.map(reportText);
	const tooMany = texts.findIndex(
		(_, index) => index > 0 && truncateHead(texts.slice(0, index + 1).join("\n\n")).truncated,
	);
	const count = tooMany === -1 ? texts.length : tooMany;
	for (const run of pending.slice(0, count)) runs.markReported(run);
	const rest = count < texts.length ? [`The other ${plural(texts.length - count, "result")} will arrive next.`] : [];
	return {
		text: [...rest, ...texts.slice(0, count)].join("\n\n"),
		isError: results.some((result) => result.status !== "completed"),
	};
}

/** Waits for a run's result and takes it, so that it is not sent again. */
async function collect(runs: Runs, reference: string, signal?: AbortSignal): Promise<RunResult> {
	const sessionId = runs.roll.resolve(reference);
	const run = [...runs.calls].findLast((call) => call.view.sessionId === sessionId);
	const view = runs.roll.find(sessionId);
	if (view) await runs.waitingForChildren(runs.whenEnded(view, signal));
	if (signal?.aborted) throw new Error(WAIT_ABORTED);
	if (run?.result) {
		runs.markReported(run);
		return run.result;
	}

	const { id, record } = requireSession(sessionId);
	if (!record) throw new Error(`The session ${id} has no stored result. Resume it with subagent.`);
	if (isLocked(sessionDirectory(id)))
		throw new Error(`The session ${id} is running in another pi, and only that one can wait for it or stop it.`);
	return pastResult(view?.handle ?? id, record);
}
