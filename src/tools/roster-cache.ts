/** The roster, kept on disk from one start of pi to the next. Only the list is cached: a call reads its agent's file. */
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { getAgentDir, VERSION } from "@earendil-works/pi-coding-agent";
import { findAgentFiles, stat, versionOf } from "../agents/folders.ts";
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

/** @param mayWrite A child often has other tools, and would push out the roster that the next start needs. */
export async function currentRoster(caller: Caller, mayWrite: boolean): Promise<string> {
	const listing = findAgentFiles(projectOf(caller));
	const known = knownTools(caller.pi);
	const inputs = JSON.stringify([codeVersion(), listing.files, known]);
	const header = `${createHash("sha256").update(inputs).digest("hex")}\n`;
	const cached = stat(cachePath()) && attempt("reading the roster's cache", () => readFileSync(cachePath(), "utf8"));
	if (cached?.startsWith(header)) return cached.slice(header.length);

	const { Catalog } = await load(() => import("../agents/catalog.ts"));
	const { describeRoster } = await load(() => import("../agents/roster.ts"));
	const { replaceFile } = await load(() => import("../util/files.ts"));
	const roster = describeRoster(new Catalog(listing, known));
	if (mayWrite) attempt("writing the roster's cache", () => replaceFile(cachePath(), header + roster));
	return roster;
}
