/** The `/agents doctor` command, which reports problems in agent files and shows how each file was interpreted. */

import type { AgentCatalogEntry } from "../../agents/agent.ts";
import { type AgentCatalog, whyAgentIsUnusable } from "../../agents/catalog.ts";
import { whyNoModelIsListed } from "../../agents/models.ts";
import { describeOverridesFileError } from "../../agents/overrides/overrides.ts";
import { readEnvVariable } from "../../domain/environment.ts";
import { describeDiskUsage } from "../../history/disk-usage.ts";
import type { Host } from "../../host/host.ts";
import { agentCatalogOf } from "../../plan/target.ts";
import { listInvalidEnvVariables } from "../../settings.ts";
import { normalizeAgentName, pluralize } from "../../util/text.ts";
import { describeAgent, labelledLine, refusalsOf, toolLocationFaultsOf, warningsOf } from "./agent-diagnosis.ts";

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
		...[...listInvalidEnvVariables(), whyNoModelIsListed(host.ctx)].flatMap((cause) =>
			cause ? `problem: ${cause}` : [],
		),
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

function section(title: string, lines: string[]): string {
	return lines.length === 0 ? "" : [title, ...lines.map((line) => `  ${line}`)].join("\n");
}

function describeShadow(catalog: AgentCatalog, entry: AgentCatalogEntry): string {
	const other = catalog.namesResolvingTo(entry).at(-1);
	const way = other === undefined ? "" : `; call it as "${other}"`;
	return `${entry.name}: ${entry.source.path} is shadowed by ${catalog.entryNamed(entry.name)?.source.path}${way}`;
}
