/** Finds the skills that an agent's `skills` field lists, by path or by name, and reads their text. */
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { CONFIG_DIR_NAME, type ExtensionAPI, getAgentDir, loadSkills } from "@earendil-works/pi-coding-agent";
import type { HostProject } from "../../domain/job.ts";
import { resolveUserPath } from "../../util/paths.ts";
import type { Agent } from "../agent.ts";
import { decodeConfigFile } from "../formats/decode.ts";
import { parseFrontmatterFile } from "../formats/frontmatter.ts";
import { AgentDiscoveryInputs, tryStat } from "../sources/inputs.ts";
import { findAncestorsContaining, userConfigDirectoryOf } from "../sources/locations.ts";

export interface SkillFile {
	name: string;
	filePath: string;
}

/**
 * Finds the files of the skills that an agent lists. A missing skill throws for an agent in pi's own folders. Any other
 * agent runs without the skill, as it would in its own tool, and gets a note.
 * @param cwd The run's working directory, against which relative skill paths are resolved.
 */
export function findAgentSkills(
	pi: ExtensionAPI,
	agent: Agent,
	project: HostProject,
	cwd: string,
): { skills: SkillFile[]; notes: string[] } {
	const notes: string[] = [];
	const skills = (agent.skills ?? []).flatMap((written) => {
		const path = resolveUserPath(written, cwd);
		const byName = /[/\\]/.test(written) ? undefined : skillNamed(pi, written, agent, project);
		const found = byName ? [byName] : tryStat(path) ? skillsAt([path], cwd) : [];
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
	project: HostProject,
): SkillFile | undefined {
	// Claude Code names a plugin's skill `plugin:skill`, so the prefix is dropped.
	const name = written.slice(written.lastIndexOf(":") + 1);
	const inputs = new AgentDiscoveryInputs(project);
	const inProject = (home: string): string[] =>
		findAncestorsContaining(inputs, [join(home, "skills")])
			.filter((root) => inputs.trusts(root))
			.map((root) => join(root, home, "skills"));
	const findIn = (folders: string[]): SkillFile | undefined =>
		folders
			.map((folder) => ({ name, filePath: join(folder, name, "SKILL.md") }))
			.find(({ filePath }) => tryStat(filePath)) ?? skillsAt(folders, project.cwd).find((skill) => skill.name === name);

	const own = [...skillPaths, ...(source.bundle && source.root ? [join(source.root, "skills")] : [])];
	const claudeFolders = [...inProject(".claude"), join(userConfigDirectoryOf("claude", inputs), "skills")];
	const dialectFolder = { copilot: ".github", gemini: ".gemini", cursor: ".cursor" }[source.dialect as string];
	return (
		findIn(source.dialect === "claude" ? [...own, ...claudeFolders] : own) ??
		findLoadedSkill(pi, name) ??
		// pi's skill folders are searched on disk too, because the host may have been started with `--no-skills`.
		findIn([
			...[CONFIG_DIR_NAME, ".agents"].flatMap(inProject),
			join(getAgentDir(), "skills"),
			join(homedir(), ".agents", "skills"),
			...(dialectFolder
				? [...inProject(dialectFolder), join(userConfigDirectoryOf(source.dialect, inputs), "skills")]
				: []),
			...claudeFolders,
		])
	);
}

/** Returns the skill with the given name among those that this pi process has loaded. */
export function findLoadedSkill(pi: ExtensionAPI, name: string): SkillFile | undefined {
	const command = pi.getCommands().find((other) => other.source === "skill" && other.name === `skill:${name}`);
	return command && { name, filePath: command.sourceInfo.path };
}

function skillsAt(skillPaths: string[], cwd: string): SkillFile[] {
	const { skills } = loadSkills({ cwd, agentDir: getAgentDir(), skillPaths, includeDefaults: false });
	return skills.map(({ name, filePath }) => ({ name, filePath }));
}

export function readSkillBody({ filePath }: SkillFile): string {
	const text = decodeConfigFile(readFileSync(filePath));
	return parseFrontmatterFile(text)?.body ?? text;
}

/** Wraps a skill's full text in a `<skill>` element, for an agent that gets the skill in its prompt from the start. */
export const formatSkillForPrompt = ({ name, filePath }: SkillFile, body: string): string =>
	`<skill name="${name}" location="${filePath}">\n${body}\n</skill>`;
