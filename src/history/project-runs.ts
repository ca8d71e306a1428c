/** Searches and lists the stored runs of the current project, whichever pi session started them. */
import { existsSync } from "node:fs";
import { hasOpenQuestion, type RunView, sessionCostUsd, waitsForPerson, workLabels } from "../domain/view.ts";
import type { Registry } from "../runs/registry.ts";
import { sessionDirectory } from "../store/locations.ts";
import { lockHolder } from "../store/lock.ts";
import { type Summary, surveyProject } from "../store/summaries.ts";
import { ago, dollars, plural, someOf } from "../util/text.ts";
import { finishAbandoned } from "./abandoned-runs.ts";
import { storedView, whyUnreadable } from "./stored-runs.ts";

export interface Found {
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

export class History {
	readonly #cwd: string;
	readonly #registry: Registry;

	constructor(cwd: string, registry: Registry) {
		this.#cwd = cwd;
		this.#registry = registry;
	}

	/** Finds up to `maxResults` runs of the project whose record contains every word of `query`. */
	async search(query: string, maxResults: number): Promise<Found> {
		const words = query.toLowerCase().match(/[^\s"*]+/g) ?? [];
		const { summaries, damaged } = surveyProject(this.#cwd, words);
		const newest = summaries.sort((a, b) => b.calledAt - a.calledAt);
		const ranked = [...new Set([...newest.filter(mayNeedUserAction), ...newest])];
		const found = await this.#readViews(ranked.slice(0, maxResults));
		const unknown = damaged.length > 0 ? [`The records of these sessions are damaged: ${someOf(damaged, 3)}`] : [];
		return {
			views: found.views,
			more: Math.max(0, ranked.length - maxResults),
			problems: [...found.problems, ...unknown],
		};
	}

	/**
	 * Returns the runs of other pi sessions that need the user's action. First adopts into this session the orphaned
	 * runs, whose host's session file pi never created, and which therefore no other session can list.
	 */
	async catchUp(): Promise<RunView[]> {
		const { summaries } = surveyProject(this.#cwd);
		const others = summaries.filter(({ sessionId }) => !this.#registry.has(sessionId));
		for (const orphan of others.filter((summary) => this.#isOrphan(summary))) this.adopt(orphan);
		const waiting = others.filter((summary) => mayNeedUserAction(summary) && !this.#registry.has(summary.sessionId));
		return (await this.#readViews(waiting)).views.filter(waitsForPerson);
	}

	/** Gives a run from another pi session a handle in this session, and returns the run's view under that handle. */
	adopt({ sessionId, agent }: Pick<RunView, "sessionId" | "agent">): RunView | undefined {
		if (!this.#registry.has(sessionId))
			this.#registry.add({ sessionId, handle: this.#registry.handleFor(sessionId, agent) });
		return this.#registry.find(sessionId);
	}

	#isOrphan({ sessionId, hostCwd, unwrittenParent }: Summary): boolean {
		const isUnwritten = hostCwd === this.#cwd && unwrittenParent !== undefined && !existsSync(unwrittenParent);
		return isUnwritten && !lockHolder(sessionDirectory(sessionId));
	}

	async #readViews(summaries: Summary[]): Promise<Omit<Found, "more">> {
		const [views, problems]: [RunView[], string[]] = [[], []];
		for (const summary of summaries) {
			const { sessionId } = summary;
			if (summary.endedAt === undefined && summary.mayHaveWaitingWork) await finishAbandoned(sessionId);
			const identity = { sessionId, handle: sessionId, parent: isNested(summary) ? summary.parent : undefined };
			const view = this.#registry.find(sessionId) ?? storedView(identity);
			if (view) views.push(view);
			else problems.push(`${sessionId} cannot be shown: ${whyUnreadable(sessionId) ?? "it was deleted"}`);
		}
		views.sort((a, b) => Number(waitsForPerson(b)) - Number(waitsForPerson(a)) || b.calledAt - a.calledAt);
		return { views, problems };
	}
}

/** Whether a session was started by another subagent, which is so if its parent is in the session store too. */
const isNested = ({ parent }: Summary): boolean => existsSync(sessionDirectory(parent));
const mayNeedUserAction = (summary: Summary): boolean =>
	summary.mayHaveWaitingWork || (summary.hasQuestion && !isNested(summary));

/** The name to show for a run: its handle if it has one in this pi session, and otherwise its agent's name. */
export const nameOf = ({ handle, sessionId, agent }: RunView): string => (handle === sessionId ? agent : handle);

export function describePastRun(view: RunView): string {
	const state = view.elsewhere ? view.activity : view.status;
	const facts = [state, ago(view.calledAt), dollars(sessionCostUsd(view)), ...workLabels(view)];
	const question = hasOpenQuestion(view) ? `; it asks: ${view.activity}` : "";
	return `${nameOf(view)} (${facts.join(", ")}): ${view.description}${question} [${view.sessionId}]`;
}

export function listHistory({ views, more, problems }: Found, query: string): string {
	const none = query.trim() === "" ? "No subagent has run in this project." : "No run of this project matches.";
	const rest = more > 0 ? [`${plural(more, "older run")} not shown. Add words to narrow the search.`] : [];
	return [...(views.length > 0 ? views.map(describePastRun) : [none]), ...rest, ...problems].join("\n");
}
