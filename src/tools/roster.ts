/** The list of agents in every request of the host. It has a fixed budget, and changes only when the files do. */
import type { Agent } from "../agents/agent.ts";
import { type Catalog, usableAgents } from "../agents/catalog.ts";
import { oneLine } from "../shared/text.ts";

const BUDGET_BYTES = 6500;
/** A description is shortened this far before any agent is left out. */
const LENGTHS = [500, 250, 120];

export function rosterLine({ name, description }: Agent, length: number): string {
	// Examples, which Claude Code's descriptions often end with, are long and say the least.
	return `- ${name}: ${oneLine(description.replace(/(?<=\S)(\s|\\n)*(Examples?:(\s|\\n)*)?<example>.*/s, ""), length)}`;
}

export function describeRoster(catalog: Catalog): string {
	const rank = ({ source }: Agent): number => (source.scope === "project" ? 0 : source.dialect === "pi" ? 1 : 2);
	const agents = usableAgents(catalog).sort((a, b) => rank(a) - rank(b));
	let lines: string[] = [];
	for (const length of LENGTHS) {
		lines = linesWithinBudget(agents, length);
		if (lines.length === agents.length) return ["Agents:", ...lines].join("\n");
	}
	const more = `${agents.length - lines.length} more agents can be called by name. Search them with subagent_control { action: "agents", message: "keywords" }.`;
	return ["Agents:", ...lines, more].join("\n");
}

function linesWithinBudget(agents: Agent[], length: number): string[] {
	const size = (agent: Agent): number => Buffer.byteLength(JSON.stringify(rosterLine(agent, length)));
	// The bundled agents are always listed, since the default is one of them.
	const shown = new Set(agents.filter((agent) => agent.source.scope === "bundled"));
	let left = [...shown].reduce((rest, agent) => rest - size(agent), BUDGET_BYTES);
	for (const agent of agents) {
		if (shown.has(agent)) continue;
		left -= size(agent);
		if (left < 0) break;
		shown.add(agent);
	}
	return agents.filter((agent) => shown.has(agent)).map((agent) => rosterLine(agent, length));
}
