/** Puts an agent's entries in `subagent-isolation.json` over its file. The project's cannot loosen what the user set. */
import type { KnownTools } from "../../domain/job.ts";
import { errorMessage, isRecord } from "../../util/text.ts";
import { type Agent, type Consent, type Layer, plainAgent } from "../agent.ts";
import { OVERRIDE_ROWS } from "../dialects/dialects.ts";
import { OWN } from "../dialects/pi.ts";
import { Fields, isBlank } from "../fields/fields.ts";
import { fieldKey } from "../fields/spelling.ts";
import { splitThinking } from "../models.ts";
import { commandsOf } from "../permissions/consent-commands.ts";
import { narrow } from "../permissions/narrow.ts";
import { buildAgent, type Setting, settingsIn, whyOff } from "../reading/build.ts";

export type Tuned = { kind: "agent"; agent: Agent } | { kind: "disabled"; path: string } | { kind: "primary" };

/** The doctor's words for the parts of an agent that have no field of the same name. */
const PARTS: Partial<Record<keyof Agent, string>> = {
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

export function tune(plain: Agent, ofFile: Setting[], entries: Layer[], known: KnownTools): Tuned {
	const notes: string[] = [];
	const settingsOf = (scope: Layer["scope"]): Setting[] =>
		entries.filter((entry) => entry.scope === scope).flatMap((entry) => usableSettings(plain, entry, known, notes));
	const [ofUser, ofProject] = [settingsOf("user"), settingsOf("project")];
	const beforeProject = overlay(ofFile, ofUser);
	const all = overlay(beforeProject, ofProject);
	const usersWord = plain.source.scope === "user" ? beforeProject : ofUser;

	const { offIn, isPrimary } = whyOff(plain, all);
	const path = whyOff(plain, usersWord).offIn ?? offIn;
	if (path !== undefined) return { kind: "disabled", path };
	if (isPrimary) return { kind: "primary" };

	let agent = buildAgent(plain, all, known);
	const loosener =
		ofProject[0]?.sheet ?? (plain.source.scope === "project" && ofUser.length > 0 ? plain.source : undefined);
	if (loosener) {
		const base = buildAgent(plain, beforeProject, known);
		agent = heldWithin(agent, plain.source.scope === "user" ? base : ceilingOf(base, ofUser, known), loosener.path);
	}
	return {
		kind: "agent",
		agent: { ...agent, notes: [...agent.notes, ...notes], consents: consentsFor(agent, all, known) },
	};
}

/** A bad model or an unknown key costs only itself. Any other fault breaks the agent, as a restriction may be lost. */
function usableSettings(plain: Agent, { path, scope, values }: Layer, known: KnownTools, notes: string[]): Setting[] {
	const settings = settingsIn(Fields.of(values), OVERRIDE_ROWS, { path, scope, isOverride: true });
	const ignore = (cause: string): void =>
		void notes.push(`A field of "${plain.name}" in ${path} was ignored: ${cause}`);
	const usable = settings.filter((setting) => {
		const { row, field } = setting;
		if (isBlank(field.value) && !row?.readsBlank) return false;
		if (row && row !== OWN.model && row !== OWN.thinking) return true;
		try {
			// This throws for an unknown key only if it looks like a misspelt restriction.
			buildAgent(plain, [setting], known);
			if (!row) ignore(`an entry has no field "${field.key}"`);
			return row !== undefined;
		} catch (error) {
			if (!row) throw error;
			ignore(errorMessage(error));
			return false;
		}
	});
	// A level after the entry's model, as in `sonnet:high`, has the entry's precedence.
	const model = usable.find(({ row }) => row === OWN.model);
	const level = model && splitThinking(buildAgent(plain, [model], known).models[0] ?? "").thinking;
	return level
		? [{ ...model, row: OWN.thinking, field: { key: "thinking", value: level, line: 0 } }, ...usable]
		: usable;
}

function overlay(below: Setting[], above: Setting[]): Setting[] {
	const keysOf = ({ row }: Setting): string[] => [...(row?.keys ?? []), ...(row?.synonyms ?? [])].map(fieldKey);
	const isEmpty = (value: unknown): boolean =>
		(Array.isArray(value) || isRecord(value)) && Object.keys(value).length === 0;
	const replaced = above.filter(({ row, field }) => !row?.addsUp || isEmpty(field.value)).flatMap(keysOf);
	return [...below.filter((setting) => !keysOf(setting).some((key) => replaced.includes(key))), ...above];
}

/** What the user's entry restricts, for an agent whose file is not the user's. */
function ceilingOf(base: Agent, ofUser: Setting[], known: KnownTools): Agent {
	const entry = buildAgent(bare(base), ofUser, { ...known, names: [...known.names, ...(base.tools ?? [])] });
	return {
		...entry,
		skills: entry.skills && base.skills,
		canDelegate: entry.canDelegate || base.canDelegate,
		isCoordinator: base.isCoordinator,
	};
}

/** @param path That of the project's entry or file. */
function heldWithin(agent: Agent, ceiling: Agent, path: string): Agent {
	const held = narrow(agent, ceiling);
	const parts = (Object.keys(held) as (keyof Agent)[]).filter(
		(part) => JSON.stringify(held[part]) !== JSON.stringify(agent[part]),
	);
	if (parts.length === 0) return held;
	const fields = (some: (keyof Agent)[]): string[] => [...new Set(some.map((part) => PARTS[part] ?? part))];
	const isAmong = (some: (keyof Agent)[], key: string): boolean => fields(some).map(fieldKey).includes(fieldKey(key));
	// Two lists hold together. Of two single values, only the user's is left.
	const overruled = parts.filter((part) => typeof held[part] !== "object");
	return {
		...held,
		origins: [
			...ceiling.origins.filter(({ key }) => isAmong(parts, key)),
			...held.origins.filter((origin) => origin.path !== path || !isAmong(overruled, origin.key)),
		],
		unhonoured: [...held.unhonoured, `${path} cannot loosen what you have set for ${fields(parts).join(", ")}`],
	};
}

/** One for each of the project's files that gives the agent a command. */
function consentsFor(agent: Agent, settings: Setting[], known: KnownTools): Consent[] {
	const inEffect = commandsOf(agent);
	if (inEffect.length === 0) return [];
	const ofProject = settings.filter(({ sheet }) => sheet.scope === "project");
	return [...Map.groupBy(ofProject, ({ sheet }) => sheet.path)].flatMap(([path, own]) => {
		// Bans are left out, as without the rest of the fields they might leave it no tool.
		const alone = buildAgent(
			plainAgent(agent.name, agent.source),
			own.filter(({ row }) => !row?.keys.includes("disallowedTools")),
			known,
		);
		const commands = commandsOf(alone).filter((command) => inEffect.includes(command));
		return commands.length > 0 ? [{ agent: agent.name, path, commands }] : [];
	});
}

const bare = ({ name, source }: Agent): Agent => plainAgent(name, { ...source, dialect: "pi", bundle: undefined });
