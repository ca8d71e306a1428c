/** The agents that Claude Code's installed plugins ship. */
import { join } from "node:path";
import { z } from "zod";
import { isInside, realPath } from "../../util/paths.ts";
import { readJsonSettings } from "../formats/settings-file.ts";
import { addShipped, withAgents } from "./bundles.ts";
import { type Findings, unlessBroken } from "./folder.ts";
import { directoriesHolding, homeOf } from "./locations.ts";

const pluginManifest = withAgents.extend({ name: z.string().optional(), defaultEnabled: z.boolean().default(true) });
const install = z.object({ installPath: z.string(), projectPath: z.string().optional() });
/** Its first version has one install for each plugin, and its second a list. */
const installedPlugins = z.object({ plugins: z.record(z.string(), z.union([install, z.array(install)])).default({}) });
const claudeSettings = z.object({ enabledPlugins: z.record(z.string(), z.unknown()).default({}) });

export function addPluginAgents(found: Findings): void {
	const { inputs } = found;
	const home = homeOf("claude", inputs);
	const path = join(inputs.variable("CLAUDE_CODE_PLUGIN_CACHE_DIR") ?? join(home, "plugins"), "installed_plugins.json");
	if (!inputs.mayExist(path)) return;
	const plugins = unlessBroken(found, path, () => readJsonSettings(inputs, path, installedPlugins).plugins) ?? {};
	const enabled = enabledPlugins(found, home);
	for (const [id, installs] of Object.entries(enabled ? plugins : {})) {
		const isForHere = ({ projectPath }: z.infer<typeof install>): boolean =>
			projectPath !== undefined && isInside(realPath(inputs.project.cwd), realPath(projectPath));
		const all = [installs].flat();
		const root = (all.find(isForHere) ?? all.find(({ projectPath }) => projectPath === undefined))?.installPath;
		if (root === undefined) continue;
		const manifestPath = join(root, ".claude-plugin", "plugin.json");
		const manifest = unlessBroken(found, manifestPath, () => readJsonSettings(inputs, manifestPath, pluginManifest));
		if (!manifest || !(enabled?.[id] ?? manifest.defaultEnabled)) continue;
		const bundle = { kind: "plugin", name: manifest.name ?? id.replace(/@[^@]*$/, "") } as const;
		addShipped(found, { dialect: "claude", scope: "user", root, bundle }, manifest.agents);
	}
}

/** This one key is all that is read of Claude Code's settings. Undefined if a file that may turn one off is broken. */
function enabledPlugins(found: Findings, home: string): Record<string, unknown> | undefined {
	const { inputs } = found;
	const names = ["settings.json", "settings.local.json"].map((name) => join(".claude", name));
	const ofProject = directoriesHolding(inputs, names)
		.filter((root) => inputs.trusts(root))
		.reverse()
		.flatMap((root) => names.map((name) => join(root, name)));
	const layers = [join(home, "settings.json"), ...ofProject].map((path) =>
		unlessBroken(found, path, () => readJsonSettings(inputs, path, claudeSettings).enabledPlugins),
	);
	return layers.includes(undefined) ? undefined : Object.assign({}, ...layers);
}
