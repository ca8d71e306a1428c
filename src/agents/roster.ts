/** The list of agents in every request of the host. It has a fixed budget, and changes only when the files do. */
import type { Agent } from "../agents/agent.ts";
import type { Catalog } from "../agents/catalog.ts";
import { oneLine } from "../util/text.ts";

const BUDGET_BYTES = 6500;
/** A description is shortened this far before any agent is left out. */
const LENGTHS = [500, 250, 120];

const MORE = 'There are more agents. Search them with subagent_control { action: "agents", message: "keywords" }.';
const MORE_UNSEEN = "There are more agents, which the user can name.";

export function rosterLine({ name, description }: Agent, length: number): string {
	// Examples, which Claude Code's descriptions often end with, are long and say the least.
	return `- ${name}: ${oneLine(description.replace(/(?<=\S)(\s|\\n)*(Examples?:(\s|\\n)*)?<example>.*/s, ""), length)}`;
}

export function describeRoster(catalog: Catalog, canSearch = true): string {
	// The bundled agents are always listed, since the default is one of them.
	const { files } = catalog.listing;
	const bundled = [...catalog.agents(files.filter(({ source }) => source.scope === "bundled"))].filter(isForModels);
	const others = files.filter(({ source }) => source.scope !== "bundled");
	let lines: string[] = [];
	for (const length of LENGTHS) {
		const { shown, isAll } = withinBudget(bundled, catalog.agents(others), length);
		lines = shown.sort((a, b) => rank(a) - rank(b)).map((agent) => rosterLine(agent, length));
		if (isAll) return ["Agents:", ...lines].join("\n");
	}
	return ["Agents:", ...lines, canSearch ? MORE : MORE_UNSEEN].join("\n");
}

const isForModels = (agent: Agent): boolean => !agent.isForPersonOnly;

function rank({ source }: Agent): number {
	if (source.scope === "project") return 0;
	return source.dialect !== "pi" || source.bundle ? 3 : source.scope === "user" ? 1 : 2;
}

function withinBudget(always: Agent[], others: Iterable<Agent>, length: number): { shown: Agent[]; isAll: boolean } {
	const size = (agent: Agent): number => Buffer.byteLength(JSON.stringify(rosterLine(agent, length)));
	const shown = [...always];
	let left = always.reduce((rest, agent) => rest - size(agent), BUDGET_BYTES);
	for (const agent of others) {
		if (!isForModels(agent)) continue;
		left -= size(agent);
		if (left < 0) return { shown, isAll: false };
		shown.push(agent);
	}
	return { shown, isAll: true };
}
