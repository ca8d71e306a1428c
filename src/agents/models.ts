/** From the model that a call or a file names to one that pi can call. */

import type { ThinkingLevel } from "@earendil-works/pi-agent-core";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type ModelRef, modelName } from "../domain/model.ts";
import type { Agent } from "./agent.ts";
import { THINKING_LEVELS } from "./schemas.ts";

export type ModelHost = Pick<ExtensionContext, "model" | "modelRegistry" | "thinkingLevel">;

export interface ModelChoice {
	model: ModelRef;
	fallbacks: ModelRef[];
	thinking: ThinkingLevel;
	/** How the choice differs from what was asked for. */
	notes: string[];
}

/** The order is: the call, the agent, the host. */
export function chooseModel(host: ModelHost, agent: Agent, requested?: string): ModelChoice {
	const wanted = (requested && !agent.insistsOnModel ? [requested] : agent.models).map(splitThinking);
	const notes: string[] = [];
	const lookups = wanted.map(({ name }) => ({ name, found: lookUp(host, name) }));
	const found = lookups.flatMap((lookup) => (typeof lookup.found === "object" ? [lookup.found] : []));
	const unavailable = lookups.flatMap((lookup) => (typeof lookup.found === "string" ? [lookup.found] : []));
	if (found.length === 0 && unavailable.length > 0) {
		throw new Error(`${unavailable.join(" ")} Choose a model from \`pi --list-models\`, or log in with /login.`);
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
		notes.push(
			`No model of ${host.model?.provider} matches ${unmatched.join(" or ")}, so it ran on ${modelName(model)}.`,
		);
	}
	// A suffix such as `:high` has the precedence of the call or the file that named the model.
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

export function splitThinking(written: string): { name: string; thinking?: ThinkingLevel } {
	const thinking = THINKING_LEVELS.find((level) => written.endsWith(`:${level}`));
	return { name: thinking ? written.slice(0, -thinking.length - 1) : written, thinking };
}

/** Returns the model, or why a `provider/id` is unavailable, or undefined for a bare name that matches nothing. */
function lookUp({ model: current, modelRegistry }: ModelHost, name: string): ModelRef | string | undefined {
	if (/^(inherit|default)$/i.test(name) || (current && name === modelName(current))) return current;
	const slash = name.indexOf("/");
	const explicit = slash === -1 ? undefined : modelRegistry.find(name.slice(0, slash), name.slice(slash + 1));
	if (explicit && modelRegistry.hasConfiguredAuth(explicit)) return explicit;

	const own = modelRegistry.getAvailable().filter((model) => model.provider === current?.provider);
	// A name with a slash may still be a bare ID, since routers such as OpenRouter have IDs like `openai/gpt-5`.
	const exact = own.find((model) => model.id.toLowerCase() === name.toLowerCase());
	if (exact || slash === -1) return exact ?? matchBareName(name, own);
	return `The model ${name} is unavailable: ${explicit ? `there is no API key for ${explicit.provider}` : "pi does not know it"}.`;
}

/** A family such as "sonnet" is its newest model. An ID matches itself with a vendor's prefix or a date, and no variant. */
export function matchBareName<Model extends { id: string }>(name: string, models: Model[]): Model | undefined {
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
