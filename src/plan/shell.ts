/** On Windows, pi's shell may be PowerShell. An agent that is granted `bash` then has that, under the same rules. */
import type { Agent } from "../agents/agent.ts";

export function withPowerShell(agent: Agent): Agent {
	if (!agent.tools?.includes("bash") || agent.tools.includes("powershell")) return agent;
	return {
		...agent,
		tools: agent.tools.map((tool) => (tool === "bash" ? "powershell" : tool)),
		ruleSets: agent.ruleSets.map((rules) =>
			rules.flatMap((rule) => (rule.tool === "bash" ? [rule, { ...rule, tool: "powershell" }] : [rule])),
		),
		// A guard that is written for bash must not fall silent.
		hooks: agent.hooks.map((hook) =>
			/\bbash\b/i.test(hook.matcher) ? { ...hook, matcher: `${hook.matcher}|PowerShell` } : hook,
		),
	};
}
