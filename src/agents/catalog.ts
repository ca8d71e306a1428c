/** The agents in a listing of the folders. It parses only the files that it needs, and each again only if it changes. */

import type { KnownTools } from "../domain/job.ts";
import { nameKey, someOf } from "../util/text.ts";
import { type Agent, type AgentFile, type Entry, familyOf } from "./agent.ts";
import { nearest } from "./fields/nearest.ts";
import { isOverridden, overridesFor } from "./overrides/overrides.ts";
import { possibleNames, readAgentFile } from "./reading/read.ts";
import type { Listing } from "./sources/listing.ts";

interface CachedFile {
	version: string;
	names: string[];
	/** What it is by itself, and with its overrides, each for the context that it was last read in. */
	readings: Partial<Record<"alone" | "tuned", { context: string; entry: Entry }>>;
}

/** By path and stem. It outlives a catalog, since each call makes a new one. */
const cache = new Map<string, CachedFile>();

export class Catalog {
	readonly listing: Listing;
	readonly #known: KnownTools;
	/** `#known`, as a key. */
	readonly #context: string;
	/** By `nameKey`, the files that may have the name. */
	readonly #candidates = new Map<string, AgentFile[]>();

	constructor(listing: Listing, known: KnownTools) {
		this.listing = listing;
		this.#known = known;
		this.#context = JSON.stringify(known);
		for (const file of listing.files) {
			for (const name of this.#cached(file).names)
				this.#candidates.set(name, [...(this.#candidates.get(name) ?? []), file]);
		}
	}

	/** An entry of `subagent-isolation.json` is for the one agent that its name leads to. */
	entryOf(file: AgentFile): Entry {
		const alone = this.#read(file);
		const { overrides } = this.listing;
		const names = alone.names.filter((name) => isOverridden(overrides, name) && this.#fileNamed(name) === file);
		const { layers, fault = file.fault } = overridesFor(overrides, names);
		if (layers.length === 0 && fault === file.fault) return alone;
		const context = JSON.stringify([this.#context, layers, fault]);
		return this.#remember(file, "tuned", context, () => readAgentFile({ ...file, fault }, this.#known, layers));
	}

	/** The highest-ranking entry with this name, usable or not. To an agent of a family, its own family comes first. */
	winner(name: string, family?: string): Entry | undefined {
		const file = this.#fileNamed(name, family);
		return file && this.entryOf(file);
	}

	/** Those of its names that lead to it. */
	namesOf(entry: Entry, family?: string): string[] {
		return entry.names.filter((name) => this.winner(name, family) === entry);
	}

	/** The name that it is offered under. Undefined if another agent has taken its place. */
	listedName(entry: Entry): string | undefined {
		return [entry.name, entry.firmName].find((name) => name !== undefined && this.winner(name) === entry);
	}

	/** The usable agents among these files. Each is parsed only when it is reached. */
	*agents(files: AgentFile[] = this.listing.files): Generator<Agent> {
		const seen = new Set<Entry>();
		for (const file of files) {
			const entry = this.entryOf(file);
			const name = entry.kind === "agent" && !seen.has(entry) && this.listedName(entry);
			seen.add(entry);
			if (name && entry.kind === "agent") yield { ...entry.agent, name };
		}
	}

	#fileNamed(name: string, family?: string): AgentFile | undefined {
		const key = nameKey(name);
		const files = (this.#candidates.get(key) ?? []).filter((file) => this.#read(file).names.map(nameKey).includes(key));
		// A primary agent is no subagent, so OpenCode's primary "plan" must not hide the bundled "plan".
		const subagents = files.filter((file) => this.#read(file).kind !== "primary");
		return (
			subagents.find(({ source }) => family !== undefined && familyOf(source) === family) ??
			subagents.find((file) => nameKey(this.#read(file).firmName ?? "") === key) ??
			subagents[0] ??
			files[0]
		);
	}

	#read(file: AgentFile): Entry {
		return this.#remember(file, "alone", this.#context, () => readAgentFile(file, this.#known));
	}

	#remember(file: AgentFile, kind: keyof CachedFile["readings"], context: string, read: () => Entry): Entry {
		const { readings } = this.#cached(file);
		const reading = readings[kind]?.context === context ? readings[kind] : { context, entry: read() };
		readings[kind] = reading;
		return reading.entry;
	}

	#cached(file: AgentFile): CachedFile {
		const { source, stem, version } = file;
		const key = JSON.stringify([source, stem, file.declaredName, file.yieldsName]);
		let cached = cache.get(key);
		if (cached?.version !== version) {
			cached = { version, names: [...new Set(possibleNames(file).map(nameKey))], readings: {} };
			cache.set(key, cached);
		}
		return cached;
	}
}

export const usableAgents = (catalog: Catalog): Agent[] => [...catalog.agents()];

/** Throws with the cause when no usable agent has the name. */
export function findAgent(catalog: Catalog, name: string, family?: string): Agent {
	const entry = findEntry(catalog, name, family);
	if (entry.kind !== "agent") throw new Error(`The agent "${entry.name}" cannot run. ${whyUnusable(entry)}`);
	// Its session is stored under this name, which must lead to it whoever resumes it.
	const own = catalog.namesOf(entry);
	return { ...entry.agent, name: own.find((one) => nameKey(one) === nameKey(name)) ?? own[0] ?? entry.name };
}

/** Throws when no file has the name. The one that has it may be off or broken. */
export function findEntry(catalog: Catalog, name: string, family?: string): Entry {
	const entry = catalog.winner(name, family);
	rejectIfHidden(catalog.listing, name, entry);
	if (entry) return entry;

	const names = usableAgents(catalog).map((agent) => agent.name);
	const key = nameKey(name).slice(0, 100);
	const meant = names.find((other) => nameKey(other).endsWith(`/${key}`)) ?? nearest(key, names);
	const { untrusted, problems } = catalog.listing;
	const distrust =
		untrusted.length > 0 ? ` pi does not trust this project, so ${someOf(untrusted, 4)} was not read.` : "";
	const trouble = problems.length > 0 ? ` ${problems[0]}` : "";
	throw new Error(
		`Unknown agent "${name.slice(0, 100)}".${meant ? ` Did you mean "${meant}"?` : ""}${distrust}${trouble}`,
	);
}

/** An unreadable folder may hold the agent that is meant, and a lower one of the same name may grant more. */
function rejectIfHidden({ files, unreadable: [highest] }: Listing, name: string, winner: Entry | undefined): void {
	if (!highest) return;
	const { path, cause, source: kind, filesAbove } = highest;
	const isAbove = files.slice(0, filesAbove).some(({ source }) => source.path === winner?.source.path);
	if (isAbove) return;
	const doubt = winner ? `may hold one that takes the place of ${winner.source.path}` : "may hold it";
	throw new Error(
		`The agent "${name.slice(0, 100)}" cannot be looked up: ${path} cannot be read (${cause}), and ${doubt}. ` +
			`Fix its permissions or its link, or leave ${kind} out of PI_SUBAGENT_SOURCES and restart pi.`,
	);
}

export function whyUnusable(entry: Exclude<Entry, { kind: "agent" }>): string {
	if (entry.kind === "broken") return `${entry.path}${entry.line > 0 ? `:${entry.line}` : ""}: ${entry.cause}`;
	if (entry.kind === "disabled") return `${entry.path} disables it.`;
	const why = entry.kind === "skipped" ? `is no agent: ${entry.cause}` : 'has "mode: primary", so it is not a subagent';
	return `${entry.source.path} ${why}.`;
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
		.filter((agent) => !agent.isForPersonOnly)
		.map((agent) => ({ agent, score: score(agent) }))
		.filter((match) => match.score > 0 || words.length === 0)
		.sort((a, b) => b.score - a.score)
		.map((match) => match.agent);
}
