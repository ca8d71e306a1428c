/** Works out which commands in an agent's file need the user's approval before the run starts. */
import type { Agent, ConsentRequest } from "../agents/agent.ts";
import { describeExtensionForConsent } from "../agents/permissions/consent-commands.ts";
import type { HostProject } from "../domain/job.ts";

/**
 * The approvals that a run needs from the user. Only a project's agent files need approval, and `--approve` grants it.
 *
 * @param brought The extensions that the agent adds. The user loads its other extensions anyway, so they need no
 * approval.
 */
export function consentsNeeded(agent: Agent, project: HostProject, brought: string[]): ConsentRequest[] {
	if (project.approved) return [];
	const usersOwn = agent.extensionPaths.filter((path) => !brought.includes(path)).map(describeExtensionForConsent);
	return agent.consents
		.map((consent) => ({ ...consent, commands: consent.commands.filter((command) => !usersOwn.includes(command)) }))
		.filter(({ commands }) => commands.length > 0);
}
