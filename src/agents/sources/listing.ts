/** Every agent that a project can see, in the order of their precedence. */
import { join } from "node:path";
import { DIALECTS, type Dialect, readSources } from "../../domain/environment.ts";
import type { Project } from "../../domain/job.ts";
import { PACKAGE_ROOT, realPath } from "../../util/paths.ts";
import type { Source } from "../agent.ts";
import { Inputs } from "../inputs.ts";
import { loadOverrides, type Overrides } from "../overrides.ts";
import { addCodexRoles } from "./codex-roles.ts";
import { addFolder, type Findings } from "./folder.ts";
import { directoriesHolding, projectFolders, userFolders } from "./locations.ts";
import { addOpenCodeEntries } from "./opencode-settings.ts";
import { addPackageAgents } from "./packages.ts";
import { addPluginAgents } from "./plugins.ts";

/** The files in these tools' folders rank above the bundled agents. All others rank below them. */
const LEADING: Dialect[] = ["pi", "claude", "opencode", "codex"];

export interface Listing extends Findings {
	overrides: Overrides;
}

export function findAgentFiles(project: Project): Listing {
	const inputs = new Inputs(project);
	const sources = readSources(inputs.variable("PI_SUBAGENT_SOURCES"));
	const dialects = DIALECTS.filter((dialect) => sources.includes(dialect));
	const [leading, others] = [true, false].map((leads) => dialects.filter((one) => LEADING.includes(one) === leads));
	const found: Findings = { inputs, files: [], unreadable: [], untrusted: [], problems: [] };

	for (const folder of foldersOf(found, leading)) addFolder(found, folder);
	addFolder(found, { path: join(PACKAGE_ROOT, "agents"), dialect: "pi", scope: "bundled" });
	if (sources.includes("opencode")) addOpenCodeEntries(found);
	if (sources.includes("codex")) addCodexRoles(found);
	for (const folder of foldersOf(found, others)) addFolder(found, folder, true);
	if (sources.includes("packages")) addPackageAgents(found);
	if (sources.includes("plugins")) addPluginAgents(found);
	return { ...found, overrides: loadOverrides(inputs) };
}

/** Each dialect's nearest folder in the project, then those farther up, then the user's. */
function foldersOf({ inputs, untrusted }: Findings, dialects: Dialect[] = []): Source[] {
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
				return paths.map((path) => ({ distance, folder: { path, dialect, scope: "project", root } satisfies Source }));
			untrusted.push(...paths);
			return [];
		});
	});
	return [
		...inProject.sort((a, b) => a.distance - b.distance).map(({ folder }) => folder),
		...dialects.flatMap((dialect) =>
			userFolders(dialect, inputs).map((path): Source => ({ path, dialect, scope: "user" })),
		),
	];
}
