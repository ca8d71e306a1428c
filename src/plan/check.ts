/**
 * Refuses a call's `check` command if the agent would not be allowed to run that command itself. Hooks and permission
 * questions are applied to the command later, in the child.
 */
import { ErrorWithAdvice } from "../domain/advice.ts";
import type { Grant } from "../domain/grant.ts";
import { patternBansTool } from "../domain/tool-patterns.ts";
import { judgeToolCallByRules } from "../rules/rules.ts";
import { oneLine } from "../util/text.ts";

export function rejectForbiddenCheckCommand(
	command: string,
	agent: string,
	grant: Grant,
	cwd: string,
	shell: string,
): void {
	const cause = whyForbidden(command, grant, cwd, shell);
	if (cause === undefined) return;
	throw new ErrorWithAdvice(
		({ argument }) =>
			`The check \`${oneLine(command, 200)}\` is refused, as the agent "${agent}" could not run it: ${cause}. Leave out ${argument("check")}, or choose another agent.`,
	);
}

function whyForbidden(
	command: string,
	{ tools, deniedTools, limits }: Grant,
	cwd: string,
	tool: string,
): string | undefined {
	if (tools?.includes(tool) === false || deniedTools.some((ban) => patternBansTool(ban, tool)))
		return `it has no ${tool}`;
	const mode = limits.map(({ permissionMode }) => permissionMode).find((one) => one === "plan" || one === "dontAsk");
	if (mode) return `it is in ${mode} mode`;
	const isBanned = limits.some(({ ruleSets, roots }) =>
		ruleSets.some((rules) => judgeToolCallByRules(rules, { tool, input: { command }, cwd }, roots) === "deny"),
	);
	return isBanned ? "its rules do not allow that command" : undefined;
}
