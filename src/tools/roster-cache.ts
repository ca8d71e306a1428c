/**
 * Caches the roster (the list of agents in the `subagent` tool's description) on disk, so that pi can start without
 * parsing agent files. Only the roster's text is cached: a call always reads its agent's file.
 */
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { getAgentDir, VERSION } from "@earendil-works/pi-coding-agent";
import { areDiscoveryInputsUnchanged, fileVersionOf, tryStat } from "../agents/sources/inputs.ts";
import type { HostProject } from "../domain/job.ts";
import { type CallerContext, hostProjectOf, knownToolsOf } from "../plan/caller.ts";
import { tryOrLog } from "../util/debug.ts";
import { importSerially, once } from "../util/lazy.ts";
import { PACKAGE_ROOT } from "../util/paths.ts";

const cachePath = (): string => join(getAgentDir(), "subagent-roster.cache");

/** The folders of `src/` whose code builds the roster: `agents`, and those that it imports from. */
export const ROSTER_SOURCE_FOLDERS: readonly string[] = ["agents", "domain", "util"];

/**
 * Identifies the version of the code that builds the roster, for the cache key. A git checkout of this extension
 * changes without a new version number, so the metadata of the source files is used, with pi's version.
 */
const codeVersion = once((): string[] => {
	const paths = ROSTER_SOURCE_FOLDERS.map((name) => join(PACKAGE_ROOT, "src", name)).flatMap((folder) =>
		readdirSync(folder, { recursive: true, withFileTypes: true }).map(({ parentPath, name }) => join(parentPath, name)),
	);
	const files = paths.flatMap((path) => tryStat(path) ?? []);
	return [VERSION, ...files.map(fileVersionOf)];
});

/**
 * Returns the list of agents for the `subagent` tool's description, from the disk cache if that is still valid.
 * @param mayWrite Whether the cache may be updated. A child must not update it: a child can have other tools than its
 * host, and its roster would replace the one that pi's next start needs.
 */
export async function loadAgentRoster(caller: CallerContext, mayWrite: boolean): Promise<string> {
	const [project, known] = [hostProjectOf(caller), knownToolsOf(caller)];
	const canSearch = caller.pi.getActiveTools().includes("subagent_control");
	const key = createHash("sha256")
		.update(JSON.stringify([codeVersion(), homedir(), project, known, canSearch]))
		.digest("hex");
	const cached = tryStat(cachePath()) && tryOrLog("reading the roster's cache", () => readCache(key, project));
	if (cached) return cached;

	const { findAgentFiles } = await importSerially(() => import("../agents/sources/listing.ts"));
	const { AgentCatalog } = await importSerially(() => import("../agents/catalog.ts"));
	const { formatAgentRoster } = await importSerially(() => import("../agents/roster.ts"));
	const { writeFileAtomically } = await importSerially(() => import("../util/files.ts"));
	const listing = findAgentFiles(project);
	const roster = formatAgentRoster(new AgentCatalog(listing, known), canSearch);
	const content = [key, JSON.stringify(listing.inputs.seen), roster].join("\n");
	if (mayWrite) tryOrLog("writing the roster's cache", () => writeFileAtomically(cachePath(), content));
	return roster;
}

/**
 * Returns the cached roster, or undefined if the cache is stale. The cache file's first line is the cache key, its
 * second line is JSON that describes everything agent discovery looked at, and the rest is the roster.
 */
function readCache(key: string, project: HostProject): string | undefined {
	const [storedKey, seen = "", ...roster] = readFileSync(cachePath(), "utf8").split("\n");
	return storedKey === key && areDiscoveryInputsUnchanged(JSON.parse(seen), project) ? roster.join("\n") : undefined;
}
