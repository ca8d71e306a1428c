/** The skills that an agent names, found by path or by name. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type ExtensionAPI, getAgentDir, loadSkills } from "@earendil-works/pi-coding-agent";
import type { Project } from "../domain/job.ts";
import { resolveUserPath } from "../util/paths.ts";
import type { Agent } from "./agent.ts";
import { decodeText } from "./decode.ts";
import { claudeHome, nearestHolding, stat } from "./folders.ts";
import { parseMarkdown } from "./frontmatter.ts";
import { trustsDirectory } from "./trust.ts";

export interface SkillFile {
	name: string;
	filePath: string;
}

/** Throws if one is missing. `cwd` is the run's working directory. */
export function findSkills(pi: ExtensionAPI, agent: Agent, project: Project, cwd: string): SkillFile[] {
	return (agent.skills ?? []).flatMap((written) => {
		const path = resolveUserPath(written, cwd);
		const byName = /[/\\]/.test(written) ? undefined : skillNamed(pi, written, agent, project);
		const found = byName ? [byName] : stat(path) ? skillsAt([path], cwd) : [];
		if (found.length > 0) return found;
		throw new Error(
			`The agent "${agent.name}" needs the skill "${written}", but no skill has that name, and none is at ${path}. ` +
				`Install it, or remove it from ${agent.source.path}.`,
		);
	});
}

function skillNamed(pi: ExtensionAPI, written: string, agent: Agent, project: Project): SkillFile | undefined {
	// Claude Code writes the skill of a plugin as `plugin:skill`.
	const name = written.slice(written.lastIndexOf(":") + 1);
	const loaded = loadedSkill(pi, name);
	if (loaded && agent.source.dialect !== "claude") return loaded;

	const root = nearestHolding(project, [join(".claude", "skills")]);
	const folders = [
		...(root !== undefined && trustsDirectory(project, root) ? [join(root, ".claude", "skills")] : []),
		join(claudeHome(), "skills"),
	];
	const inFolder = folders
		.map((folder) => ({ name, filePath: join(folder, name, "SKILL.md") }))
		.find((skill) => stat(skill.filePath));
	// The folders are searched last, for a host that was started without the user's skills.
	return (
		inFolder ??
		loaded ??
		skillsAt([...folders, join(getAgentDir(), "skills")], project.cwd).find((skill) => skill.name === name)
	);
}

/** The skill that this pi has under the name. */
export function loadedSkill(pi: ExtensionAPI, name: string): SkillFile | undefined {
	const command = pi.getCommands().find((other) => other.source === "skill" && other.name === `skill:${name}`);
	return command && { name, filePath: command.sourceInfo.path };
}

function skillsAt(skillPaths: string[], cwd: string): SkillFile[] {
	const { skills } = loadSkills({ cwd, agentDir: getAgentDir(), skillPaths, includeDefaults: false });
	return skills.map(({ name, filePath }) => ({ name, filePath }));
}

/** The whole text of a skill, for an agent that is to have it from the start. */
export function skillText({ name, filePath }: SkillFile): string {
	const text = decodeText(readFileSync(filePath));
	return `<skill name="${name}" location="${filePath}">\n${parseMarkdown(text)?.body ?? text}\n</skill>`;
}
