/** The agents that OpenCode's and Codex's settings declare, and what those settings add to agents in files. */
import { readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { z } from "zod";
import type { Dialect } from "../../domain/environment.ts";
import { realPath, resolveUserPath } from "../../util/paths.ts";
import { isRecord, nameKey } from "../../util/text.ts";
import type { AgentFile, Layer, Source } from "../agent.ts";
import { decodeText } from "../decode.ts";
import { type Inputs, systemCause } from "../inputs.ts";
import { possibleNames } from "../read.ts";
import { map } from "../schemas.ts";
import { fitted, readJsonSettings, readSettingsText } from "../settings-file.ts";
import { parseTomlTable } from "../toml.ts";
import { type Findings, namedFile, unlessBroken } from "./folder.ts";
import { directoriesHolding, homeOf } from "./locations.ts";

type SettingsFile = Pick<Layer, "path" | "scope">;

const OPENCODE_FILES = ["opencode.json", "opencode.jsonc"];
/** An entry with one of these names only tunes an agent that OpenCode has built in. */
const OPENCODE_BUILT_IN = /^(build|plan|general|explore|compaction|title|summary)$/;

const entries = z.record(z.string(), map, "a map of names to agents").optional();
const openCodeSettings = z.looseObject({ agent: entries, agents: entries });
const codexSettings = z.object({ agents: map.default({}) });
const codexRole = z.object({ description: z.string().optional(), config_file: z.string().optional() });

export function addOpenCodeEntries(found: Findings): void {
	const { inputs } = found;
	const home = homeOf("opencode", inputs);
	const ofUser = [
		...["config.json", ...OPENCODE_FILES].map((name) => join(home, name)),
		inputs.variable("OPENCODE_CONFIG"),
	];
	const inProject = [...OPENCODE_FILES, ...OPENCODE_FILES.map((name) => join(".opencode", name))];
	const shared: Layer[] = [];
	const byName = new Map<string, Layer[]>();
	let fault: AgentFile["fault"];
	for (const file of settingsFiles(found, ofUser, inProject)) {
		try {
			const { agent, agents, tools, permission, permissions } = readJsonSettings(inputs, file.path, openCodeSettings);
			const forAll = Object.entries({ tools, permission, permissions }).filter(([, value]) => value !== undefined);
			shared.push({ ...file, values: Object.fromEntries(forAll), isShared: true });
			for (const [name, values] of Object.entries({ ...agents, ...agent }))
				byName.set(name, [...(byName.get(name) ?? []), { ...file, values }]);
		} catch (error) {
			found.problems.push(`${file.path} could not be used: ${systemCause(error)}`);
			fault ??= { path: file.path, cause: `${systemCause(error)}, and the file may restrict this agent` };
		}
	}
	if (shared.length === 0 && !fault) return;

	const declare = (file: AgentFile, own: Layer[]): void => {
		Object.assign(
			file,
			withLayers(file, [...shared, ...own], inputs),
			fault && { fault, version: JSON.stringify(fault) },
		);
	};
	const unclaimed = new Map(byName);
	for (const file of found.files.filter(({ source }) => source.dialect === "opencode")) {
		const names = byName.size > 0 ? possibleNames(file).map(nameKey) : [];
		const own = [...byName].filter(([name]) => names.includes(nameKey(name)));
		for (const [name] of own) unclaimed.delete(name);
		declare(
			file,
			own.flatMap(([, layers]) => layers),
		);
	}
	for (const [name, layers] of unclaimed) {
		const hasPrompt = layers.some(({ values }) => values.prompt ?? values.system);
		const onlyTunes = OPENCODE_BUILT_IN.test(name) && !(hasPrompt && layers.some(({ values }) => values.mode));
		const file = entryOf("opencode", name, layers);
		declare(file, layers);
		if (!onlyTunes) found.files.push(file);
	}
}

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

/** Those that exist and may be read, each after those that it overrules. */
function settingsFiles(
	{ inputs, untrusted }: Findings,
	ofUser: (string | undefined)[],
	inProject: string[],
): SettingsFile[] {
	const own = ofUser.flatMap((path) => (path && inputs.mayExist(path) ? [path] : []));
	const ofProject = directoriesHolding(inputs, inProject)
		.reverse()
		.flatMap((root) => {
			const paths = inProject
				.map((name) => join(root, name))
				.filter((path) => inputs.mayExist(path) && !own.some((other) => realPath(other) === realPath(path)));
			if (paths.length === 0 || inputs.trusts(root)) return paths;
			untrusted.push(...paths);
			return [];
		});
	return [
		...own.map((path) => ({ path, scope: "user" }) as const),
		...ofProject.map((path) => ({ path, scope: "project" }) as const),
	];
}

function entryOf(dialect: Dialect, name: string, [first]: Layer[]): AgentFile {
	const source: Source = { path: first?.path ?? "", dialect, scope: first?.scope ?? "user" };
	return { source, stem: name, size: 0, version: "", yieldsName: true, isEntry: true };
}

/** Fills in OpenCode's `{env:NAME}` and `{file:path}`. */
function withLayers({ version }: AgentFile, written: Layer[], inputs: Inputs): Partial<AgentFile> {
	let path = "";
	const fill = (_key: string, value: unknown): unknown => {
		if (typeof value !== "string") return value;
		return value
			.replace(/\{env:([^}]+)\}/g, (_all, name: string) => inputs.variable(name) ?? "")
			.replace(/\{file:([^}]+)\}/g, (_all, name: string) => {
				const file = resolveUserPath(name, dirname(path));
				if (inputs.watch(file) === "") throw new Error(`it takes text from ${file}, which is missing`);
				return decodeText(readFileSync(file)).trim();
			});
	};
	try {
		const layers = written.map((layer): Layer => {
			path = layer.path;
			return { ...layer, values: JSON.parse(JSON.stringify(layer.values), fill) };
		});
		return { layers, version: version + JSON.stringify(layers) };
	} catch (error) {
		const fault = { path, cause: systemCause(error) };
		return { fault, version: version + JSON.stringify(fault) };
	}
}
