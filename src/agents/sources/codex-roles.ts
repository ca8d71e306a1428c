import { basename, dirname, join } from "node:path";
import { z } from "zod";
import { NO_KNOWN_TOOLS } from "../../domain/job.ts";
import { realPath, resolveUserPath } from "../../util/paths.ts";
import { isRecord, nameKey } from "../../util/text.ts";
import type { AgentFile, Layer } from "../agent.ts";
import { Fields } from "../fields/fields.ts";
import { map, text } from "../fields/schemas.ts";
import { fitted, readSettingsText } from "../formats/settings-file.ts";
import { parseTomlTable } from "../formats/toml.ts";
import { readAgentFile } from "../reading/read.ts";
import { entryOf, type SettingsFile, settingsFiles } from "./declared.ts";
import { type Findings, namedFile, unlessBroken } from "./folder.ts";
import { homeOf } from "./locations.ts";

const codexSettings = z.object({ agents: map.default({}) });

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
				const fields = Fields.of(fitted(table, map));
				const path = fields.read("config_file", text);
				const values = Object.fromEntries(fields.rest().map(({ key, value }) => [key, value]));
				const { layers = [], file } = roles.get(name) ?? {};
				roles.set(name, {
					layers: [...layers, { ...settings, values }],
					file: path ? { path: resolveUserPath(path, dirname(settings.path)), scope: settings.scope } : file,
				});
			}
		});
	}
	for (const [name, { layers, file: named }] of roles) {
		// Without a file of its own, a role describes the file that has its name.
		const isItsFile = (file: AgentFile): boolean =>
			named
				? realPath(file.source.path) === realPath(named.path)
				: readAgentFile(file, NO_KNOWN_TOOLS).names.map(nameKey).includes(nameKey(name));
		const inFolder = found.files.find(
			(file) => file.source.dialect === "codex" && !file.declaredName && isItsFile(file),
		);
		const file =
			inFolder ??
			(named
				? namedFile(found, { ...named, dialect: "codex" }, basename(named.path, ".toml"))
				: entryOf("codex", name, layers));
		Object.assign(file, { declaredName: name, layers, version: file.version + JSON.stringify([name, layers]) });
		if (!inFolder) found.files.push(file);
	}
}
