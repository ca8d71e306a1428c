/** Discovers the agent files that a manifest lists. pi packages and Claude Code plugins share this code. */
import { basename, resolve } from "node:path";
import { z } from "zod";
import { isInside } from "../../util/paths.ts";
import { matchesWildcard } from "../../util/text.ts";
import type { AgentFile, AgentSource } from "../agent.ts";
import { addAgentsInFolder, agentFileAtPath, type DiscoveredAgentFiles } from "./folder.ts";
import { tryStat } from "./inputs.ts";

const paths = z.union([z.string().transform((path) => [path]), z.array(z.string())], "a list of paths").optional();

export const manifestAgentsSchema = z.object({ agents: paths });

/**
 * Adds the agent files of one pi package or Claude Code plugin to `found`.
 * @param declared The files and folders that the manifest lists, which replace the default `agents` folder. A path that
 * starts with `!` excludes files.
 */
export function addManifestAgents(
	found: DiscoveredAgentFiles,
	origin: Omit<AgentSource, "path"> & { root: string },
	declared?: string[],
): void {
	const { root } = origin;
	// A folder is always read recursively, so wildcards at the end of a path can be dropped.
	const locate = (written: string): string => resolve(root, written.replace(/(\/\*[^/]*)+$/, ""));
	const [listed, excluded] = [/^[^!]/, /^!/].map((kind) =>
		(declared ?? ["agents"]).filter((written) => kind.test(written)),
	);
	const start = found.files.length;
	for (const path of new Set(listed?.map(locate))) {
		if (!isInside(path, root)) found.problems.push(`${root} lists agents outside itself, in ${path}`);
		else if (declared && !found.inputs.mayExist(path))
			found.problems.push(`${root} lists agents in ${path}, which is missing`);
		else if (tryStat(path)?.isFile())
			found.files.push(agentFileAtPath(found, { ...origin, path }, basename(path).replace(/\.\w+$/, "")));
		else addAgentsInFolder(found, { ...origin, path }, true);
	}
	const isExcluded = ({ source }: AgentFile): boolean =>
		excluded?.some((written) =>
			[written, `${written}/*`].some((one) => matchesWildcard(resolve(root, one.slice(1)), source.path)),
		) ?? false;
	found.files.push(...found.files.splice(start).filter((file) => !isExcluded(file)));
}
