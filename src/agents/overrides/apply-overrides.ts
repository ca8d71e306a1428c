/**
 * Applies an agent's overrides from `subagent-isolation.json` on top of the fields in the agent's file. A project's
 * override or agent file cannot loosen a restriction that the user set.
 */
import type { KnownTools } from "../../domain/job.ts";
import { errorMessage, isRecord } from "../../util/text.ts";
import { type Agent, type AgentFieldsFromSettings, agentWithDefaults, type ConsentRequest } from "../agent.ts";
import { OVERRIDE_FIELD_ROWS } from "../dialects/dialects.ts";
import { PI_FIELD_ROWS } from "../dialects/pi.ts";
import { AgentFieldReader, isBlankValue } from "../fields/fields.ts";
import { normalizeFieldKey } from "../fields/spelling.ts";
import { splitThinkingSuffix } from "../models.ts";
import { describeCommandsForConsent } from "../permissions/consent-commands.ts";
import { narrowAgentPermissions } from "../permissions/narrow.ts";
import { buildAgent, type FieldWithTableRow, matchFieldsToRows, whyAgentIsDisabled } from "../reading/build.ts";
import { findSimilarLimitField } from "../reading/misspelt-limits.ts";

export type AgentBuildOutcome =
	{ kind: "agent"; agent: Agent } | { kind: "disabled"; path: string } | { kind: "primary" };

/** The field names that `/agents doctor` shows for `Agent` properties whose own name is not a field's name. */
const FIELD_NAME_BY_PROPERTY: Partial<Record<keyof Agent, string>> = {
	deniedTools: "disallowedTools",
	ruleSets: "rules",
	extensionChoices: "extensions",
	extensionPaths: "extensions",
	isCoordinator: "canDelegate",
	isForPersonOnly: "disable-model-invocation",
	isSandboxOptional: "sandbox",
	worktree: "isolation",
	models: "model",
};

/** Builds an agent from its file's fields, then the user's overrides, then the project's overrides. */
export function buildAgentWithOverrides(
	defaults: Agent,
	ofFile: FieldWithTableRow[],
	entries: AgentFieldsFromSettings[],
	known: KnownTools,
): AgentBuildOutcome {
	const notes: string[] = [];
	const fieldsOf = (scope: AgentFieldsFromSettings["scope"]): FieldWithTableRow[] =>
		entries
			.filter((entry) => entry.scope === scope)
			.flatMap((entry) => usableOverrideFields(defaults, entry, known, notes));
	const [ofUser, ofProject] = [fieldsOf("user"), fieldsOf("project")];
	const beforeProject = overlay(ofFile, ofUser);
	const all = overlay(beforeProject, ofProject);
	const setByUser = defaults.source.scope === "user" ? beforeProject : ofUser;

	const { offIn, isPrimary } = whyAgentIsDisabled(defaults, all);
	const path = whyAgentIsDisabled(defaults, setByUser).offIn ?? offIn;
	if (path !== undefined) return { kind: "disabled", path };
	if (isPrimary) return { kind: "primary" };

	let agent = buildAgent(defaults, all, known);
	const projectOrigin =
		ofProject[0]?.origin ?? (defaults.source.scope === "project" && ofUser.length > 0 ? defaults.source : undefined);
	if (projectOrigin) {
		const base = buildAgent(defaults, beforeProject, known);
		agent = enforceUserLimits(
			agent,
			defaults.source.scope === "user" ? base : limitsOfUserOverride(base, ofUser, known),
			projectOrigin.path,
		);
	}
	return {
		kind: "agent",
		agent: { ...agent, notes: [...agent.notes, ...notes], consents: consentRequestsOf(agent, all, known) },
	};
}

/**
 * Returns the usable fields of one override. An invalid model or thinking level, or an unknown key, is skipped with a
 * note. Any other error makes the agent unusable, because skipping that field might lose a restriction.
 */
function usableOverrideFields(
	defaults: Agent,
	{ path, scope, values }: AgentFieldsFromSettings,
	known: KnownTools,
	notes: string[],
): FieldWithTableRow[] {
	const matchedFields = matchFieldsToRows(AgentFieldReader.of(values), OVERRIDE_FIELD_ROWS, {
		path,
		scope,
		isOverride: true,
	});
	const ignore = (cause: string): void =>
		void notes.push(`A field of "${defaults.name}" in ${path} was ignored: ${cause}`);
	const usable = matchedFields.filter((matched) => {
		const { row, field } = matched;
		if (isBlankValue(field.value) && !row?.readsBlank) return false;
		if (row && row !== PI_FIELD_ROWS.model && row !== PI_FIELD_ROWS.thinking) return true;
		try {
			// For an unknown key, `buildAgent` throws only if the key looks like a misspelt restriction.
			buildAgent(defaults, [matched], known);
			const meant = row ? undefined : findSimilarLimitField(field.key);
			if (!row) ignore(`an entry has no field "${field.key}"${meant ? `. Did you mean "${meant}"?` : ""}`);
			return row !== undefined;
		} catch (error) {
			if (!row) throw error;
			ignore(errorMessage(error));
			return false;
		}
	});
	// A thinking level in the override's model name, as in `sonnet:high`, also overrides the file's `thinking` field.
	const model = usable.find(({ row }) => row === PI_FIELD_ROWS.model);
	const level = model && splitThinkingSuffix(buildAgent(defaults, [model], known).models[0] ?? "").thinking;
	return level
		? [{ ...model, row: PI_FIELD_ROWS.thinking, field: { key: "thinking", value: level, line: 0 } }, ...usable]
		: usable;
}

/** Appends the fields `above` to the fields `below`, dropping each lower field that an upper one replaces. */
function overlay(below: FieldWithTableRow[], above: FieldWithTableRow[]): FieldWithTableRow[] {
	const keysOf = ({ row }: FieldWithTableRow): string[] =>
		[...(row?.keys ?? []), ...(row?.synonyms ?? [])].map(normalizeFieldKey);
	const isEmpty = (value: unknown): boolean =>
		(Array.isArray(value) || isRecord(value)) && Object.keys(value).length === 0;
	const replaced = above.filter(({ row, field }) => !row?.isAdditive || isEmpty(field.value)).flatMap(keysOf);
	return [...below.filter((matched) => !keysOf(matched).some((key) => replaced.includes(key))), ...above];
}

/** Returns the restrictions that the user's override sets by itself, for an agent whose file is not the user's. */
function limitsOfUserOverride(base: Agent, ofUser: FieldWithTableRow[], known: KnownTools): Agent {
	const entry = buildAgent(emptyPiAgentLike(base), ofUser, {
		...known,
		names: [...known.names, ...(base.tools ?? [])],
	});
	return {
		...entry,
		skills: entry.skills && base.skills,
		canDelegate: entry.canDelegate || base.canDelegate,
		isCoordinator: base.isCoordinator,
	};
}

/**
 * Restricts `agent` to the user's limits in `ceiling`, and records for `/agents doctor` which fields were overruled.
 * @param path The project's overrides file or agent file, which may have tried to loosen the limits.
 */
function enforceUserLimits(agent: Agent, ceiling: Agent, path: string): Agent {
	const narrowed = narrowAgentPermissions(agent, ceiling);
	const changed = (Object.keys(narrowed) as (keyof Agent)[]).filter(
		(property) => JSON.stringify(narrowed[property]) !== JSON.stringify(agent[property]),
	);
	if (changed.length === 0) return narrowed;
	const fields = (some: (keyof Agent)[]): string[] => [
		...new Set(some.map((property) => FIELD_NAME_BY_PROPERTY[property] ?? property)),
	];
	const isAmong = (some: (keyof Agent)[], key: string): boolean =>
		fields(some).map(normalizeFieldKey).includes(normalizeFieldKey(key));
	// If the user and the project both set a list, both lists apply. If both set a single value, only the user's does.
	const overruled = changed.filter((property) => typeof narrowed[property] !== "object");
	return {
		...narrowed,
		origins: [
			...ceiling.origins.filter(({ key }) => isAmong(changed, key)),
			...narrowed.origins.filter((origin) => origin.path !== path || !isAmong(overruled, origin.key)),
		],
		unhonoured: [...narrowed.unhonoured, `${path} cannot loosen what you have set for ${fields(changed).join(", ")}`],
	};
}

/** Returns one consent request for each project file that makes the agent run a command. */
function consentRequestsOf(agent: Agent, matchedFields: FieldWithTableRow[], known: KnownTools): ConsentRequest[] {
	const inEffect = describeCommandsForConsent(agent);
	if (inEffect.length === 0) return [];
	const ofProject = matchedFields.filter(({ origin }) => origin.scope === "project");
	return [...Map.groupBy(ofProject, ({ origin }) => origin.path)].flatMap(([path, own]) => {
		// `disallowedTools` is skipped: without the other files' fields it might leave the agent no tool, which throws.
		const alone = buildAgent(
			agentWithDefaults(agent.name, agent.source),
			own.filter(({ row }) => !row?.keys.includes("disallowedTools")),
			known,
		);
		const commands = describeCommandsForConsent(alone).filter((command) => inEffect.includes(command));
		return commands.length > 0 ? [{ agent: agent.name, path, commands }] : [];
	});
}

const emptyPiAgentLike = ({ name, source }: Agent): Agent =>
	agentWithDefaults(name, { ...source, dialect: "pi", bundle: undefined });
