/** Remembers in which projects a host has lately delegated. This file imports no package but pi, so pi's start may use it. */
import { createHash } from "node:crypto";
import { mkdirSync, statSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { tryOrLog } from "../util/debug.ts";

const REMEMBERED_MS = 30 * 24 * 60 * 60 * 1000;

const markerOf = (cwd: string): string =>
	resolve(getAgentDir(), "subagent-projects", createHash("sha256").update(cwd).digest("hex").slice(0, 16));

export function rememberDelegationIn(cwd: string): void {
	tryOrLog("remembering a project", () => {
		mkdirSync(dirname(markerOf(cwd)), { recursive: true, mode: 0o700 });
		writeFileSync(markerOf(cwd), `${cwd}\n`);
	});
}

export function hasLatelyDelegatedIn(cwd: string): boolean {
	const marker = tryOrLog("looking for a project", () => statSync(markerOf(cwd), { throwIfNoEntry: false }));
	return marker !== undefined && Date.now() - marker.mtimeMs < REMEMBERED_MS;
}
