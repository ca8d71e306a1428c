/** Where an agent's notes lie. */
import { join, resolve } from "node:path";
import { CONFIG_DIR_NAME, getAgentDir } from "@earendil-works/pi-coding-agent";
import type { Agent } from "../agents/agent.ts";
import { Inputs } from "../agents/sources/inputs.ts";
import { homeOf } from "../agents/sources/locations.ts";
import type { Memory, Project } from "../domain/job.ts";
import { nameKey } from "../util/text.ts";

/** Both this extension's file and the `MEMORY.md` of the agent's own tool are read. New notes go where its tool looks. */
export function memoryOf({ memory, mainName, source }: Agent, project: Project): Memory | undefined {
	if (!memory) return undefined;
	const { scope, name = mainName } = memory;
	const isPrivate = scope === "local";
	const suffix = isPrivate ? "-local" : "";
	const ofPi = scope === "user" ? resolve(getAgentDir()) : join(project.cwd, CONFIG_DIR_NAME);
	const ownFile = (folder: string): string =>
		join(ofPi, folder, `${escaped(nameKey(mainName), /[^\p{L}\p{N}-]/gu)}.md`);
	const indexIn = (home: string): string =>
		join(home, `agent-memory${suffix}`, escaped(name, /^\.|[^\p{L}\p{N} ._-]/gu), "MEMORY.md");
	// Version 0.1 kept `local` notes with the project's.
	const earlier = isPrivate ? [ownFile("subagent-memory")] : [];
	const own = ownFile(`subagent-memory${suffix}`);
	if (source.dialect !== "claude") return { file: own, otherFiles: [indexIn(ofPi), ...earlier], isPrivate };

	const root = source.scope === "project" ? (source.root ?? project.cwd) : project.cwd;
	const ofClaude = scope === "user" ? resolve(homeOf("claude", new Inputs(project))) : join(root, ".claude");
	return { file: indexIn(ofClaude), otherFiles: [...earlier, own], isPrivate };
}

const escaped = (name: string, unsafe: RegExp): string =>
	name.replace(unsafe, (character) => `%${character.codePointAt(0)?.toString(16)}`);
