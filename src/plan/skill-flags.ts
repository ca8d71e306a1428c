/** Which skills a child has whose file names none. */

import type { SkillFlags } from "../domain/job.ts";
import { DEFAULT_TOOLS, EDIT_TOOLS, SHELL_TOOLS } from "../domain/tool-kinds.ts";
import { hostArguments, locateSource } from "../launch/host-command.ts";
import { matchesWildcard } from "../util/text.ts";
import type { Caller } from "./caller.ts";

/** A host that cannot write is a coordinator, and its skills are for coordinating. Its workers get what it would have had. */
export function skillFlagsPassedOn({ job }: Caller, isFork: boolean): SkillFlags {
	const { tools, skills = [], noSkills = false } = hostArguments();
	if (isFork || !onlyReads(tools)) return { paths: skills.map(locateSource), noSkills };
	return job?.skillFlags ?? { paths: [], noSkills: false };
}

/** @param tools The entries of `--tools`. With signs, they change pi's defaults. */
function onlyReads(tools: string[] | undefined): boolean {
	if (!tools) return false;
	const names = (entry: string, tool: string): boolean => matchesWildcard(entry.replace(/^[+-]/, ""), tool);
	const hasDefaults = tools.every((entry) => /^[+-]/.test(entry));
	return [...EDIT_TOOLS, ...SHELL_TOOLS].every((tool) => {
		const last = tools.findLast((entry) => names(entry, tool));
		return last === undefined ? !(hasDefaults && DEFAULT_TOOLS.includes(tool)) : last.startsWith("-");
	});
}
