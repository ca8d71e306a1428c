/** `/agents doctor`: what each agent file was taken to mean. */

import { type Agent, CAPS, type Entry, OVERRIDES_FILE } from "../../agents/agent.ts";
import { type Catalog, whyUnusable } from "../../agents/catalog.ts";
import { chooseModel } from "../../agents/models.ts";
import { describeFault } from "../../agents/overrides/overrides.ts";
import { findSkills } from "../../agents/skills/skills.ts";
import { variable } from "../../domain/environment.ts";
import { modelName } from "../../domain/model.ts";
import type { Host } from "../../host/host.ts";
import { projectOf } from "../../plan/caller.ts";
import { settlePlace, whyNoPlace } from "../../plan/place.ts";
import { catalogOf } from "../../plan/target.ts";
import { readSettings } from "../../settings.ts";
import { attempt } from "../../util/debug.ts";
import { errorMessage, nameKey, plural } from "../../util/text.ts";

/** `failure` is set if `--strict` finds a file that is broken or was not read. */
export async function doctorCommand(host: Host, text: string): Promise<{ text: string; failure?: string }> {
	const words = text.split(/\s+/);
	const filter = words.filter((word) => word !== "--strict").join(" ");
	// A misspelt flag would be a filter that matches nothing, and pass.
	if (filter.startsWith("-") || filter.includes(" --")) throw new Error("Usage: /agents doctor [name] [--strict]");
	const { report, faults } = await examine(host, filter);
	return {
		text: report,
		failure:
			words.includes("--strict") && faults.length > 0
				? [`${plural(faults.length, "problem")}:`, ...faults].join("\n")
				: undefined,
	};
}

/** With a filter, only the files whose agent has it in a name. */
async function examine(host: Host, filter: string): Promise<{ report: string; faults: string[] }> {
	const catalog = catalogOf(host);
	const { files, overrides, problems, unreadable, untrusted } = catalog.listing;
	const entries = files
		.map((file) => catalog.entryOf(file))
		.filter(({ name, names }) => [name, ...names].some((one) => nameKey(one).includes(nameKey(filter))));
	const agents = entries.filter((entry) => entry.kind === "agent");
	const listed = agents.filter((entry) => catalog.listedName(entry) !== undefined);
	const unusable = (...kinds: Entry["kind"][]): string[] =>
		entries.flatMap((entry) =>
			entry.kind !== "agent" && kinds.includes(entry.kind) ? [`${entry.name}: ${whyUnusable(entry)}`] : [],
		);
	const broken = unusable("broken");
	const strays = [...overrides.entries.keys()]
		.filter((name) => !catalog.winner(name))
		.map((name) => `subagent-isolation.json names "${name}", which is no agent`);
	const ofSettings = [...orCause(() => readSettings() && []), ...overrides.faults.map(describeFault), ...problems];
	const unread = unreadable.map(({ path, cause }) => `${path}: ${cause}`);
	const placeless = (await Promise.all(listed.map(({ agent }) => placeFaultsOf(agent)))).flat();
	const refusals = listed.flatMap(({ name, agent }) => refusalsOf(host, agent).map((cause) => `${name}: ${cause}`));
	const faults = [
		...broken,
		...ofSettings,
		...unread,
		...placeless,
		...(filter ? [] : strays),
		...refusals,
		...untrusted.map((path) => `${path} was not read, because pi does not trust the project. Add --approve.`),
		...(entries.length === 0 ? [`No agent has "${filter}" in its name.`] : []),
	];

	const report = [
		`${faults.length > 0 ? plural(faults.length, "problem") : "No problems"}. ${plural(listed.length, "agent")}, ${plural(broken.length, "broken file")}`,
		section("Broken", broken),
		section("Settings", [
			...ofSettings,
			...strays,
			...fact("the least sandbox of every run", [variable("PI_SUBAGENT_SANDBOX")]),
		]),
		section("Cannot run as written", [...placeless, ...refusals]),
		section("Could not be read, so no agent below them runs", unread),
		section("Not read, because pi does not trust the project", untrusted),
		section(
			"Warnings",
			filter
				? []
				: listed
						.flatMap(({ name, agent }) => warningsOf(host, agent).map((line) => `${name}: ${line}`))
						.filter((line) => !refusals.includes(line)),
		),
		section(
			"Shadowed",
			agents.filter((entry) => !listed.includes(entry)).map((entry) => describeShadow(catalog, entry)),
		),
		section("Not subagents", unusable("disabled", "primary")),
		section("Skipped", unusable("skipped")),
		...(filter
			? agents.filter((entry) => catalog.namesOf(entry).length > 0).map((entry) => describeInFull(host, catalog, entry))
			: [
					section(
						"Agents",
						listed.map((entry) => titleOf(catalog, entry)),
					),
					"/agents doctor <name> shows how one agent was read.",
				]),
	]
		.filter(Boolean)
		.join("\n\n");
	return { report, faults };
}

function titleOf(catalog: Catalog, entry: Entry): string {
	const { dialect, scope, bundle } = entry.source;
	return `${callableName(catalog, entry)} (${dialect}, ${bundle ? `${bundle.kind} ${bundle.name}` : scope})`;
}

const callableName = (catalog: Catalog, entry: Entry): string =>
	catalog.listedName(entry) ?? catalog.namesOf(entry).at(-1) ?? "";

function describeInFull(host: Host, catalog: Catalog, entry: Extract<Entry, { kind: "agent" }>): string {
	const otherNames = catalog.namesOf(entry).filter((other) => nameKey(other) !== nameKey(callableName(catalog, entry)));
	return section(titleOf(catalog, entry), [
		`file: ${entry.source.path}`,
		...fact("also called", otherNames),
		...describeAgent(host, entry.agent),
	]);
}

/** The ways in which an agent that can run will differ from what its file says. */
function warningsOf(host: Host, agent: Agent): string[] {
	const { pi, ctx } = host;
	const ofLookups = [() => chooseModel(ctx, agent).notes, () => findSkills(pi, agent, projectOf(host), ctx.cwd).notes];
	return [
		...ofLookups.flatMap(orCause).map(inPresent),
		...fact("dropped, as pi lacks them", agent.droppedTools),
		...fact("not honoured", agent.unhonoured),
		...agent.notes,
	];
}

/** A note is worded for a run's result, and the doctor speaks of runs to come. */
const inPresent = (note: string): string => note.replace(/\b([Ii]t) ran\b/, "$1 runs");

function section(title: string, lines: string[]): string {
	return lines.length === 0 ? "" : [title, ...lines.map((line) => `  ${line}`)].join("\n");
}

function fact(label: string, values: (string | number | boolean | undefined)[]): string[] {
	const given = [...new Set(values.filter(Boolean))];
	return given.length > 0 ? [`${label}: ${given.join(", ")}`] : [];
}

function describeShadow(catalog: Catalog, entry: Entry): string {
	const other = catalog.namesOf(entry).at(-1);
	const way = other === undefined ? "" : `; call it as "${other}"`;
	return `${entry.name}: ${entry.source.path} is shadowed by ${catalog.winner(entry.name)?.source.path}${way}`;
}

function describeAgent(host: Host, agent: Agent): string[] {
	const { pi, ctx } = host;
	const model = orCause(() => {
		const choice = chooseModel(ctx, agent);
		const names = [choice.model, ...choice.fallbacks].map(modelName).join(", then ");
		return [`model: ${names} (thinking ${choice.thinking})`, ...choice.notes.map(inPresent)];
	});
	const skills = orCause(() => {
		const found = findSkills(pi, agent, projectOf(host), ctx.cwd);
		const names = found.skills.map((skill) => skill.name).join(", ") || "none";
		return [...fact("skills", [agent.skills && names]), ...found.notes.map(inPresent)];
	});
	const tools = agent.tools ?? ["pi's defaults", ...agent.extraTools];
	const rules = agent.ruleSets.flat().filter((rule) => !agent.deniedTools.includes(rule.tool));
	const origins = [...Map.groupBy(agent.origins, ({ path }) => path)];
	return [
		...model,
		`tools: ${[...tools, ...(agent.canDelegate ? ["subagent"] : [])].join(", ") || "none"}`,
		...fact("without", agent.deniedTools),
		...fact(
			"rules",
			rules.map(({ effect, tool, pattern }) => `${effect} ${tool}${pattern ? `(${pattern})` : ""}`),
		),
		...fact("coordinator", [agent.isCoordinator && "its workers keep their own tools"]),
		...fact("extensions", [
			...agent.extensionChoices.flatMap(({ only, except }) => [
				only && (only.length > 0 ? `only ${only.join(", ")}` : "none"),
				...except.map((name) => `not ${name}`),
			]),
			...agent.extensionPaths.map((path) => `brings ${path}`),
		]),
		...skills,
		...fact("limits", [
			agent.permissionMode !== "default" && `permissionMode ${agent.permissionMode}`,
			...CAPS.map((cap) => agent[cap] && `${cap} ${agent[cap]}`),
			agent.worktree && "isolation worktree",
			agent.sandbox && `sandbox ${agent.sandbox}${agent.isSandboxOptional ? " where one can start" : ""}`,
			agent.sandbox && `network ${agent.network === true ? "open" : agent.network?.join(" ") || "none"}`,
			agent.isForPersonOnly && "no model may choose it",
		]),
		...fact("runs", [
			agent.runOn && `its tools through ${agent.runOn.join(" ")}`,
			agent.setup,
			agent.check,
			...agent.hooks.map((hook) => `${hook.event} hook`),
			...Object.keys(agent.mcpServers).map((name) => `MCP server ${name}`),
		]),
		...origins.flatMap(([path, fields]) =>
			fact(
				`from ${path === agent.source.path ? "its file" : path}`,
				fields.map(({ key }) => key),
			),
		),
		...fact("dropped, as pi lacks them", agent.droppedTools),
		...fact("not honoured", agent.unhonoured),
		...fact("ignored, as harmless", agent.ignored),
		...agent.notes,
	];
}

/** What is wrong with an agent whose file could be read. A missing API key is the machine's fault, and not the file's. */
function refusalsOf(host: Host, agent: Agent): string[] {
	const { pi, ctx } = host;
	const causes = [() => chooseModel(ctx, agent), () => findSkills(pi, agent, projectOf(host), ctx.cwd)].flatMap(
		(find) => orCause(() => find() && []),
	);
	const ignored = agent.notes.filter((note) => note.includes(OVERRIDES_FILE));
	return [...causes.filter((cause) => !cause.includes("there is no API key")), ...ignored];
}

/** A setting that is not valid has a line of its own. */
async function placeFaultsOf(agent: Agent): Promise<string[]> {
	const settings = attempt("reading the settings", readSettings);
	const cause = settings && (await whyNoPlace(await settlePlace(agent, settings)));
	return cause ? [`${agent.name}: ${cause}`] : [];
}

function orCause(describe: () => string[]): string[] {
	try {
		return describe();
	} catch (error) {
		return [`problem: ${errorMessage(error)}`];
	}
}
