/** Searches and lists the stored runs of the current project, whichever pi session started them. */
import { existsSync } from "node:fs";
import {
	currentActivityOf,
	describeStatus,
	hasOpenQuestion,
	needsUserAction,
	type RunView,
	sessionCostUsd,
	workStateLabels,
} from "../domain/view.ts";
import type { RunRegistry } from "../runs/registry.ts";
import { sessionDirectory } from "../store/locations.ts";
import { describeLockHolder } from "../store/lock.ts";
import { type SessionSummary, summarizeProjectSessions } from "../store/summaries.ts";
import { listUnseenSessions } from "../store/unseen.ts";
import { formatDollars, formatTimeAgo, joinFirstItems, pluralize } from "../util/text.ts";
import { cleanUpAbandonedRun } from "./abandoned-runs.ts";
import { readStoredRunView, whyRunIsUnreadable } from "./stored-runs.ts";

export interface HistorySearchResult {
	/**
	 * The matching runs: first those that need the user's action, then the rest, each group newest first. A run from
	 * another pi session has no handle here, so its `handle` is its session ID.
	 */
	views: RunView[];
	/** The number of matching runs that were left out because of the limit on results. */
	more: number;
	/** Lines that explain which sessions could not be read, and why. */
	problems: string[];
}

export class ProjectRunHistory {
	readonly #cwd: string;
	readonly #registry: RunRegistry;

	constructor(cwd: string, registry: RunRegistry) {
		this.#cwd = cwd;
		this.#registry = registry;
	}

	/** Finds up to `maxResults` runs of the project whose record contains every word of `query`. */
	async search(query: string, maxResults: number): Promise<HistorySearchResult> {
		const words = query.toLowerCase().match(/[^\s"*]+/g) ?? [];
		const { summaries, damaged } = summarizeProjectSessions(this.#cwd, words);
		const newest = summaries.sort((a, b) => b.calledAt - a.calledAt);
		const ranked = [...new Set([...newest.filter(mayNeedUserAction), ...newest])];
		const found = await this.#readViews(ranked.slice(0, maxResults));
		const unknown =
			damaged.length > 0 ? [`The records of these sessions are damaged: ${joinFirstItems(damaged, 3)}`] : [];
		return {
			views: found.views,
			more: Math.max(0, ranked.length - maxResults),
			problems: [...found.problems, ...unknown],
		};
	}

	/**
	 * Returns the runs of other pi sessions that need the user's action, or that the user has left behind. First adopts into this session the orphaned
	 * runs, whose host's session file pi never created, and which therefore no other session can list.
	 */
	async adoptOrphansAndListWaiting(): Promise<RunView[]> {
		const { summaries } = summarizeProjectSessions(this.#cwd);
		const others = summaries.filter(({ sessionId }) => !this.#registry.has(sessionId));
		for (const orphan of others.filter((summary) => this.#isOrphan(summary))) this.adopt(orphan);
		const unseen = new Set(listUnseenSessions());
		const waiting = others.filter(
			(summary) =>
				(mayNeedUserAction(summary) || unseen.has(summary.sessionId)) && !this.#registry.has(summary.sessionId),
		);
		return (await this.#readViews(waiting)).views.filter((view) => needsUserAction(view) || unseen.has(view.sessionId));
	}

	/** Gives a run from another pi session a handle in this session, and returns the run's view under that handle. */
	adopt({ sessionId, agent }: Pick<RunView, "sessionId" | "agent">): RunView | undefined {
		if (!this.#registry.has(sessionId))
			this.#registry.add({ sessionId, handle: this.#registry.handleFor(sessionId, agent) });
		return this.#registry.find(sessionId);
	}

	#isOrphan({ sessionId, hostCwd, unwrittenParent }: SessionSummary): boolean {
		const isUnwritten = hostCwd === this.#cwd && unwrittenParent !== undefined && !existsSync(unwrittenParent);
		return isUnwritten && !describeLockHolder(sessionDirectory(sessionId));
	}

	async #readViews(summaries: SessionSummary[]): Promise<Omit<HistorySearchResult, "more">> {
		const [views, problems]: [RunView[], string[]] = [[], []];
		for (const summary of summaries) {
			const { sessionId } = summary;
			if (summary.endedAt === undefined && (summary.mayHaveWaitingWork || summary.isKept))
				await cleanUpAbandonedRun(sessionId);
			const identity = { sessionId, handle: sessionId, parent: isNested(summary) ? summary.parent : undefined };
			const view = this.#registry.find(sessionId) ?? readStoredRunView(identity);
			if (view) views.push(view);
			else problems.push(`${sessionId} cannot be shown: ${whyRunIsUnreadable(sessionId) ?? "it was deleted"}`);
		}
		views.sort((a, b) => Number(needsUserAction(b)) - Number(needsUserAction(a)) || b.calledAt - a.calledAt);
		return { views, problems };
	}
}

/** Whether a session was started by another subagent, which is so if its parent is in the session store too. */
const isNested = ({ parent }: SessionSummary): boolean => existsSync(sessionDirectory(parent));
const mayNeedUserAction = (summary: SessionSummary): boolean =>
	summary.mayHaveWaitingWork || (summary.hasQuestion && !isNested(summary));

/** The name to show for a run: its handle if it has one in this pi session, and otherwise its agent's name. */
export const runDisplayNameOf = ({ handle, sessionId, agent }: RunView): string =>
	handle === sessionId ? agent : handle;

export function formatHistoryLine(view: RunView): string {
	const state = view.elsewhere ? view.activity : describeStatus(view);
	const facts = [state, formatTimeAgo(view.calledAt), formatDollars(sessionCostUsd(view)), ...workStateLabels(view)];
	const question = hasOpenQuestion(view) ? `; it asks: ${view.activity}` : "";
	const wait = view.waitingFor && view.waitingFor !== "approval" ? `; now: ${currentActivityOf(view)}` : "";
	return `${runDisplayNameOf(view)} (${facts.join(", ")}): ${view.description}${question}${wait} [${view.sessionId}]`;
}

export function formatHistoryList({ views, more, problems }: HistorySearchResult, query: string): string {
	const none = query.trim() === "" ? "No subagent has run in this project." : "No run of this project matches.";
	const rest = more > 0 ? [`${pluralize(more, "older run")} not shown. Add words to narrow the search.`] : [];
	return [...(views.length > 0 ? views.map(formatHistoryLine) : [none]), ...rest, ...problems].join("\n");
}
