/** Discovers the agents that come with installed pi packages. */
import { basename, join } from "node:path";
import { CONFIG_DIR_NAME, DefaultPackageManager, getAgentDir, SettingsManager } from "@earendil-works/pi-coding-agent";
import { z } from "zod";
import { PACKAGE_ROOT, realPath } from "../../util/paths.ts";
import type { AgentSource } from "../agent.ts";
import { readJsonSettings } from "../formats/settings-file.ts";
import { type DiscoveredAgentFiles, readOrRecordDiscoveryProblem } from "./folder.ts";
import type { AgentDiscoveryInputs } from "./inputs.ts";
import { addManifestAgents, manifestAgentsSchema } from "./manifests.ts";

const packageManifest = z.object({
	name: z.string().optional(),
	pi: manifestAgentsSchema.extend({ subagents: manifestAgentsSchema.optional() }).optional(),
	"pi-subagents": manifestAgentsSchema.optional(),
});
/**
 * The cached list of installed pi packages. Asking pi for it may run npm, so it is kept until pi's settings or package
 * folders change.
 */
let installed: { key: string; packages: { root: string; scope: AgentSource["scope"] }[] } | undefined;

export function addPackageAgents(found: DiscoveredAgentFiles): void {
	const { inputs } = found;
	for (const { root, scope } of readOrRecordDiscoveryProblem(found, "pi's list of packages", () =>
		installedPackages(inputs),
	) ?? []) {
		if (realPath(root) === realPath(PACKAGE_ROOT)) continue;
		const path = join(root, "package.json");
		const manifest = readOrRecordDiscoveryProblem(found, path, () => readJsonSettings(inputs, path, packageManifest));
		// A second installation of this extension is skipped, because it would only duplicate the bundled agents.
		if (!manifest || manifest.name === "pi-subagent-isolation") continue;
		const declared = [manifest.pi, manifest.pi?.subagents, manifest["pi-subagents"]].flatMap((part) =>
			part?.agents ? [part.agents] : [],
		);
		const bundle = { kind: "package", name: (manifest.name ?? basename(root)).replace(/^@.*\//, "") } as const;
		addManifestAgents(found, { dialect: "pi", scope, root, bundle }, declared.length > 0 ? declared.flat() : undefined);
	}
}

function installedPackages(inputs: AgentDiscoveryInputs): NonNullable<typeof installed>["packages"] {
	const { cwd, trusted } = inputs.project;
	const agentDir = getAgentDir();
	// The install folders are part of the cache key, because a package can be in the settings before it is installed.
	const versions = [agentDir, join(cwd, CONFIG_DIR_NAME)].flatMap((folder) =>
		["settings.json", join("npm", "node_modules"), "git"].map((name) => inputs.recordVersion(join(folder, name))),
	);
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
