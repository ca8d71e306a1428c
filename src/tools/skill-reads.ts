/** Leads a model that opens a forked skill to the `subagent` tool, since it would otherwise follow the skill itself. */
import { contentText } from "@earendil-works/pi-ai";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { importSerially } from "../util/lazy.ts";
import { realPath, resolveUserPath } from "../util/paths.ts";

export function redirectReadsOfForkedSkills(pi: ExtensionAPI): void {
	pi.on("tool_result", async ({ toolName, input, content }, ctx) => {
		// An `offset` asks for the text itself, as a model does in order to edit the skill.
		if (toolName !== "read" || input.offset !== undefined || !/^\s*context\s*:.*fork/im.test(contentText(content)))
			return undefined;
		const path = realPath(resolveUserPath(String(input.path), ctx.cwd));
		const agent = pi
			.getCommands()
			.find(({ source, sourceInfo }) => source === "skill" && realPath(sourceInfo.path) === path)?.name;
		if (!agent || !pi.getActiveTools().includes("subagent")) return undefined;
		const { findForkedSkill, skillNameIn } = await importSerially(() => import("../agents/skills/forked.ts"));
		const skill = findForkedSkill(pi, skillNameIn(agent) ?? "");
		if (!skill || skill.isForPersonOnly) return undefined;
		const call = JSON.stringify({ agent, task: "<its arguments, or what the user wants>" });
		const text = `This skill runs in a subagent. To use it, call subagent with ${call}.\nOnly to show or edit its text, read the file again with offset 1.`;
		return { content: [{ type: "text", text }], details: {} };
	});
}
