/** The roster, kept on disk from one start of pi to the next. Only the list is cached: a call reads its agent's file. */
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type ExtensionContext, getAgentDir, VERSION } from "@earendil-works/pi-coding-agent";
import { findAgentFiles, stat, versionOf } from "../agents/folders.ts";
import { type Host, knownTools, projectOf } from "../runs/host.ts";

import { load, once } from "../util/lazy.ts";
import { PACKAGE_ROOT, replaceFile } from "../util/paths.ts";

const cachePath = (): string => join(getAgentDir(), "subagent-roster.cache");

/** The code that makes the roster. A checkout changes without a new version number, so its files are looked at. */
const codeVersion = once((): string[] => {
	const readers = join(PACKAGE_ROOT, "src", "agents");
	const paths = readdirSync(readers, { recursive: true, encoding: "utf8" }).map((name) => join(readers, name));
	const files = [...paths, join(PACKAGE_ROOT, "src", "tools", "roster.ts")].flatMap((path) => stat(path) ?? []);
	return [VERSION, ...files.map(versionOf)];
});

export async function currentRoster(host: Host, ctx: ExtensionContext): Promise<string> {
	const listing = findAgentFiles(projectOf(host, ctx));
	const known = knownTools(host);
	const inputs = JSON.stringify([codeVersion(), listing.files, known]);
	const header = `${createHash("sha256").update(inputs).digest("hex")}\n`;
	const cached = readCache();
	if (cached.startsWith(header)) return cached.slice(header.length);

	const { Catalog } = await load(() => import("../agents/catalog.ts"));
	const { describeRoster } = await load(() => import("./roster.ts"));
	const roster = describeRoster(new Catalog(listing, known));
	// A child often has other tools, and would push out the roster that the next start needs.
	if (!host.uplink) writeCache(header + roster);
	return roster;
}

function readCache(): string {
	try {
		return readFileSync(cachePath(), "utf8");
	} catch {
		return "";
	}
}

function writeCache(content: string): void {
	try {
		replaceFile(cachePath(), content);
	} catch {
		// It is only slower without.
	}
}
