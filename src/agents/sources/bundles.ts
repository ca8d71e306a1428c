/** The agents that installed pi packages and Claude Code plugins ship. */
import { basename, join, resolve } from "node:path";
import { CONFIG_DIR_NAME, DefaultPackageManager, getAgentDir, SettingsManager } from "@earendil-works/pi-coding-agent";
import { z } from "zod";
import { isInside, PACKAGE_ROOT, realPath } from "../../util/paths.ts";
import type { Source } from "../agent.ts";
import { type Inputs, stat } from "../inputs.ts";
import { readJsonSettings } from "../settings-file.ts";
import { addFolder, type Findings, namedFile, unlessBroken } from "./folder.ts";
import { directoriesHolding, homeOf } from "./locations.ts";

const paths = z.union([z.string().transform((path) => [path]), z.array(z.string())], "a list of paths").optional();
const withAgents = z.object({ agents: paths });
const packageManifest = z.object({
	name: z.string().optional(),
	pi: withAgents.extend({ subagents: withAgents.optional() }).optional(),
	"pi-subagents": withAgents.optional(),
});
const pluginManifest = withAgents.extend({ name: z.string().optional(), defaultEnabled: z.boolean().default(true) });
const install = z.object({ installPath: z.string(), projectPath: z.string().optional() });
/** Its first version has one install for each plugin, and its second a list. */
const installedPlugins = z.object({ plugins: z.record(z.string(), z.union([install, z.array(install)])).default({}) });
const claudeSettings = z.object({ enabledPlugins: z.record(z.string(), z.unknown()).default({}) });

/** Asking pi where its packages lie may run npm, so the answer is kept until the settings change. */
let installed: { key: string; packages: { root: string; scope: Source["scope"] }[] } | undefined;

export function addPackageAgents(found: Findings): void {
	const { inputs } = found;
	for (const { root, scope } of unlessBroken(found, "pi's list of packages", () => installedPackages(inputs)) ?? []) {
		if (realPath(root) === realPath(PACKAGE_ROOT)) continue;
		const path = join(root, "package.json");
		const manifest = unlessBroken(found, path, () => readJsonSettings(inputs, path, packageManifest));
		// A second copy of this package would only repeat the bundled agents.
		if (!manifest || manifest.name === "pi-subagent-isolation") continue;
		const declared = [manifest.pi, manifest.pi?.subagents, manifest["pi-subagents"]].flatMap((part) =>
			part?.agents ? [part.agents] : [],
		);
		const bundle = { kind: "package", name: (manifest.name ?? basename(root)).replace(/^@.*\//, "") } as const;
		addShipped(found, { dialect: "pi", scope, root, bundle }, declared.length > 0 ? declared.flat() : undefined);
	}
}

function installedPackages(inputs: Inputs): NonNullable<typeof installed>["packages"] {
	const { cwd, trusted } = inputs.project;
	const agentDir = getAgentDir();
	const versions = [agentDir, join(cwd, CONFIG_DIR_NAME)].map((folder) => inputs.watch(join(folder, "settings.json")));
	const key = JSON.stringify([agentDir, cwd, trusted, versions]);
	if (installed?.key !== key) {
		const settingsManager = SettingsManager.create(cwd, agentDir, { projectTrusted: trusted });
		const packages = new DefaultPackageManager({ cwd, agentDir, settingsManager })
			.listConfiguredPackages()
			.flatMap(({ installedPath: root, scope }) => (root ? [{ root, scope }] : []))
			.sort((a, b) => Number(b.scope === "project") - Number(a.scope === "project"));
		installed = { key, packages };
	}
	return installed.packages;
}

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

/** @param declared The files and folders that its manifest lists, in the place of `agents`. */
function addShipped(found: Findings, origin: Omit<Source, "path"> & { root: string }, declared = ["agents"]): void {
	for (const path of new Set(
		declared.map((written) => resolve(origin.root, written.replace(/\/\*[^/]*(\/\*[^/]*)?$/, ""))),
	)) {
		if (!isInside(path, origin.root)) found.problems.push(`${origin.root} lists agents outside itself, in ${path}`);
		else if (stat(path)?.isFile())
			found.files.push(namedFile(found, { ...origin, path }, basename(path).replace(/\.\w+$/, "")));
		else addFolder(found, { ...origin, path }, true);
	}
}
