/** Discovers the roles (agents) that Codex's `config.toml` declares, and links each role to its agent file. */
import { basename, dirname, join } from "node:path";
import { z } from "zod";
import { NO_KNOWN_TOOLS } from "../../domain/job.ts";
import { realPath, resolveUserPath } from "../../util/paths.ts";
import { isRecord, normalizeAgentName } from "../../util/text.ts";
import type { AgentFieldsFromSettings, AgentFile } from "../agent.ts";
import { AgentFieldReader } from "../fields/fields.ts";
import { keyValueFieldSchema, textFieldSchema } from "../fields/schemas.ts";
import { readSettingsText, validateSettings } from "../formats/settings-file.ts";
import { parseTomlTable } from "../formats/toml.ts";
import { readAgentFile } from "../reading/read.ts";
import { agentFileAtPath, type DiscoveredAgentFiles, readOrRecordDiscoveryProblem } from "./folder.ts";
import { createInlineAgentFile, type ForeignSettingsFile, findForeignSettingsFiles } from "./foreign-settings.ts";
import { userConfigDirectoryOf } from "./locations.ts";

const codexSettings = z.object({ agents: keyValueFieldSchema.default({}) });

export function addCodexRoles(found: DiscoveredAgentFiles): void {
	const { inputs } = found;
	const roles = new Map<string, { layers: AgentFieldsFromSettings[]; file?: ForeignSettingsFile }>();
	for (const settings of findForeignSettingsFiles(
		found,
		[join(userConfigDirectoryOf("codex", inputs), "config.toml")],
		[join(".codex", "config.toml")],
	)) {
		readOrRecordDiscoveryProblem(found, settings.path, () => {
			const { agents } = validateSettings(parseTomlTable(readSettingsText(inputs, settings.path)), codexSettings);
			// Only the tables under `[agents]` are roles. The other keys there are numbers and booleans that configure Codex.
			for (const [name, table] of Object.entries(agents).filter(([, value]) => isRecord(value))) {
				const fields = AgentFieldReader.of(validateSettings(table, keyValueFieldSchema));
				const path = fields.read("config_file", textFieldSchema);
				const values = Object.fromEntries(fields.unread().map(({ key, value }) => [key, value]));
				const { layers = [], file } = roles.get(name) ?? {};
				roles.set(name, {
					layers: [...layers, { ...settings, values }],
					file: path ? { path: resolveUserPath(path, dirname(settings.path)), scope: settings.scope } : file,
				});
			}
		});
	}
	for (const [name, { layers, file: named }] of roles) {
		// A role without a `config_file` adds its fields to the Codex agent file that has the role's name.
		const isItsFile = (file: AgentFile): boolean =>
			named
				? realPath(file.source.path) === realPath(named.path)
				: readAgentFile(file, NO_KNOWN_TOOLS).names.map(normalizeAgentName).includes(normalizeAgentName(name));
		const inFolder = found.files.find(
			(file) => file.source.dialect === "codex" && !file.declaredName && isItsFile(file),
		);
		const file =
			inFolder ??
			(named
				? agentFileAtPath(found, { ...named, dialect: "codex" }, basename(named.path, ".toml"))
				: createInlineAgentFile("codex", name, layers));
		Object.assign(file, { declaredName: name, layers, version: file.version + JSON.stringify([name, layers]) });
		if (!inFolder) found.files.push(file);
	}
}
