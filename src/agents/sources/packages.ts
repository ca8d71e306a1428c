/** The agents that installed pi packages ship. */
import { basename, join } from "node:path";
import { CONFIG_DIR_NAME, DefaultPackageManager, getAgentDir, SettingsManager } from "@earendil-works/pi-coding-agent";
import { z } from "zod";
import { PACKAGE_ROOT, realPath } from "../../util/paths.ts";
import type { Source } from "../agent.ts";
import { readJsonSettings } from "../formats/settings-file.ts";
import { addShipped, withAgents } from "./bundles.ts";
import { type Findings, unlessBroken } from "./folder.ts";
import type { Inputs } from "./inputs.ts";

const packageManifest = z.object({
	name: z.string().optional(),
	pi: withAgents.extend({ subagents: withAgents.optional() }).optional(),
	"pi-subagents": withAgents.optional(),
});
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
	// A package may be in the settings before it is installed.
	const versions = [agentDir, join(cwd, CONFIG_DIR_NAME)].flatMap((folder) =>
		["settings.json", join("npm", "node_modules"), "git"].map((name) => inputs.watch(join(folder, name))),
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
