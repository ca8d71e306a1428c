/** Discovers the agents that come with installed and enabled Claude Code plugins. */
import { join } from "node:path";
import { z } from "zod";
import { isInside, realPath } from "../../util/paths.ts";
import { readJsonSettings } from "../formats/settings-file.ts";
import { type DiscoveredAgentFiles, readOrRecordDiscoveryProblem } from "./folder.ts";
import { findAncestorsContaining, userConfigDirectoryOf } from "./locations.ts";
import { addManifestAgents, manifestAgentsSchema } from "./manifests.ts";

const pluginManifest = manifestAgentsSchema.extend({
	name: z.string().optional(),
	defaultEnabled: z.boolean().default(true),
});
const install = z.object({ installPath: z.string(), projectPath: z.string().optional() });
/** Claude Code's `installed_plugins.json`. Version 1 has one installation for each plugin, and version 2 has a list. */
const installedPlugins = z.object({ plugins: z.record(z.string(), z.union([install, z.array(install)])).default({}) });
const claudeSettings = z.object({ enabledPlugins: z.record(z.string(), z.unknown()).default({}) });

export function addPluginAgents(found: DiscoveredAgentFiles): void {
	const { inputs } = found;
	const home = userConfigDirectoryOf("claude", inputs);
	const path = join(inputs.variable("CLAUDE_CODE_PLUGIN_CACHE_DIR") ?? join(home, "plugins"), "installed_plugins.json");
	if (!inputs.mayExist(path)) return;
	const plugins =
		readOrRecordDiscoveryProblem(found, path, () => readJsonSettings(inputs, path, installedPlugins).plugins) ?? {};
	const enabled = enabledPlugins(found, home);
	for (const [id, installs] of Object.entries(enabled ? plugins : {})) {
		const isForHere = ({ projectPath }: z.infer<typeof install>): boolean =>
			projectPath !== undefined && isInside(realPath(inputs.project.cwd), realPath(projectPath));
		const all = [installs].flat();
		const root = (all.find(isForHere) ?? all.find(({ projectPath }) => projectPath === undefined))?.installPath;
		if (root === undefined) continue;
		const manifestPath = join(root, ".claude-plugin", "plugin.json");
		const manifest = readOrRecordDiscoveryProblem(found, manifestPath, () =>
			readJsonSettings(inputs, manifestPath, pluginManifest),
		);
		if (!manifest || !(enabled?.[id] ?? manifest.defaultEnabled)) continue;
		const bundle = { kind: "plugin", name: manifest.name ?? id.replace(/@[^@]*$/, "") } as const;
		addManifestAgents(found, { dialect: "claude", scope: "user", root, bundle }, manifest.agents);
	}
}

/**
 * Merges `enabledPlugins` from Claude Code's settings files; no other key of those files is read. Returns undefined if
 * one of the files is broken, because that file might have disabled a plugin.
 */
function enabledPlugins(found: DiscoveredAgentFiles, home: string): Record<string, unknown> | undefined {
	const { inputs } = found;
	const names = ["settings.json", "settings.local.json"].map((name) => join(".claude", name));
	const ofProject = findAncestorsContaining(inputs, names)
		.filter((root) => inputs.trusts(root))
		.reverse()
		.flatMap((root) => names.map((name) => join(root, name)));
	const layers = [join(home, "settings.json"), ...ofProject].map((path) =>
		readOrRecordDiscoveryProblem(found, path, () => readJsonSettings(inputs, path, claudeSettings).enabledPlugins),
	);
	return layers.includes(undefined) ? undefined : Object.assign({}, ...layers);
}
