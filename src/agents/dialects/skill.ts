/** The fields of a Claude Code skill that runs in a subagent. */
import { withholdGuardedTools } from "../fields/hooks.ts";
import { OWN } from "./pi.ts";
import { delegated, harmless, renamed, type Table } from "./table.ts";

export const SKILL: Table = {
	title: "Claude Code's forked skills",
	rows: [
		delegated("context", "`fork` runs it in a subagent", () => undefined),
		delegated("agent", "The agent that runs it", () => undefined),
		delegated("model", "The call's model", () => undefined),
		delegated("arguments", "Names for its arguments", () => undefined),
		renamed(OWN.thinking, "effort"),
		renamed(OWN.tools, "allowed-tools", "Narrows the agent's tools"),
		renamed(OWN.disallowedTools, "disallowed-tools", "Adds to the agent's bans"),
		{
			...renamed(OWN.hooks, "hooks", "None runs, and the tools that they guard are withheld"),
			treatment: "unenforceable",
			read: withholdGuardedTools,
		},
		harmless("name description disable-model-invocation", "pi reads them itself"),
		harmless("when_to_use argument-hint user-invocable paths", "They say when to offer it"),
		harmless("background", "It always runs in the background"),
		harmless("shell", "Commands in its text are not run for it"),
		harmless("metadata license compatibility", "No effect on what it may do"),
	],
};
