import type { Agent, Consent } from "../agents/agent.ts";
import { describeExtension } from "../agents/permissions/consent-commands.ts";
import type { Project } from "../domain/job.ts";

/**
 * Only a project's files need consent, and `--approve` gives it.
 * @param brought The extensions that the agent adds. Any other that it names is the user's own.
 */
export function consentsNeeded(agent: Agent, project: Project, brought: string[]): Consent[] {
	if (project.approved) return [];
	const usersOwn = agent.extensionPaths.filter((path) => !brought.includes(path)).map(describeExtension);
	return agent.consents
		.map((consent) => ({ ...consent, commands: consent.commands.filter((command) => !usersOwn.includes(command)) }))
		.filter(({ commands }) => commands.length > 0);
}
