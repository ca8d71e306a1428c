/** The notes for a run's result that say how the run differs from what the call, the agent or a setting asked for. */
import { CONFIG_DIR_NAME, type ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Agent } from "../agents/agent.ts";
import type { Grant } from "../domain/grant.ts";
import type { EnvSettings } from "../settings.ts";
import { joinFirstItems } from "../util/text.ts";
import type { SubagentCall } from "./caller.ts";
import { toolsRemovedByAncestors } from "./grants.ts";

export const NOTE_ON_UNTRUSTED_WORKTREE = `A confined agent has written in its worktree, so it loaded the project's extensions from your checkout, and nothing from the worktree's ${CONFIG_DIR_NAME}.`;

export const notesOnIgnoredArguments = ({ ignored }: SubagentCall): string[] =>
	ignored ? [`These are no arguments of subagent, and were ignored: ${joinFirstItems(ignored, 8)}.`] : [];

/** A misspelt provider would bound nothing. It is no error, since an extension of another project may register it. */
export function notesOnUnknownProviders({ modelRegistry }: ExtensionContext, { providerSlots }: EnvSettings): string[] {
	return Object.keys(providerSlots)
		.filter((name) => !modelRegistry.getAll().some(({ provider }) => provider.toLowerCase() === name))
		.map(
			(name) => `Warning: PI_SUBAGENT_PROVIDER_SLOTS names "${name}", which is no provider in \`pi --list-models\`.`,
		);
}

export function notesOnTools(agent: Agent, grant: Grant, isFork: boolean): string[] {
	const [dropped, taken] = [agent.droppedTools, isFork ? [] : toolsRemovedByAncestors(agent, grant)];
	return [
		...(dropped.length > 0 ? [`It ran without tools that pi lacks: ${joinFirstItems([...new Set(dropped)], 8)}.`] : []),
		...(taken.length > 0 ? [`It ran without tools that its caller may not use: ${joinFirstItems(taken, 8)}.`] : []),
	];
}
