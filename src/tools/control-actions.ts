/** Implements the actions of the `subagent_control` tool, with which the host's model manages subagent runs. */
import { truncateHead } from "@earendil-works/pi-coding-agent";
import { searchAgents } from "../agents/catalog.ts";
import { formatAgentRosterLine } from "../agents/roster.ts";
import { adviceForModel, ErrorWithAdvice } from "../domain/advice.ts";
import { correctionOf } from "../domain/corrections.ts";
import { formatHistoryList } from "../history/project-runs.ts";
import type { WorkAction } from "../history/work-actions.ts";
import type { Host } from "../host/host.ts";
import { formatResultWithHeading } from "../host/result-text.ts";
import { formatRunList } from "../host/run-list.ts";
import { formatForModelAndUser, type LineReplacementsForUser } from "../host/user-wording.ts";
import { agentCatalogOf } from "../plan/target.ts";
import { ENDING_STOPPED_BY_MODEL } from "../runs/endings.ts";
import type { StartedRun } from "../runs/run.ts";
import { requireStoredSession } from "../store/sessions.ts";
import { importSerially } from "../util/lazy.ts";
import { oneLine, pluralize } from "../util/text.ts";
import { unlessAborted } from "../util/waiting.ts";
import { controlCallToMake } from "./refusals.ts";

const MAX_MATCHES = 20;
const WAIT_ABORTED = "The wait was aborted. The runs go on, and their results will arrive by themselves.";

/** The arguments of a `subagent_control` tool call. */
export interface ControlToolInput {
	action: "list" | "wait" | "steer" | "stop" | "agents" | WorkAction;
	sessionId?: string;
	message?: string;
	paths?: string[];
	verify?: boolean;
}

interface ControlOutcome {
	text: string;
	isError?: boolean;
	userWording?: LineReplacementsForUser;
}

/**
 * Runs one `subagent_control` action and returns the tool's result. An `ErrorWithAdvice` is returned as an error result
 * instead of being thrown, so that the result can hold separate wording for the model and for the user.
 */
export function runControlToolAction(
	host: Host,
	input: ControlToolInput,
	signal?: AbortSignal,
): Promise<ControlOutcome> {
	return dispatchAction(host, input, signal).catch((error: unknown) => {
		if (!(error instanceof ErrorWithAdvice)) throw error;
		const instead = correctionOf(error) ? `\n${controlCallToMake(input, host.runs.all())}` : "";
		const refusal = formatForModelAndUser(error.describe, adviceForModel(host.pi));
		return { ...refusal, text: refusal.text + instead, isError: true };
	});
}

async function dispatchAction(
	host: Host,
	{ action, sessionId, message, paths, verify }: ControlToolInput,
	signal?: AbortSignal,
): Promise<ControlOutcome> {
	if (action === "list") return { text: await listRunsOrHistory(host, message) };
	if (action === "agents") return { text: listAgents(host, message ?? "") };
	if (action === "wait" && (sessionId === undefined || sessionId === "all")) return waitForAll(host, signal);
	if (sessionId === undefined)
		throw new Error(
			`"${action}" needs a sessionId. The action "list" shows them.\n${controlCallToMake({ action, message, paths, verify }, host.runs.all())}`,
		);
	if (action === "steer") return { text: await steer(host, sessionId, message) };
	if (action !== "stop" && action !== "wait") {
		const { performWorkAction } = await importSerially(() => import("../history/work-actions.ts"));
		const runner = verify && (await importSerially(() => import("../host/check-runner.ts"))).createCheckRunner(host);
		const options = { advice: adviceForModel(host.pi), paths, verify: runner ? { runner, signal } : undefined };
		return { text: await performWorkAction(host, action, sessionId, options) };
	}

	const isTooLate =
		action === "stop" &&
		!(await host.stopOrSteer(host.runs.resolve(sessionId), { action, ending: ENDING_STOPPED_BY_MODEL }));
	const result = await host.collectResult(sessionId, signal);
	if (!result) throw new Error(WAIT_ABORTED);
	const report = formatForModelAndUser((advice) => formatResultWithHeading(result, advice), adviceForModel(host.pi));
	const text = isTooLate ? `It had already ended, so nothing was stopped.\n${report.text}` : report.text;
	return { ...report, text, isError: action === "wait" && result.status !== "completed" };
}

/**
 * Lists this session's runs or, given a query, searches the runs of all of the project's sessions. A host that is
 * itself a subagent may see only its own runs, so its query is ignored.
 */
async function listRunsOrHistory(host: Host, query: string | undefined): Promise<string> {
	if (!query || host.job) return formatRunList(host.runs.all(), host.describeUnreadableRuns());
	return formatHistoryList(await host.history.search(query, MAX_MATCHES), query);
}

function listAgents(host: Host, query: string): string {
	const matches = searchAgents(agentCatalogOf(host), query);
	if (matches.length === 0) return `No agent matches "${oneLine(query, 100)}". Try other words.`;
	const more =
		matches.length > MAX_MATCHES ? [`${matches.length - MAX_MATCHES} more match. Add words to narrow the search.`] : [];
	return [...matches.slice(0, MAX_MATCHES).map((agent) => formatAgentRosterLine(agent, 300)), ...more].join("\n");
}

async function steer(host: Host, reference: string, text: string | undefined): Promise<string> {
	if (!text) {
		const call = { action: "steer", sessionId: reference, message: "<what to tell it>" };
		throw new Error(`"steer" needs a message.\nCall subagent_control with ${JSON.stringify(call)}`);
	}
	const sessionId = host.runs.resolve(reference);
	if (await host.stopOrSteer(sessionId, { action: "steer", text }))
		return `${reference} will read it before its next model request.`;
	requireStoredSession(sessionId);
	const elsewhere = host.runs.find(sessionId)?.elsewhere;
	throw new Error(
		elsewhere
			? `Not delivered: ${reference} is running ${elsewhere}, and only that pi can steer it.`
			: `Not delivered: ${reference} is not running here any more. To tell it, call subagent with ${JSON.stringify({ agent: requireStoredSession(sessionId).record?.agent, sessionId: reference, task: text })}`,
	);
}

/** Waits for every background run whose result the model has not received yet, and returns their results together. */
async function waitForAll(host: Host, signal?: AbortSignal): Promise<ControlOutcome> {
	// A pi without a UI must not be held open by a detached run that nobody has asked for by name.
	const isAwaited = ({ view }: StartedRun): boolean => host.ctx.hasUI || view.kept !== "detached";
	const pending = host.delivery.undeliveredRuns.filter(isAwaited);
	const detached = host.delivery.undeliveredRuns.filter((run) => !isAwaited(run)).map(({ view }) => view);
	if (pending.length === 0 && detached.length > 0)
		return { text: `Only detached runs are going, and they need no waiting for:\n${formatRunList(detached)}` };
	if (pending.length === 0) {
		const owed = host.delivery.untrackedOwedResults.flatMap(({ sessionId }) => host.runs.find(sessionId) ?? []);
		if (owed.length === 0) return { text: "No background run is going, and every result has been delivered." };
		const advice = "Another pi started these. Once one has ended, wait with its sessionId gives its result:";
		return { text: `No background run is going in this pi. ${advice}\n${formatRunList(owed)}` };
	}
	const results = await host.whileWaitingForRuns(unlessAborted(Promise.all(pending.map((run) => run.ended)), signal));
	if (!results) throw new Error(WAIT_ABORTED);

	// Each run's result fits pi's size limit for a tool result, but all of them together may not. The results that do not
	// fit stay undelivered, and reach the model later as messages.
	const reports = results.map((result) =>
		formatForModelAndUser((advice) => formatResultWithHeading(result, advice), adviceForModel(host.pi)),
	);
	const texts = reports.map(({ text }) => text);
	const firstOverLimit = texts.findIndex(
		(_, index) => index > 0 && truncateHead(texts.slice(0, index + 1).join("\n\n")).truncated,
	);
	const count = firstOverLimit === -1 ? texts.length : firstOverLimit;
	for (const result of results.slice(0, count)) host.markCollected(result.view);
	const rest = count < texts.length ? [`The other ${pluralize(texts.length - count, "result")} will arrive next.`] : [];
	return {
		text: [...rest, ...texts.slice(0, count)].join("\n\n"),
		userWording: reports.slice(0, count).flatMap(({ userWording }) => userWording),
		isError: results.slice(0, count).some((result) => result.status !== "completed"),
	};
}
