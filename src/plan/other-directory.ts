/** What a child in another directory would miss of the host's set-up. */
import { existsSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import {
	CONFIG_DIR_NAME,
	DefaultPackageManager,
	type ExtensionContext,
	getAgentDir,
	SettingsManager,
} from "@earendil-works/pi-coding-agent";
import { piWouldTrust } from "../agents/trust.ts";
import type { ProjectExtension } from "../child/launch.ts";
import type { ModelRef } from "../domain/model.ts";
import { isInside } from "../util/paths.ts";
import { isVirtualModel } from "../util/pi-workarounds.ts";

/** The extensions of the host's project, if one of them may be what provides the child's model. */
export async function providerExtensions(
	ctx: ExtensionContext,
	models: ModelRef[],
	cwd: string,
	trust: boolean | undefined,
): Promise<ProjectExtension[]> {
	const { modelRegistry } = ctx;
	const isFromExtension = ({ provider, id }: ModelRef): boolean =>
		modelRegistry.getRegisteredProviderIds().includes(provider) || isVirtualModel(modelRegistry.find(provider, id));
	if (cwd === ctx.cwd || !ctx.isProjectTrusted() || !models.some(isFromExtension)) return [];
	const agentDir = getAgentDir();
	const settingsManager = SettingsManager.create(ctx.cwd, agentDir, { projectTrusted: true });
	const { extensions } = await new DefaultPackageManager({ cwd: ctx.cwd, agentDir, settingsManager }).resolve(
		async () => "skip",
	);
	const loadsItsOwn = trust ?? piWouldTrust(cwd);
	return extensions
		.filter(({ enabled, metadata }) => enabled && metadata.scope === "project")
		.map(({ path }) => ({
			path,
			copy: loadsItsOwn && isInside(path, ctx.cwd) ? join(cwd, relative(ctx.cwd, path)) : undefined,
		}));
}

/** The `APPEND_SYSTEM.md` that pi would use in a directory. */
export function userPromptFile(cwd: string, trust: boolean | undefined): string | undefined {
	const project = join(cwd, CONFIG_DIR_NAME, "APPEND_SYSTEM.md");
	if (existsSync(project) && (trust ?? piWouldTrust(cwd))) return project;
	return [resolve(getAgentDir(), "APPEND_SYSTEM.md")].find(existsSync);
}
