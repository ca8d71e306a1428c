/** Resolves the model name in a call or an agent file to a model that pi can call, and picks the thinking level. */

import { basename } from "node:path";
import type { ThinkingLevel } from "@earendil-works/pi-agent-core";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { withCorrection } from "../domain/corrections.ts";
import { readEnvVariable, splitModelPatterns } from "../domain/environment.ts";
import { type ModelRef, qualifiedModelName } from "../domain/model.ts";
import { matchesWildcard } from "../util/text.ts";
import { AGENT_OVERRIDES_FILE, type Agent } from "./agent.ts";
import { THINKING_LEVELS } from "./fields/schemas.ts";

const MATCHES_NO_MODEL = "matches no model in `pi --list-models`. Fix the variable, and restart pi.";

/** What choosing a model needs from the host: its current model, its thinking level and pi's model registry. */
export type HostModelContext = Pick<ExtensionContext, "model" | "modelRegistry" | "thinkingLevel">;

export interface ModelChoice {
	model: ModelRef;
	fallbacks: ModelRef[];
	thinking: ThinkingLevel;
	/** Notes for the result that say how the chosen model differs from the requested one. */
	notes: string[];
}

/**
 * Chooses a run's models as `chooseAnyModel` does, among those that `PI_SUBAGENT_MODELS` lists. In place of another,
 * the run gets the first of its agent's own models that is listed. Throws if there is none.
 */
export function chooseModel(host: HostModelContext, agent: Agent, requested?: string, isByUser = false): ModelChoice {
	const wanted = chooseAnyModel(host, agent, requested, isByUser);
	if (isListed(wanted.model)) return { ...wanted, fallbacks: wanted.fallbacks.filter(isListed) };
	const own = requested && agent.models.length > 0 ? chooseAnyModel(host, agent) : wanted;
	const [model, ...fallbacks] = [own.model, ...own.fallbacks].filter(isListed);
	const refusal = `${qualifiedModelName(wanted.model)} is not in PI_SUBAGENT_MODELS (${readEnvVariable("PI_SUBAGENT_MODELS")})`;
	if (model) return { ...own, model, fallbacks, notes: [`${refusal}, so it ran on ${qualifiedModelName(model)}.`] };
	const example = host.modelRegistry.getAvailable().find(isListed);
	if (!example) throw new Error(`${refusal}. The list ${MATCHES_NO_MODEL}`);
	const advice = `Give a listed \`model\`, such as ${qualifiedModelName(example)}, or add one to the agent's \`fallbackModels\`.`;
	throw withCorrection({ model: qualifiedModelName(example) }, new Error(`${refusal}. ${advice}`));
}

/** The problem of a `PI_SUBAGENT_MODELS` with which no agent can run. Undefined if it is unset or admits a model. */
export function whyNoModelIsListed({ modelRegistry }: HostModelContext): string | undefined {
	const list = readEnvVariable("PI_SUBAGENT_MODELS");
	return list && !modelRegistry.getAvailable().some(isListed)
		? `PI_SUBAGENT_MODELS (${list}) ${MATCHES_NO_MODEL}`
		: undefined;
}

/** Whether subagents may use a model. A pattern matches the model's `provider/id`, or its ID alone. */
function isListed(model: ModelRef): boolean {
	const list = readEnvVariable("PI_SUBAGENT_MODELS");
	// A pattern with a slash names a provider. As an ID, `openai/*` would also admit a router's `openai/gpt-5`.
	const matches = (pattern: string): boolean =>
		matchesWildcard(pattern, (pattern.includes("/") ? qualifiedModelName(model) : model.id).toLowerCase());
	return list === undefined || splitModelPatterns(list.toLowerCase()).some(matches);
}

/**
 * Chooses a run's model, fallback models and thinking level. The call's choice takes precedence over the agent's, and
 * the agent's over the host's current one.
 */
export function chooseAnyModel(
	host: HostModelContext,
	agent: Agent,
	requested?: string,
	isByUser = false,
): ModelChoice {
	const isRequested = requested && !agent.insistsOnModel;
	const wanted = (isRequested ? [requested] : agent.models).map(splitThinkingSuffix);
	// A bare model ID may select another provider only if the user typed it or it was written for pi. An ID from another
	// tool's file, or one that a model guessed, must not send the work to a provider that nobody chose.
	const mayLeaveProvider = isRequested ? isByUser : isModelWrittenForPi(agent);
	const notes: string[] = [];
	const lookups = wanted.map(({ name }) => ({ name, found: lookUpModel(host, name, mayLeaveProvider) }));
	const found = lookups.flatMap((lookup) => (typeof lookup.found === "object" ? [lookup.found] : []));
	const unavailable = lookups.flatMap((lookup) => (typeof lookup.found === "string" ? [lookup.found] : []));
	if (found.length === 0 && unavailable.length > 0) {
		const error = new Error(
			`${unavailable.join(" ")} Choose a model from \`pi --list-models\`, or log in with /login.`,
		);
		throw isRequested ? withCorrection({ model: undefined }, error) : error;
	}

	const [model = host.model, ...fallbacks] = found;
	if (!model) throw new Error("The host has no model, and the agent names none. Choose one with /model.");
	const unmatched = lookups.filter((lookup) => lookup.found === undefined).map(({ name }) => `"${name}"`);
	if (agent.insistsOnModel && found.length === 0 && unmatched.length > 0) {
		throw new Error(
			`The agent "${agent.name}" runs only on ${unmatched.join(" or ")}, and no model of ${host.model?.provider} matches. Set its model in subagent-isolation.json.`,
		);
	}
	if (agent.insistsOnModel && requested) notes.push("Its file requires its own model, so `model` was ignored.");
	if (unmatched.length > 0) {
		const elsewhere = lookups.flatMap(({ name, found }) =>
			found ? [] : modelsWithId(name, host.modelRegistry.getAvailable()),
		);
		const advice =
			elsewhere.length > 0 ? ` Name the provider, as in ${elsewhere.map(qualifiedModelName).join(" or ")}.` : "";
		notes.push(
			`No model of ${host.model?.provider} matches ${unmatched.join(" or ")}, so it ran on ${qualifiedModelName(model)}.${advice}`,
		);
	}
	// A thinking-level suffix such as `:high` has the same precedence as the call or file whose model name carries it.
	const suffix = wanted[0]?.thinking;
	const ranked = requested ? [suffix, agent.thinking] : [agent.thinking, suffix];
	const reference = ({ provider, id }: ModelRef): ModelRef => ({ provider, id });
	return {
		model: reference(model),
		fallbacks: fallbacks.map(reference),
		thinking: ranked.find(Boolean) ?? host.thinkingLevel ?? "off",
		notes: [...notes, ...unavailable],
	};
}

function isModelWrittenForPi({ source, origins }: Agent): boolean {
	const path = origins.findLast(({ key }) => /^models?$/i.test(key))?.path ?? source.path;
	return path === source.path ? source.dialect === "pi" : basename(path) === AGENT_OVERRIDES_FILE;
}

const modelsWithId = (id: string, models: ModelRef[]): ModelRef[] =>
	models.filter((model) => model.id.toLowerCase() === id.toLowerCase());

/** Splits a model name such as `sonnet:high` into the name and the thinking level. */
export function splitThinkingSuffix(written: string): { name: string; thinking?: ThinkingLevel } {
	const thinking = THINKING_LEVELS.find((level) => written.endsWith(`:${level}`));
	return { name: thinking ? written.slice(0, -thinking.length - 1) : written, thinking };
}

/**
 * Looks a model name up in pi's registry. Returns the model, or a message saying why a `provider/id` is unavailable, or
 * undefined if a name without a provider matches nothing.
 */
function lookUpModel(
	{ model: current, modelRegistry }: HostModelContext,
	name: string,
	mayLeaveProvider: boolean,
): ModelRef | string | undefined {
	if (/^(inherit|default)$/i.test(name) || (current && name === qualifiedModelName(current))) return current;
	const slash = name.indexOf("/");
	const explicit = slash === -1 ? undefined : modelRegistry.find(name.slice(0, slash), name.slice(slash + 1));
	if (explicit && modelRegistry.hasConfiguredAuth(explicit)) return explicit;

	const available = modelRegistry.getAvailable();
	const own = available.filter((model) => model.provider === current?.provider);
	// A name with a slash may be a plain model ID, since routers such as OpenRouter have IDs like `openai/gpt-5`. But if
	// the name is a `provider/id` that pi knows, it is not searched for among other providers' IDs.
	const anywhere = mayLeaveProvider && !explicit ? modelsWithId(name, available) : [];
	const exact = modelsWithId(name, own)[0] ?? (anywhere.length === 1 ? anywhere[0] : undefined);
	if (exact || slash === -1)
		return exact ?? matchBareModelName(name, own.filter(isListed)) ?? matchBareModelName(name, own);
	return `The model ${name} is unavailable: ${explicit ? `there is no API key for ${explicit.provider}` : "pi does not know it"}.`;
}

/**
 * Finds the model that a name without a provider means. A family name such as "sonnet" matches the family's newest
 * model. A full ID matches the same ID with a vendor prefix or a date suffix, but not a variant such as `-mini`.
 */
export function matchBareModelName<Model extends { id: string }>(name: string, models: Model[]): Model | undefined {
	const words = (id: string): string[] =>
		id
			.toLowerCase()
			.replace(/\[\w+\]$/, "")
			.replace(/[-@](\d{8}|\d{4}-\d\d-\d\d|latest)|-v\d+(:\d+)?$/g, "")
			.split(/[^a-z0-9]+/);
	const wanted = words(name).join("-");
	const isFamily = /^[a-z]+$/.test(wanted);
	const version = (model: Model): string =>
		words(model.id)
			.filter((word) => /^\d+$/.test(word))
			.join(".");
	return models
		.filter(({ id }) => (isFamily ? words(id).includes(wanted) : `-${words(id).join("-")}`.endsWith(`-${wanted}`)))
		.sort((a, b) => version(b).localeCompare(version(a), "en", { numeric: true }) || a.id.length - b.id.length)[0];
}
