/** The roster, kept on disk from one start of pi to the next. Only the list is cached: a call reads its agent's file. */
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { getAgentDir, VERSION } from "@earendil-works/pi-coding-agent";
import { stat, stillHold, versionOf } from "../agents/sources/inputs.ts";
import type { Project } from "../domain/job.ts";
import { type Caller, knownTools, projectOf } from "../plan/caller.ts";
import { attempt } from "../util/debug.ts";
import { load, once } from "../util/lazy.ts";
import { PACKAGE_ROOT } from "../util/paths.ts";

const cachePath = (): string => join(getAgentDir(), "subagent-roster.cache");

/** The code that makes the roster. A checkout changes without a new version number, so its files are looked at. */
const codeVersion = once((): string[] => {
	const readers = join(PACKAGE_ROOT, "src", "agents");
	const paths = readdirSync(readers, { recursive: true, encoding: "utf8" }).map((name) => join(readers, name));
	const files = paths.flatMap((path) => stat(path) ?? []);
	return [VERSION, ...files.map(versionOf)];
});

/** @param mayWrite A child may have other tools, and would push out the roster that the next start needs. */
export async function currentRoster(caller: Caller, mayWrite: boolean): Promise<string> {
	const [project, known] = [projectOf(caller), knownTools(caller)];
	const canSearch = caller.pi.getActiveTools().includes("subagent_control");
	const key = createHash("sha256")
		.update(JSON.stringify([codeVersion(), homedir(), project, known, canSearch]))
		.digest("hex");
	const cached = stat(cachePath()) && attempt("reading the roster's cache", () => readCache(key, project));
	if (cached) return cached;

	const { findAgentFiles } = await load(() => import("../agents/sources/listing.ts"));
	const { Catalog } = await load(() => import("../agents/catalog.ts"));
	const { describeRoster } = await load(() => import("../agents/roster.ts"));
	const { replaceFile } = await load(() => import("../util/files.ts"));
	const listing = findAgentFiles(project);
	const roster = describeRoster(new Catalog(listing, known), canSearch);
	const content = [key, JSON.stringify(listing.inputs.seen), roster].join("\n");
	if (mayWrite) attempt("writing the roster's cache", () => replaceFile(cachePath(), content));
	return roster;
}

/** The file has the key, then all that was looked at to make the roster, and then the roster. */
function readCache(key: string, project: Project): string | undefined {
	const [storedKey, seen = "", ...roster] = readFileSync(cachePath(), "utf8").split("\n");
	return storedKey === key && stillHold(JSON.parse(seen), project) ? roster.join("\n") : undefined;
}
