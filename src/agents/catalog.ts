/** The agents in a listing of the folders. It parses only the files that it needs, and each again only if it changes. */

import { nameKey, someOf } from "../util/text.ts";
import type { Agent, Entry, KnownTools } from "./agent.ts";
import type { AgentFile, Listing, Unreadable } from "./folders.ts";
import { nearest } from "./nearest.ts";
import { possibleNames, readAgentFile } from "./read.ts";

interface CachedFile {
	version: string;
	names: string[];
	parsed?: { context: string; entry: Entry | undefined };
}

/** By path. It outlives a catalog, since each call makes a new one. */
const cache = new Map<string, CachedFile>();

export class Catalog implements Listing {
	readonly files: AgentFile[];
	readonly untrusted: string[];
	readonly unreadable: Unreadable[];
	readonly #known: KnownTools;
	/** By `nameKey`, the files that may have the name. */
	readonly #candidates = new Map<string, AgentFile[]>();

	constructor({ files, untrusted, unreadable }: Listing, known: KnownTools) {
		this.files = files;
		this.untrusted = untrusted;
		this.unreadable = unreadable;
		this.#known = known;
		for (const file of this.files) {
			for (const name of this.#cached(file).names)
				this.#candidates.set(name, [...(this.#candidates.get(name) ?? []), file]);
		}
	}

	/** Undefined for a file that is not meant as an agent. */
	entryOf(file: AgentFile): Entry | undefined {
		const cached = this.#cached(file);
		const context = `${file.source.scope}:${file.source.dialect}:${this.#known.complete}:${this.#known.names}`;
		if (cached.parsed?.context !== context) cached.parsed = { context, entry: readAgentFile(file, this.#known) };
		return cached.parsed.entry;
	}

	/** The highest-ranking entry with this name, usable or not. */
	winner(name: string): Entry | undefined {
		const key = nameKey(name);
		const entries = (this.#candidates.get(key) ?? [])
			.flatMap((file) => this.entryOf(file) ?? [])
			.filter((entry) => nameKey(entry.name) === key);
		// A primary agent is no subagent, so OpenCode's primary "plan" must not hide the bundled "plan".
		return entries.find((entry) => entry.kind !== "primary") ?? entries[0];
	}

	/** The usable agents among these files. Each is parsed only when it is reached. */
	*agents(files: AgentFile[] = this.files): Generator<Agent> {
		const seen = new Set<Entry>();
		for (const file of files) {
			const entry = this.entryOf(file);
			if (entry?.kind !== "agent" || seen.has(entry) || this.winner(entry.name) !== entry) continue;
			seen.add(entry);
			yield entry.agent;
		}
	}

	#cached(file: AgentFile): CachedFile {
		let cached = cache.get(file.source.path);
		if (cached?.version !== file.version) {
			cached = { version: file.version, names: [...new Set(possibleNames(file).map(nameKey))] };
			cache.set(file.source.path, cached);
		}
		return cached;
	}
}

export const usableAgents = (catalog: Catalog): Agent[] => [...catalog.agents()];

/** Throws with the cause when no usable agent has the name. */
export function findAgent(catalog: Catalog, name: string): Agent {
	const entry = catalog.winner(name);
	rejectIfHidden(catalog, name, entry);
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

/** An unreadable folder may hold the agent that is meant, and a lower one of the same name may grant more. */
function rejectIfHidden({ files, unreadable: [highest] }: Catalog, name: string, winner: Entry | undefined): void {
	if (!highest) return;
	const { path, cause, dialect, filesAbove } = highest;
	if (files.slice(0, filesAbove).some(({ source }) => source.path === winner?.source.path)) return;
	const doubt = winner ? `may hold one that takes the place of ${winner.source.path}` : "may hold it";
	throw new Error(
		`The agent "${name.slice(0, 100)}" cannot be looked up: ${path} cannot be read (${cause}), and ${doubt}. ` +
			`Fix its permissions or its link, or leave ${dialect} out of PI_SUBAGENT_SOURCES and restart pi.`,
	);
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
