/** The agents that exist right now. Every look lists the folders again, and reads only the files that changed. */
import type { Project } from "../protocol.ts";
import { readSources } from "../settings.ts";
import { nameKey, someOf } from "../shared/text.ts";
import type { Agent, Entry, KnownTools } from "./agent.ts";
import { findAgentFiles } from "./folders.ts";
import { nearest } from "./nearest.ts";
import { readAgentFile } from "./read.ts";

export interface Catalog {
	/** Every file, in the order of precedence. */
	entries: Entry[];
	/** The entry that has each name, by `nameKey`. */
	winners: Map<string, Entry>;
	/** Project folders that were left unread. */
	untrusted: string[];
}

const cache = new Map<string, { version: string; entry: Entry | undefined }>();

export function loadCatalog(project: Project, known: KnownTools): Catalog {
	const { files, untrusted } = findAgentFiles(project, readSources());
	const tools = JSON.stringify(known);
	const entries = files.flatMap((file) => {
		const version = `${file.version}:${file.source.scope}:${tools}`;
		let cached = cache.get(file.source.path);
		if (cached?.version !== version) {
			cached = { version, entry: readAgentFile(file, known) };
			cache.set(file.source.path, cached);
		}
		return cached.entry ?? [];
	});
	const winners = new Map<string, Entry>();
	// A primary agent is no subagent, so OpenCode's "plan" does not hide the one that is.
	for (const entry of [
		...entries.filter((e) => e.kind !== "primary"),
		...entries.filter((e) => e.kind === "primary"),
	]) {
		const key = nameKey(entry.name);
		if (!winners.has(key)) winners.set(key, entry);
	}
	return { entries, winners, untrusted };
}

export function usableAgents(catalog: Catalog): Agent[] {
	return [...catalog.winners.values()].flatMap((entry) => (entry.kind === "agent" ? [entry.agent] : []));
}

/** Throws with the cause when no usable agent has the name. */
export function findAgent(catalog: Catalog, name: string): Agent {
	const entry = catalog.winners.get(nameKey(name));
	if (entry?.kind === "agent") return entry.agent;
	if (entry) throw new Error(`The agent "${entry.name}" cannot run. ${whyUnusable(entry)}`);

	const names = usableAgents(catalog).map((agent) => agent.name);
	const key = nameKey(name).slice(0, 100);
	const meant = names.find((other) => nameKey(other).endsWith(`/${key}`)) ?? nearest(key, names);
	const distrust =
		catalog.untrusted.length > 0
			? ` pi does not trust this project, so ${someOf(catalog.untrusted, 4)} was not read.`
			: "";
	throw new Error(`Unknown agent "${name.slice(0, 100)}".${meant ? ` Did you mean "${meant}"?` : ""}${distrust}`);
}

export function whyUnusable(entry: Exclude<Entry, { kind: "agent" }>): string {
	const { path } = entry.source;
	if (entry.kind === "broken") return `${path}:${entry.line}: ${entry.cause}`;
	return entry.kind === "disabled" ? `${path} disables it.` : `${path} has "mode: primary", so it is not a subagent.`;
}

/** The agents that match the most words of the query, names counting for more than descriptions. */
export function searchAgents(catalog: Catalog, query: string): Agent[] {
	const words = query.toLowerCase().match(/[\p{L}\p{N}+#.]+/gu) ?? [];
	const score = ({ name, description }: Agent): number =>
		words.reduce(
			(sum, word) =>
				sum + 3 * Number(name.toLowerCase().includes(word)) + Number(description.toLowerCase().includes(word)),
			nameKey(name) === nameKey(query) ? 100 : 0,
		);
	return usableAgents(catalog)
		.map((agent) => ({ agent, score: score(agent) }))
		.filter((match) => match.score > 0 || words.length === 0)
		.sort((a, b) => b.score - a.score)
		.map((match) => match.agent);
}
