/** The runs of this project, from every pi session. */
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
	/** Those that wait for the person, and then the rest, each with the newest first. One of another pi session has its ID as its handle. */
	views: RunView[];
	/** How many more match. */
	more: number;
	/** A line for each that cannot be shown. */
	problems: string[];
}

export class History {
	readonly #cwd: string;
	readonly #registry: Registry;

	constructor(cwd: string, registry: Registry) {
		this.#cwd = cwd;
		this.#registry = registry;
	}

	/** A run must have every word of the query. */
	async search(query: string, most: number): Promise<Found> {
		const words = query.toLowerCase().match(/[^\s"*]+/g) ?? [];
		const { summaries, damaged } = surveyProject(this.#cwd, words);
		const newest = summaries.sort((a, b) => b.calledAt - a.calledAt);
		const ranked = [...new Set([...newest.filter(mayWait), ...newest])];
		const found = await this.#read(ranked.slice(0, most));
		const unknown = damaged.length > 0 ? [`The records of these sessions are damaged: ${someOf(damaged, 3)}`] : [];
		return { views: found.views, more: Math.max(0, ranked.length - most), problems: [...found.problems, ...unknown] };
	}

	/** The runs of other pi sessions that wait for the person. Those of a session that pi never wrote become this one's. */
	async catchUp(): Promise<RunView[]> {
		const { summaries } = surveyProject(this.#cwd);
		const others = summaries.filter(({ sessionId }) => !this.#registry.has(sessionId));
		for (const orphan of others.filter((summary) => this.#isOrphan(summary))) this.adopt(orphan);
		const waiting = others.filter((summary) => mayWait(summary) && !this.#registry.has(summary.sessionId));
		return (await this.#read(waiting)).views.filter(waitsForPerson);
	}

	/** Lists a run in this session, under a handle, and returns its view here. */
	adopt({ sessionId, agent }: Pick<RunView, "sessionId" | "agent">): RunView | undefined {
		if (!this.#registry.has(sessionId))
			this.#registry.add({ sessionId, handle: this.#registry.handleFor(sessionId, agent) });
		return this.#registry.find(sessionId);
	}

	#isOrphan({ sessionId, hostCwd, unwrittenParent }: Summary): boolean {
		const isUnwritten = hostCwd === this.#cwd && unwrittenParent !== undefined && !existsSync(unwrittenParent);
		return isUnwritten && !lockHolder(sessionDirectory(sessionId));
	}

	async #read(summaries: Summary[]): Promise<Omit<Found, "more">> {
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

const isNested = ({ parent }: Summary): boolean => existsSync(sessionDirectory(parent));
const mayWait = (summary: Summary): boolean =>
	summary.mayHaveWaitingWork || (summary.hasQuestion && !isNested(summary));

/** Its handle in this session, or else its agent. */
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
