/** Decides which skills a child loads when its agent's file names no skills. */

import type { SkillFlags } from "../domain/job.ts";
import { DEFAULT_TOOLS, EDIT_TOOLS, SHELL_TOOLS } from "../domain/tool-kinds.ts";
import { hostCommandLineFlags, resolvePathOrPackageSource } from "../launch/host-command.ts";
import { matchesWildcard } from "../util/text.ts";
import type { CallerContext } from "./caller.ts";

/**
 * The skill flags that a child inherits from its host. A host that has no tool to write with only coordinates, and its
 * skills are meant for that, so its subagents other than forks get the flags that the host itself inherited.
 */
export function skillFlagsForSubagents({ job }: CallerContext, isFork: boolean): SkillFlags {
	const { tools, skills = [], noSkills = false } = hostCommandLineFlags();
	if (isFork || !onlyReads(tools)) return { paths: skills.map(resolvePathOrPackageSource), noSkills };
	return job?.skillFlags ?? { paths: [], noSkills: false };
}

/**
 * Whether a `--tools` flag leaves pi without any edit or shell tool.
 *
 * @param tools The entries of `--tools`. Entries that start with `+` or `-` adjust pi's default tools.
 */
function onlyReads(tools: string[] | undefined): boolean {
	if (!tools) return false;
	const matches = (entry: string, tool: string): boolean => matchesWildcard(entry.replace(/^[+-]/, ""), tool);
	const hasDefaults = tools.every((entry) => /^[+-]/.test(entry));
	return [...EDIT_TOOLS, ...SHELL_TOOLS].every((tool) => {
		const last = tools.findLast((entry) => matches(entry, tool));
		return last === undefined ? !(hasDefaults && DEFAULT_TOOLS.includes(tool)) : last.startsWith("-");
	});
}
