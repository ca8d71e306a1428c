/**
 * Resolves agent names to agents, given the list of discovered files. A file is parsed only when a lookup needs it, and
 * is parsed again only after it changes.
 */

import { withCorrection } from "../domain/corrections.ts";
import type { KnownTools } from "../domain/job.ts";
import { joinFirstItems, normalizeAgentName } from "../util/text.ts";
import { type Agent, type AgentCatalogEntry, type AgentFile, agentFamilyOf } from "./agent.ts";
import { findClosestSpelling } from "./fields/nearest.ts";
import { isAgentOverridden, overridesOfAgent } from "./overrides/overrides.ts";
import { possibleAgentNamesOf, readAgentFile } from "./reading/read.ts";
import type { AgentDiscoveryResult } from "./sources/listing.ts";

interface CachedFile {
	version: string;
	/** The normalized names that a quick scan found in the file, a superset of the names that the agent really has. */
	names: string[];
	/**
	 * The file's catalog entry without and with overrides. Each is stored with a cache key for the known tools and
	 * overrides that it was read with.
	 */
	entries: Partial<Record<"withoutOverrides" | "withOverrides", { cacheKey: string; entry: AgentCatalogEntry }>>;
}

/** Parsed agent files, keyed by source and stem. The cache is module-wide because each call builds a new catalog. */
const cache = new Map<string, CachedFile>();

/** Looks up agents by name among the discovered agent files, applying precedence and the user's overrides. */
export class AgentCatalog {
	readonly listing: AgentDiscoveryResult;
	readonly #known: KnownTools;
	/** The known tools as JSON, used as a cache key because they affect how a file's tool names are read. */
	readonly #knownToolsKey: string;
	/** For each normalized agent name, the files that may define an agent of that name, in order of precedence. */
	readonly #candidates = new Map<string, AgentFile[]>();

	constructor(listing: AgentDiscoveryResult, known: KnownTools) {
		this.listing = listing;
		this.#known = known;
		this.#knownToolsKey = JSON.stringify(known);
		for (const file of listing.files) {
			for (const name of this.#cached(file).names)
				this.#candidates.set(name, [...(this.#candidates.get(name) ?? []), file]);
		}
	}

	/**
	 * Reads an agent file and applies its overrides. An override in `subagent-isolation.json` applies only to the agent
	 * that its name resolves to, and not to shadowed agents of the same name.
	 */
	entryOf(file: AgentFile): AgentCatalogEntry {
		const withoutOverrides = this.#read(file);
		const { overrides } = this.listing;
		const names = withoutOverrides.names.filter(
			(name) => isAgentOverridden(overrides, name) && this.#fileNamed(name) === file,
		);
		const { layers, fault = file.fault } = overridesOfAgent(overrides, names);
		if (layers.length === 0 && fault === file.fault) return withoutOverrides;
		const cacheKey = JSON.stringify([this.#knownToolsKey, layers, fault]);
		return this.#memoize(file, "withOverrides", cacheKey, () => readAgentFile({ ...file, fault }, this.#known, layers));
	}

	/**
	 * Returns the highest-ranking catalog entry with the given name, even if that agent is broken or disabled.
	 * @param family The calling agent's family (its package, plugin or tool), whose agents are preferred.
	 */
	entryNamed(name: string, family?: string): AgentCatalogEntry | undefined {
		const file = this.#fileNamed(name, family);
		return file && this.entryOf(file);
	}

	/** Returns the names of `entry` that resolve to it, leaving out names that a higher-ranking agent has taken. */
	namesResolvingTo(entry: AgentCatalogEntry, family?: string): string[] {
		return entry.names.filter((name) => this.entryNamed(name, family) === entry);
	}

	/** Returns the name under which an agent is listed, or undefined if a higher-ranking agent shadows it. */
	listedName(entry: AgentCatalogEntry): string | undefined {
		return [entry.name, entry.priorityName].find((name) => name !== undefined && this.entryNamed(name) === entry);
	}

	/** Yields the usable agents that `files` define. Each file is parsed only when the iteration reaches it. */
	*agents(files: AgentFile[] = this.listing.files): Generator<Agent> {
		const seen = new Set<AgentCatalogEntry>();
		for (const file of files) {
			const entry = this.entryOf(file);
			const name = entry.kind === "agent" && !seen.has(entry) && this.listedName(entry);
			seen.add(entry);
			if (name && entry.kind === "agent") yield { ...entry.agent, name };
		}
	}

	#fileNamed(name: string, family?: string): AgentFile | undefined {
		const key = normalizeAgentName(name);
		const files = (this.#candidates.get(key) ?? []).filter((file) =>
			this.#read(file).names.map(normalizeAgentName).includes(key),
		);
		// OpenCode's primary agents cannot be subagents, so its primary "plan" must not shadow the bundled "plan".
		const subagents = files.filter((file) => this.#read(file).kind !== "primary");
		return (
			subagents.find(({ source }) => family !== undefined && agentFamilyOf(source) === family) ??
			subagents.find((file) => normalizeAgentName(this.#read(file).priorityName ?? "") === key) ??
			subagents[0] ??
			files[0]
		);
	}

	#read(file: AgentFile): AgentCatalogEntry {
		return this.#memoize(file, "withoutOverrides", this.#knownToolsKey, () => readAgentFile(file, this.#known));
	}

	#memoize(
		file: AgentFile,
		kind: keyof CachedFile["entries"],
		cacheKey: string,
		read: () => AgentCatalogEntry,
	): AgentCatalogEntry {
		const { entries } = this.#cached(file);
		const cachedEntry = entries[kind]?.cacheKey === cacheKey ? entries[kind] : { cacheKey, entry: read() };
		entries[kind] = cachedEntry;
		return cachedEntry.entry;
	}

	#cached(file: AgentFile): CachedFile {
		const { source, stem, version } = file;
		const key = JSON.stringify([source, stem, file.declaredName, file.ranksBelowBundled]);
		let cached = cache.get(key);
		if (cached?.version !== version) {
			cached = { version, names: [...new Set(possibleAgentNamesOf(file).map(normalizeAgentName))], entries: {} };
			cache.set(key, cached);
		}
		return cached;
	}
}

export const listUsableAgents = (catalog: AgentCatalog): Agent[] => [...catalog.agents()];

/** Returns the usable agent with the given name. Throws with the reason if the agent is unknown, broken or disabled. */
export function findAgent(catalog: AgentCatalog, name: string, family?: string): Agent {
	const entry = findCatalogEntry(catalog, name, family);
	if (entry.kind !== "agent") throw new Error(`The agent "${entry.name}" cannot run. ${whyAgentIsUnusable(entry)}`);
	// The session is stored under the returned name. That name must resolve to this agent without the caller's family,
	// because any caller may resume the session.
	const own = catalog.namesResolvingTo(entry);
	return {
		...entry.agent,
		name: own.find((one) => normalizeAgentName(one) === normalizeAgentName(name)) ?? own[0] ?? entry.name,
	};
}

/** Returns the catalog entry with the given name, even a disabled or broken one. Throws if no file has the name. */
export function findCatalogEntry(catalog: AgentCatalog, name: string, family?: string): AgentCatalogEntry {
	const entry = catalog.entryNamed(name, family);
	rejectIfBelowUnreadable(catalog.listing, name, entry);
	if (entry) return entry;

	const names = listUsableAgents(catalog).map((agent) => agent.name);
	const key = normalizeAgentName(name).slice(0, 100);
	const meant = names.find((other) => normalizeAgentName(other).endsWith(`/${key}`)) ?? findClosestSpelling(key, names);
	const { untrusted, problems } = catalog.listing;
	const untrustedNote =
		untrusted.length > 0 ? ` pi does not trust this project, so ${joinFirstItems(untrusted, 4)} was not read.` : "";
	const problemNote = problems.length > 0 ? ` ${problems[0]}` : "";
	const error = new Error(
		`Unknown agent "${name.slice(0, 100)}".${meant ? ` Did you mean "${meant}"?` : ""}${untrustedNote}${problemNote}`,
	);
	// A model makes the corrected call as it stands, so that names an agent only if the given name was a slip of it.
	const isSlip = meant && (meant.includes("/") || findClosestSpelling(key, [meant], 2));
	throw withCorrection({ agent: isSlip ? meant : `<one of ${joinFirstItems(names, 12)}>` }, error);
}

/**
 * Throws if an unreadable agents folder ranks above the agent that was found. The folder may contain the agent that is
 * really meant, and the lower-ranking agent of the same name may have more permissions.
 */
function rejectIfBelowUnreadable(
	{ files, unreadable: [highest] }: AgentDiscoveryResult,
	name: string,
	winner: AgentCatalogEntry | undefined,
): void {
	if (!highest) return;
	const { path, cause, source: kind, filesAbove } = highest;
	const isAbove = files.slice(0, filesAbove).some(({ source }) => source.path === winner?.source.path);
	if (isAbove) return;
	const consequence = winner ? `may hold one that takes the place of ${winner.source.path}` : "may hold it";
	throw new Error(
		`The agent "${name.slice(0, 100)}" cannot be looked up: ${path} cannot be read (${cause}), and ${consequence}. ` +
			`Fix its permissions or its link, or leave ${kind} out of PI_SUBAGENT_SOURCES and restart pi.`,
	);
}

export function whyAgentIsUnusable(entry: Exclude<AgentCatalogEntry, { kind: "agent" }>): string {
	if (entry.kind === "broken") return `${entry.path}${entry.line > 0 ? `:${entry.line}` : ""}: ${entry.cause}`;
	if (entry.kind === "disabled") return `${entry.path} disables it.`;
	const why = entry.kind === "skipped" ? `is no agent: ${entry.cause}` : 'has "mode: primary", so it is not a subagent';
	return `${entry.source.path} ${why}.`;
}

/** Searches agents by keywords, best match first. A word in an agent's name scores more than one in its description. */
export function searchAgents(catalog: AgentCatalog, query: string): Agent[] {
	const words = query.toLowerCase().match(/[\p{L}\p{N}+#.]+/gu) ?? [];
	const score = ({ name, description }: Agent): number =>
		words.reduce(
			(sum, word) =>
				sum + 3 * Number(name.toLowerCase().includes(word)) + Number(description.toLowerCase().includes(word)),
			normalizeAgentName(name) === normalizeAgentName(query) ? 100 : 0,
		);
	return listUsableAgents(catalog)
		.filter((agent) => !agent.isForPersonOnly)
		.map((agent) => ({ agent, score: score(agent) }))
		.filter((match) => match.score > 0 || words.length === 0)
		.sort((a, b) => b.score - a.score)
		.map((match) => match.agent);
}
