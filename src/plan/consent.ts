import type { Agent } from "../agents/agent.ts";
import type { Project } from "../domain/job.ts";

/** The commands that an agent's file runs by itself, as the person is shown them. An approval is a hash of this text. */
export interface Consent {
	agent: string;
	path: string;
	commands: string[];
}

/** Only a project's file needs consent, and `--approve` gives it. */
export function consentNeeded(agent: Agent, project: Project): Consent | undefined {
	const commands = [
		...(agent.check ? [`check: ${agent.check}`] : []),
		...agent.hooks.map((hook) => `${hook.event} hook${hook.matcher && ` on ${hook.matcher}`}: ${hook.command}`),
		...Object.entries(agent.mcpServers).map(([name, config]) => `MCP server ${name}: ${JSON.stringify(config)}`),
	];
	const isNeeded = agent.source.scope === "project" && commands.length > 0 && !project.approved;
	return isNeeded ? { agent: agent.name, path: agent.source.path, commands } : undefined;
}
