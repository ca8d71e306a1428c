/** Works out which commands in an agent's file need the user's approval, and which extensions it may leave out. */
import type { Agent, ConsentRequest } from "../agents/agent.ts";
import { describeExtensionForConsent } from "../agents/permissions/consent-commands.ts";
import type { HostProject } from "../domain/job.ts";
import { areCommandsApproved } from "../store/approvals.ts";
import { type CallerContext, hostProjectOf } from "./caller.ts";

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

/**
 * The approval that the project's file at `path` needs to leave out some of the user's extensions, any of which may
 * guard tool calls. Undefined if the user has already given that approval.
 */
export function consentToDropExtensions(
	caller: CallerContext,
	agent: Agent,
	path: string,
	extensions: string[],
): ConsentRequest | undefined {
	const commands = extensions.map((extension) => `without ${extension}`).sort();
	const isApproved =
		hostProjectOf(caller).approved || caller.mayDropExtensions?.includes(path) || areCommandsApproved(path, commands);
	return isApproved || commands.length === 0 ? undefined : { agent: agent.name, path, commands };
}
