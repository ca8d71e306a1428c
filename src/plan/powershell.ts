/** Adapts an agent to Windows, where pi's shell may be PowerShell and not bash. */
import type { Agent } from "../agents/agent.ts";

/** Replaces an agent's `bash` tool with `powershell`, and extends its bash rules and hooks to cover PowerShell. */
export function replaceBashWithPowerShell(agent: Agent): Agent {
	if (!agent.tools?.includes("bash") || agent.tools.includes("powershell")) return agent;
	return {
		...agent,
		tools: agent.tools.map((tool) => (tool === "bash" ? "powershell" : tool)),
		ruleSets: agent.ruleSets.map((rules) =>
			rules.flatMap((rule) => (rule.tool === "bash" ? [rule, { ...rule, tool: "powershell" }] : [rule])),
		),
		// A hook that matches Bash must match PowerShell too, or it would silently stop guarding the agent's commands.
		hooks: agent.hooks.map((hook) =>
			/\bbash\b/i.test(hook.matcher) ? { ...hook, matcher: `${hook.matcher}|PowerShell` } : hook,
		),
	};
}
