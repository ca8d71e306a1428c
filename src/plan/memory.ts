/** Works out the paths of the files in which an agent keeps notes between runs. */
import { join, resolve } from "node:path";
import { CONFIG_DIR_NAME, getAgentDir } from "@earendil-works/pi-coding-agent";
import type { Agent } from "../agents/agent.ts";
import { AgentDiscoveryInputs } from "../agents/sources/inputs.ts";
import { userConfigDirectoryOf } from "../agents/sources/locations.ts";
import type { AgentMemoryFiles, HostProject } from "../domain/job.ts";
import { normalizeAgentName } from "../util/text.ts";

/**
 * The memory files of an agent. Both this extension's file and a `MEMORY.md` in Claude Code's layout are read. A Claude
 * Code agent adds notes to the `MEMORY.md`, where Claude Code finds them too; any other agent adds them to our file.
 */
export function memoryFilesOf({ memory, mainName, source }: Agent, project: HostProject): AgentMemoryFiles | undefined {
	if (!memory) return undefined;
	const { scope, name = mainName } = memory;
	const isPrivate = scope === "local";
	const suffix = isPrivate ? "-local" : "";
	const ofPi = scope === "user" ? resolve(getAgentDir()) : join(project.cwd, CONFIG_DIR_NAME);
	const ownFile = (folder: string): string =>
		join(ofPi, folder, `${escaped(normalizeAgentName(mainName), /[^\p{L}\p{N}-]/gu)}.md`);
	const indexIn = (home: string): string =>
		join(home, `agent-memory${suffix}`, escaped(name, /^\.|[^\p{L}\p{N} ._-]/gu), "MEMORY.md");
	// Version 0.1 stored notes of the `local` scope in the file of the `project` scope, so that file is still read.
	const earlier = isPrivate ? [ownFile("subagent-memory")] : [];
	const own = ownFile(`subagent-memory${suffix}`);
	if (source.dialect !== "claude") return { file: own, otherFiles: [indexIn(ofPi), ...earlier], isPrivate };

	const root = source.scope === "project" ? (source.root ?? project.cwd) : project.cwd;
	const ofClaude =
		scope === "user"
			? resolve(userConfigDirectoryOf("claude", new AgentDiscoveryInputs(project)))
			: join(root, ".claude");
	return { file: indexIn(ofClaude), otherFiles: [...earlier, own], isPrivate };
}

const escaped = (name: string, unsafe: RegExp): string =>
	name.replace(unsafe, (character) => `%${character.codePointAt(0)?.toString(16)}`);
