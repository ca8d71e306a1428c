/**
 * Formats the roster: the list of available agents that is sent in every request to the host's model. The roster has a
 * fixed size limit, and its text changes only when the agent files do.
 */
import type { Agent } from "../agents/agent.ts";
import type { AgentCatalog } from "../agents/catalog.ts";
import { oneLine } from "../util/text.ts";

const BUDGET_BYTES = 6500;
/** Maximum lengths of an agent's description, tried in turn. Agents are omitted only if the shortest does not fit. */
const DESCRIPTION_LENGTHS = [500, 250, 120];

const MORE_AGENTS_SEARCHABLE =
	'There are more agents. Search them with subagent_control { action: "agents", message: "keywords" }.';
const MORE_AGENTS_NOT_SEARCHABLE = "There are more agents, which the user can name.";

export function formatAgentRosterLine({ name, description }: Agent, length: number): string {
	// Claude Code descriptions often end with `<example>` blocks. They are long and say little, so they are cut off.
	return `- ${name}: ${oneLine(description.replace(/(?<=\S)(\s|\\n)*(Examples?:(\s|\\n)*)?<example>.*/s, ""), length)}`;
}

export function formatAgentRoster(catalog: AgentCatalog, canSearch = true): string {
	// The bundled agents are always listed, because the default agent is one of them.
	const { files } = catalog.listing;
	const bundled = [...catalog.agents(files.filter(({ source }) => source.scope === "bundled"))].filter(
		isVisibleToModels,
	);
	const others = files.filter(({ source }) => source.scope !== "bundled");
	let lines: string[] = [];
	for (const length of DESCRIPTION_LENGTHS) {
		const { shown, isAll } = withinBudget(bundled, catalog.agents(others), length);
		lines = shown.sort((a, b) => rank(a) - rank(b)).map((agent) => formatAgentRosterLine(agent, length));
		if (isAll) return ["Agents:", ...lines].join("\n");
	}
	return ["Agents:", ...lines, canSearch ? MORE_AGENTS_SEARCHABLE : MORE_AGENTS_NOT_SEARCHABLE].join("\n");
}

const isVisibleToModels = (agent: Agent): boolean => !agent.isForPersonOnly;

/** The roster's sort order: project agents, then the user's pi agents, then bundled agents, then all others. */
function rank({ source }: Agent): number {
	if (source.scope === "project") return 0;
	return source.dialect !== "pi" || source.bundle ? 3 : source.scope === "user" ? 1 : 2;
}

function withinBudget(always: Agent[], others: Iterable<Agent>, length: number): { shown: Agent[]; isAll: boolean } {
	const size = (agent: Agent): number => Buffer.byteLength(JSON.stringify(formatAgentRosterLine(agent, length)));
	const shown = [...always];
	let left = always.reduce((rest, agent) => rest - size(agent), BUDGET_BYTES);
	for (const agent of others) {
		if (!isVisibleToModels(agent)) continue;
		left -= size(agent);
		if (left < 0) return { shown, isAll: false };
		shown.push(agent);
	}
	return { shown, isAll: true };
}
