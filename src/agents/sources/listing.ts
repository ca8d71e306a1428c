/** Every agent that a project can see, in the order of their precedence. */
import { join } from "node:path";
import { DIALECTS, type Dialect, LEADING_DIALECTS, readSources } from "../../domain/environment.ts";
import type { Project } from "../../domain/job.ts";
import { PACKAGE_ROOT, realPath } from "../../util/paths.ts";
import type { Source } from "../agent.ts";
import { loadOverrides, type Overrides } from "../overrides/overrides.ts";
import { addCodexRoles } from "./codex-roles.ts";
import { addFolder, type Findings } from "./folder.ts";
import { Inputs } from "./inputs.ts";
import { directoriesHolding, projectFolders, userFolders } from "./locations.ts";
import { addOpenCodeEntries } from "./opencode-settings.ts";
import { addPackageAgents } from "./packages.ts";
import { addPluginAgents } from "./plugins.ts";

export interface Listing extends Findings {
	overrides: Overrides;
}

interface Folder {
	source: Source;
	/** How many folders of its kind are nearer to the working directory. */
	distance: number;
}

export function findAgentFiles(project: Project): Listing {
	const inputs = new Inputs(project);
	const sources = readSources(inputs.variable("PI_SUBAGENT_SOURCES"));
	const dialects = DIALECTS.filter((dialect) => sources.includes(dialect));
	const found: Findings = { inputs, files: [], unreadable: [], untrusted: [], problems: [] };
	const folders = foldersOf(found, dialects);
	const leads = ({ source, distance }: Folder): boolean => LEADING_DIALECTS.includes(source.dialect) && distance === 0;

	for (const { source } of folders.filter(leads)) addFolder(found, source);
	addFolder(found, { path: join(PACKAGE_ROOT, "agents"), dialect: "pi", scope: "bundled" });
	for (const { source } of folders.filter((folder) => !leads(folder))) addFolder(found, source, true);
	if (sources.includes("opencode")) addOpenCodeEntries(found);
	if (sources.includes("codex")) addCodexRoles(found);
	if (sources.includes("packages")) addPackageAgents(found);
	if (sources.includes("plugins")) addPluginAgents(found);
	return { ...found, overrides: loadOverrides(inputs) };
}

/** Each dialect's nearest folder in the project, then those farther up, then the user's. */
function foldersOf({ inputs, untrusted }: Findings, dialects: Dialect[]): Folder[] {
	const inProject = dialects.flatMap((dialect) => {
		// The search upward reaches the home directory, whose folders are the user's.
		const isUsers = (path: string): boolean =>
			userFolders(dialect, inputs).some((own) => realPath(own) === realPath(path));
		const roots = directoriesHolding(inputs, projectFolders(dialect)).slice(0, dialect === "pi" ? 1 : undefined);
		return roots.flatMap((root, distance) => {
			const paths = projectFolders(dialect)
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
			userFolders(dialect, inputs).map((path): Folder => ({ distance: 0, source: { path, dialect, scope: "user" } })),
		),
	];
}
