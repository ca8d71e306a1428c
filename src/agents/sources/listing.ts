/** Discovers every agent file that is available in a project, from all sources, in order of precedence. */
import { join } from "node:path";
import {
	AGENT_DIALECTS,
	type AgentDialect,
	DIALECTS_OVERRIDING_BUNDLED,
	parseAgentSources,
} from "../../domain/environment.ts";
import type { HostProject } from "../../domain/job.ts";
import { PACKAGE_ROOT, realPath } from "../../util/paths.ts";
import type { AgentSource } from "../agent.ts";
import { type AgentOverrides, loadAgentOverrides } from "../overrides/overrides.ts";
import { addCodexRoles } from "./codex-roles.ts";
import { addAgentsInFolder, type DiscoveredAgentFiles } from "./folder.ts";
import { AgentDiscoveryInputs } from "./inputs.ts";
import { findAncestorsContaining, projectAgentFoldersOf, userAgentFoldersOf } from "./locations.ts";
import { addOpenCodeSettingsAgents } from "./opencode-settings.ts";
import { addPackageAgents } from "./packages.ts";
import { addPluginAgents } from "./plugins.ts";

/** The complete result of agent discovery: the agent files, the problems met, and the overrides. */
export interface AgentDiscoveryResult extends DiscoveredAgentFiles {
	overrides: AgentOverrides;
}

interface Folder {
	source: AgentSource;
	/** How many project folders of the same dialect are nearer to the working directory. Zero for the user's folders. */
	distance: number;
}

export function findAgentFiles(project: HostProject): AgentDiscoveryResult {
	const inputs = new AgentDiscoveryInputs(project);
	const sources = parseAgentSources(inputs.variable("PI_SUBAGENT_SOURCES"));
	const dialects = AGENT_DIALECTS.filter((dialect) => sources.includes(dialect));
	const found: DiscoveredAgentFiles = { inputs, files: [], unreadable: [], untrusted: [], problems: [] };
	const folders = foldersOf(found, dialects);
	const ranksAboveBundled = ({ source, distance }: Folder): boolean =>
		DIALECTS_OVERRIDING_BUNDLED.includes(source.dialect) && distance === 0;

	for (const { source } of folders.filter(ranksAboveBundled)) addAgentsInFolder(found, source);
	addAgentsInFolder(found, { path: join(PACKAGE_ROOT, "agents"), dialect: "pi", scope: "bundled" });
	for (const { source } of folders.filter((folder) => !ranksAboveBundled(folder)))
		addAgentsInFolder(found, source, true);
	if (sources.includes("opencode")) addOpenCodeSettingsAgents(found);
	if (sources.includes("codex")) addCodexRoles(found);
	if (sources.includes("packages")) addPackageAgents(found);
	if (sources.includes("plugins")) addPluginAgents(found);
	return { ...found, overrides: loadAgentOverrides(inputs) };
}

/**
 * Returns the agents folders in order: each dialect's nearest in the project, then those higher up, then the user's.
 */
function foldersOf({ inputs, untrusted }: DiscoveredAgentFiles, dialects: AgentDialect[]): Folder[] {
	const inProject = dialects.flatMap((dialect) => {
		// The upward search can reach the home directory, whose agents folders belong to the user and not to the project.
		const isUsers = (path: string): boolean =>
			userAgentFoldersOf(dialect, inputs).some((own) => realPath(own) === realPath(path));
		const roots = findAncestorsContaining(inputs, projectAgentFoldersOf(dialect)).slice(
			0,
			dialect === "pi" ? 1 : undefined,
		);
		return roots.flatMap((root, distance) => {
			const paths = projectAgentFoldersOf(dialect)
				.map((folder) => join(root, folder))
				.filter((path) => inputs.mayExist(path) && !isUsers(path));
			if (paths.length === 0 || inputs.trusts(root))
				return paths.map((path): Folder => ({ distance, source: { path, dialect, scope: "project", root } }));
			untrusted.push(...paths);
			return [];
		});
	});
	return [
		...inProject.sort((a, b) => a.distance - b.distance),
		...dialects.flatMap((dialect) =>
			userAgentFoldersOf(dialect, inputs).map(
				(path): Folder => ({ distance: 0, source: { path, dialect, scope: "user" } }),
			),
		),
	];
}
