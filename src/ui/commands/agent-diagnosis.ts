/** The lines of `/agents doctor` about one agent: how its file was read, its warnings, and why it cannot run. */

import { AGENT_OVERRIDES_FILE, type Agent, NUMERIC_LIMIT_KEYS } from "../../agents/agent.ts";
import { chooseAnyModel, chooseModel, type ModelChoice, whyNoModelIsListed } from "../../agents/models.ts";
import { isNoteOnMisspeltLimit } from "../../agents/reading/misspelt-limits.ts";
import { findAgentSkills } from "../../agents/skills/skills.ts";
import { qualifiedModelName } from "../../domain/model.ts";
import type { Host } from "../../host/host.ts";
import { hostProjectOf } from "../../plan/caller.ts";
import { resolveToolLocation, whyToolLocationFails } from "../../plan/tool-location.ts";
import { readEnvSettings } from "../../settings.ts";
import { tryOrLog } from "../../util/debug.ts";
import { errorMessage } from "../../util/text.ts";

/** A `PI_SUBAGENT_MODELS` that matches nothing is reported once, among the settings, and not for each agent. */
const modelChoiceOf = ({ ctx }: Host, agent: Agent): ModelChoice =>
	whyNoModelIsListed(ctx) ? chooseAnyModel(ctx, agent) : chooseModel(ctx, agent);

/** The doctor's warnings for a usable agent: the ways in which its runs will differ from what its file says. */
export function warningsOf(host: Host, agent: Agent): string[] {
	const { pi, ctx } = host;
	const lookups = [
		() => modelChoiceOf(host, agent).notes,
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

export function describeAgent(host: Host, agent: Agent): string[] {
	const { pi, ctx } = host;
	const model = linesOrProblem(() => {
		const choice = modelChoiceOf(host, agent);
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
export function refusalsOf(host: Host, agent: Agent): string[] {
	const { pi, ctx } = host;
	const causes = [
		() => modelChoiceOf(host, agent),
		() => findAgentSkills(pi, agent, hostProjectOf(host), ctx.cwd),
	].flatMap((find) => linesOrProblem(() => find() && []));
	const ignored = agent.notes.filter((note) => note.includes(AGENT_OVERRIDES_FILE) || isNoteOnMisspeltLimit(note));
	return [...causes.filter((cause) => !cause.includes("there is no API key")), ...ignored];
}

/**
 * The reason why an agent's sandbox or remote machine cannot be used, as a report line. Returns no line if an
 * environment setting is invalid, because the report lists that problem separately.
 */
export async function toolLocationFaultsOf(agent: Agent): Promise<string[]> {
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

/** Formats a report line as "label: a, b" from the distinct truthy values. Returns no line if there are none. */
export function labelledLine(label: string, values: (string | number | boolean | undefined)[]): string[] {
	const given = [...new Set(values.filter(Boolean))];
	return given.length > 0 ? [`${label}: ${given.join(", ")}`] : [];
}
