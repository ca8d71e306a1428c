/** The skills that an agent names, found by path or by name. */
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { CONFIG_DIR_NAME, type ExtensionAPI, getAgentDir, loadSkills } from "@earendil-works/pi-coding-agent";
import type { Project } from "../../domain/job.ts";
import { resolveUserPath } from "../../util/paths.ts";
import type { Agent } from "../agent.ts";
import { decodeText } from "../formats/decode.ts";
import { parseMarkdown } from "../formats/frontmatter.ts";
import { Inputs, stat } from "../sources/inputs.ts";
import { directoriesHolding, homeOf } from "../sources/locations.ts";

export interface SkillFile {
	name: string;
	filePath: string;
}

/** A missing skill refuses an agent that is written for pi. Other tools go on without it. `cwd` is the run's. */
export function findSkills(
	pi: ExtensionAPI,
	agent: Agent,
	project: Project,
	cwd: string,
): { skills: SkillFile[]; notes: string[] } {
	const notes: string[] = [];
	const skills = (agent.skills ?? []).flatMap((written) => {
		const path = resolveUserPath(written, cwd);
		const byName = /[/\\]/.test(written) ? undefined : skillNamed(pi, written, agent, project);
		const found = byName ? [byName] : stat(path) ? skillsAt([path], cwd) : [];
		if (found.length > 0) return found;
		if (agent.source.dialect === "pi" && !agent.source.bundle) {
			const file = agent.origins.findLast(({ key }) => /^skills?$/i.test(key))?.path ?? agent.source.path;
			throw new Error(
				`The agent "${agent.name}" needs the skill "${written}", but no skill has that name, and none is at ${path}. ` +
					`Install it, or remove it from ${file}.`,
			);
		}
		notes.push(`It ran without the skill "${written}", which was not found.`);
		return [];
	});
	return { skills, notes };
}

function skillNamed(
	pi: ExtensionAPI,
	written: string,
	{ source, skillPaths }: Agent,
	project: Project,
): SkillFile | undefined {
	// Claude Code writes the skill of a plugin as `plugin:skill`.
	const name = written.slice(written.lastIndexOf(":") + 1);
	const inputs = new Inputs(project);
	const inProject = (home: string): string[] =>
		directoriesHolding(inputs, [join(home, "skills")])
			.filter((root) => inputs.trusts(root))
			.map((root) => join(root, home, "skills"));
	const within = (folders: string[]): SkillFile | undefined =>
		folders
			.map((folder) => ({ name, filePath: join(folder, name, "SKILL.md") }))
			.find(({ filePath }) => stat(filePath)) ?? skillsAt(folders, project.cwd).find((skill) => skill.name === name);

	const own = [...skillPaths, ...(source.bundle && source.root ? [join(source.root, "skills")] : [])];
	const ofClaude = [...inProject(".claude"), join(homeOf("claude", inputs), "skills")];
	const ofTool = { copilot: ".github", gemini: ".gemini", cursor: ".cursor" }[source.dialect as string];
	return (
		within(source.dialect === "claude" ? [...own, ...ofClaude] : own) ??
		loadedSkill(pi, name) ??
		// pi's folders are searched too, for a host that was started without the user's skills.
		within([
			...[CONFIG_DIR_NAME, ".agents"].flatMap(inProject),
			join(getAgentDir(), "skills"),
			join(homedir(), ".agents", "skills"),
			...(ofTool ? [...inProject(ofTool), join(homeOf(source.dialect, inputs), "skills")] : []),
			...ofClaude,
		])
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

export function skillBody({ filePath }: SkillFile): string {
	const text = decodeText(readFileSync(filePath));
	return parseMarkdown(text)?.body ?? text;
}

/** The whole text of a skill, for an agent that is to have it from the start. */
export const skillText = ({ name, filePath }: SkillFile, body: string): string =>
	`<skill name="${name}" location="${filePath}">\n${body}\n</skill>`;
