import { basename, dirname, join } from "node:path";
import { z } from "zod";
import { realPath, resolveUserPath } from "../../util/paths.ts";
import { isRecord } from "../../util/text.ts";
import type { AgentFile, Layer } from "../agent.ts";
import { map } from "../schemas.ts";
import { fitted, readSettingsText } from "../settings-file.ts";
import { parseTomlTable } from "../toml.ts";
import { entryOf, type SettingsFile, settingsFiles } from "./declared.ts";
import { type Findings, namedFile, unlessBroken } from "./folder.ts";
import { homeOf } from "./locations.ts";

const codexSettings = z.object({ agents: map.default({}) });
const codexRole = z.object({ description: z.string().optional(), config_file: z.string().optional() });

export function addCodexRoles(found: Findings): void {
	const { inputs } = found;
	const roles = new Map<string, { layers: Layer[]; file?: SettingsFile }>();
	for (const settings of settingsFiles(
		found,
		[join(homeOf("codex", inputs), "config.toml")],
		[join(".codex", "config.toml")],
	)) {
		unlessBroken(found, settings.path, () => {
			const { agents } = fitted(parseTomlTable(readSettingsText(inputs, settings.path)), codexSettings);
			// Its other keys are numbers and switches.
			for (const [name, table] of Object.entries(agents).filter(([, value]) => isRecord(value))) {
				const { description, config_file: path } = fitted(table, codexRole);
				const { layers = [], file } = roles.get(name) ?? {};
				roles.set(name, {
					layers: [...layers, { ...settings, values: { description } }],
					file: path ? { path: resolveUserPath(path, dirname(settings.path)), scope: settings.scope } : file,
				});
			}
		});
	}
	for (const [name, { layers, file: named }] of roles) {
		const isNamed = ({ source, declaredName }: AgentFile): boolean =>
			named !== undefined &&
			source.dialect === "codex" &&
			!declaredName &&
			realPath(source.path) === realPath(named.path);
		const inFolder = found.files.find(isNamed);
		const file =
			inFolder ??
			(named
				? namedFile(found, { ...named, dialect: "codex" }, basename(named.path, ".toml"))
				: entryOf("codex", name, layers));
		Object.assign(file, { declaredName: name, layers, version: file.version + JSON.stringify([name, layers]) });
		if (!inFolder) found.files.push(file);
	}
}
