/** The `/agents doctor` command, which reports problems in agent files and shows how each file was interpreted. */

import { AGENT_OVERRIDES_FILE, type Agent, type AgentCatalogEntry, NUMERIC_LIMIT_KEYS } from "../../agents/agent.ts";
import { type AgentCatalog, whyAgentIsUnusable } from "../../agents/catalog.ts";
import { chooseModel } from "../../agents/models.ts";
import { describeOverridesFileError } from "../../agents/overrides/overrides.ts";
import { isNoteOnMisspeltLimit } from "../../agents/reading/misspelt-limits.ts";
import { findAgentSkills } from "../../agents/skills/skills.ts";
import { readEnvVariable } from "../../domain/environment.ts";
import { qualifiedModelName } from "../../domain/model.ts";
import { describeDiskUsage } from "../../history/disk-usage.ts";
import type { Host } from "../../host/host.ts";
import { hostProjectOf } from "../../plan/caller.ts";
import { agentCatalogOf } from "../../plan/target.ts";
import { resolveToolLocation, whyToolLocationFails } from "../../plan/tool-location.ts";
import { readEnvSettings } from "../../settings.ts";
import { tryOrLog } from "../../util/debug.ts";
import { errorMessage, normalizeAgentName, pluralize } from "../../util/text.ts";

/** Returns the `/agents doctor` report as `text`. With `--strict`, `failure` lists the problems, if any were found. */
export async function handleDoctorCommand(host: Host, text: string): Promise<{ text: string; failure?: string }> {
	const words = text.split(/\s+/);
	const filter = words.filter((word) => word !== "--strict").join(" ");
	// Reject unknown flags, because a misspelt `--strict` would be read as a name filter and the check would never fail.
	if (filter.startsWith("-") || filter.includes(" --")) throw new Error("Usage: /agents doctor [name] [--strict]");
	const { report, faults } = await examineAgentFiles(host, filter);
	return {
		text: report,
		failure:
			words.includes("--strict") && faults.length > 0
				? [`${pluralize(faults.length, "problem")}:`, ...faults].join("\n")
				: undefined,
	};
}

/**
 * Builds the doctor's report and its list of problems. A non-empty `filter` selects the agents that have the filter
 * text in one of their names, and describes each of them in full.
 */
async function examineAgentFiles(host: Host, filter: string): Promise<{ report: string; faults: string[] }> {
	const catalog = agentCatalogOf(host);
	const { files, overrides, problems, unreadable, untrusted } = catalog.listing;
	const entries = files
		.map((file) => catalog.entryOf(file))
		.filter(({ name, names }) =>
			[name, ...names].some((one) => normalizeAgentName(one).includes(normalizeAgentName(filter))),
		);
	const agents = entries.filter((entry) => entry.kind === "agent");
	const listed = agents.filter((entry) => catalog.listedName(entry) !== undefined);
	const unusable = (...kinds: AgentCatalogEntry["kind"][]): string[] =>
		entries.flatMap((entry) =>
			entry.kind !== "agent" && kinds.includes(entry.kind) ? [`${entry.name}: ${whyAgentIsUnusable(entry)}`] : [],
		);
	const broken = unusable("broken");
	const unmatchedOverrides = [...overrides.entries.keys()]
		.filter((name) => !catalog.entryNamed(name))
		.map((name) => `subagent-isolation.json names "${name}", which is no agent`);
	const settingsFaults = [
		...linesOrProblem(() => readEnvSettings() && []),
		...overrides.faults.map(describeOverridesFileError),
		...problems,
	];
	const unread = unreadable.map(({ path, cause }) => `${path}: ${cause}`);
	const toolLocationFaults = (await Promise.all(listed.map(({ agent }) => toolLocationFaultsOf(agent)))).flat();
	const refusals = listed.flatMap(({ name, agent }) => refusalsOf(host, agent).map((cause) => `${name}: ${cause}`));
	const faults = [
		...broken,
		...settingsFaults,
		...unread,
		...toolLocationFaults,
		...(filter ? [] : unmatchedOverrides),
		...refusals,
		...untrusted.map((path) => `${path} was not read, because pi does not trust the project. Add --approve.`),
		...(entries.length === 0 ? [`No agent has "${filter}" in its name.`] : []),
	];

	const report = [
		`${faults.length > 0 ? pluralize(faults.length, "problem") : "No problems"}. ${pluralize(listed.length, "agent")}, ${pluralize(broken.length, "broken file")}`,
		section("Broken", broken),
		section("Settings", [
			...settingsFaults,
			...unmatchedOverrides,
			...labelledLine("the least sandbox of every run", [readEnvVariable("PI_SUBAGENT_SANDBOX")]),
		]),
		section("Cannot run as written", [...toolLocationFaults, ...refusals]),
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
			? agents
					.filter((entry) => catalog.namesResolvingTo(entry).length > 0)
					.map((entry) => describeInFull(host, catalog, entry))
			: [
					section(
						"Agents",
						listed.map((entry) => titleOf(catalog, entry)),
					),
					section("On disk, for all projects", await describeDiskUsage(host.ctx.cwd)),
					"/agents doctor <name> shows how one agent was read.",
				]),
	]
		.filter(Boolean)
		.join("\n\n");
	return { report, faults };
}

function titleOf(catalog: AgentCatalog, entry: AgentCatalogEntry): string {
	const { dialect, scope, bundle } = entry.source;
	return `${callableName(catalog, entry)} (${dialect}, ${bundle ? `${bundle.kind} ${bundle.name}` : scope})`;
}

const callableName = (catalog: AgentCatalog, entry: AgentCatalogEntry): string =>
	catalog.listedName(entry) ?? catalog.namesResolvingTo(entry).at(-1) ?? "";

function describeInFull(
	host: Host,
	catalog: AgentCatalog,
	entry: Extract<AgentCatalogEntry, { kind: "agent" }>,
): string {
	const otherNames = catalog
		.namesResolvingTo(entry)
		.filter((other) => normalizeAgentName(other) !== normalizeAgentName(callableName(catalog, entry)));
	return section(titleOf(catalog, entry), [
		`file: ${entry.source.path}`,
		...labelledLine("also called", otherNames),
		...describeAgent(host, entry.agent),
	]);
}

/** The doctor's warnings for a usable agent: the ways in which its runs will differ from what its file says. */
function warningsOf(host: Host, agent: Agent): string[] {
	const { pi, ctx } = host;
	const lookups = [
		() => chooseModel(ctx, agent).notes,
		() => findAgentSkills(pi, agent, hostProjectOf(host), ctx.cwd).notes,
	];
	return [
		...lookups.flatMap(linesOrProblem).map(toPresentTense),
		...labelledLine("dropped, as pi lacks them", agent.droppedTools),
		...labelledLine("not honoured", agent.unhonoured),
		...agent.notes,
	];
}

/**
 * Changes "it ran" to "it runs" in a note. Notes are worded for a finished run, but the doctor describes future runs.
 */
const toPresentTense = (note: string): string => note.replace(/\b([Ii]t) ran\b/, "$1 runs");

function section(title: string, lines: string[]): string {
	return lines.length === 0 ? "" : [title, ...lines.map((line) => `  ${line}`)].join("\n");
}

/** Formats a report line as "label: a, b" from the distinct truthy values. Returns no line if there are none. */
function labelledLine(label: string, values: (string | number | boolean | undefined)[]): string[] {
	const given = [...new Set(values.filter(Boolean))];
	return given.length > 0 ? [`${label}: ${given.join(", ")}`] : [];
}

function describeShadow(catalog: AgentCatalog, entry: AgentCatalogEntry): string {
	const other = catalog.namesResolvingTo(entry).at(-1);
	const way = other === undefined ? "" : `; call it as "${other}"`;
	return `${entry.name}: ${entry.source.path} is shadowed by ${catalog.entryNamed(entry.name)?.source.path}${way}`;
}

function describeAgent(host: Host, agent: Agent): string[] {
	const { pi, ctx } = host;
	const model = linesOrProblem(() => {
		const choice = chooseModel(ctx, agent);
		const names = [choice.model, ...choice.fallbacks].map(qualifiedModelName).join(", then ");
		return [`model: ${names} (thinking ${choice.thinking})`, ...choice.notes.map(toPresentTense)];
	});
	const skills = linesOrProblem(() => {
		const found = findAgentSkills(pi, agent, hostProjectOf(host), ctx.cwd);
		const names = found.skills.map((skill) => skill.name).join(", ") || "none";
		return [...labelledLine("skills", [agent.skills && names]), ...found.notes.map(toPresentTense)];
	});
	const tools = agent.tools ?? ["pi's defaults", ...agent.extraTools];
	const rules = agent.ruleSets.flat().filter((rule) => !agent.deniedTools.includes(rule.tool));
	const origins = [...Map.groupBy(agent.origins, ({ path }) => path)];
	return [
		...model,
		`tools: ${[...tools, ...(agent.canDelegate ? ["subagent"] : [])].join(", ") || "none"}`,
		...labelledLine("without", agent.deniedTools),
		...labelledLine(
			"rules",
			rules.map(({ effect, tool, pattern }) => `${effect} ${tool}${pattern ? `(${pattern})` : ""}`),
		),
		...labelledLine("coordinator", [agent.isCoordinator && "its workers keep their own tools"]),
		...labelledLine("extensions", [
			...agent.extensionChoices.flatMap(({ only, except }) => [
				only && (only.length > 0 ? `only ${only.join(", ")}` : "none"),
				...except.map((name) => `not ${name}`),
			]),
			...agent.extensionPaths.map((path) => `brings ${path}`),
		]),
		...skills,
		...labelledLine("limits", [
			agent.permissionMode !== "default" && `permissionMode ${agent.permissionMode}`,
			...NUMERIC_LIMIT_KEYS.map((cap) => agent[cap] && `${cap} ${agent[cap]}`),
			agent.worktree && "isolation worktree",
			agent.sandbox && `sandbox ${agent.sandbox}${agent.isSandboxOptional ? " where one can start" : ""}`,
			agent.sandbox && `network ${agent.network === true ? "open" : agent.network?.join(" ") || "none"}`,
			agent.isForPersonOnly && "no model may choose it",
		]),
		...labelledLine("runs", [
			agent.runOn && `its tools through ${agent.runOn.join(" ")}`,
			agent.setup,
			agent.check,
			...agent.hooks.map((hook) => `${hook.event} hook`),
			...Object.keys(agent.mcpServers).map((name) => `MCP server ${name}`),
		]),
		...origins.flatMap(([path, fields]) =>
			labelledLine(
				`from ${path === agent.source.path ? "its file" : path}`,
				fields.map(({ key }) => key),
			),
		),
		...labelledLine("dropped, as pi lacks them", agent.droppedTools),
		...labelledLine("not honoured", agent.unhonoured),
		...labelledLine("ignored, as harmless", agent.ignored),
		...agent.notes,
	];
}

/**
 * The problems of an agent whose file parses: a model or skill that cannot be resolved, and notes about its overrides
 * or a misspelt limit. A missing API key is left out, because it is a problem of the machine and not of the file.
 */
function refusalsOf(host: Host, agent: Agent): string[] {
	const { pi, ctx } = host;
	const causes = [
		() => chooseModel(ctx, agent),
		() => findAgentSkills(pi, agent, hostProjectOf(host), ctx.cwd),
	].flatMap((find) => linesOrProblem(() => find() && []));
	const ignored = agent.notes.filter((note) => note.includes(AGENT_OVERRIDES_FILE) || isNoteOnMisspeltLimit(note));
	return [...causes.filter((cause) => !cause.includes("there is no API key")), ...ignored];
}

/**
 * The reason why an agent's sandbox or remote machine cannot be used, as a report line. Returns no line if an
 * environment setting is invalid, because the report lists that problem separately.
 */
async function toolLocationFaultsOf(agent: Agent): Promise<string[]> {
	const settings = tryOrLog("reading the settings", readEnvSettings);
	const cause = settings && (await whyToolLocationFails(await resolveToolLocation(agent, settings)));
	return cause ? [`${agent.name}: ${cause}`] : [];
}

/** Returns the report lines from `describe`, or a single "problem:" line if `describe` throws. */
function linesOrProblem(describe: () => string[]): string[] {
	try {
		return describe();
	} catch (error) {
		return [`problem: ${errorMessage(error)}`];
	}
}
