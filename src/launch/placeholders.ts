/**
 * Sandbox placeholders. bubblewrap can protect a path only by mounting over it, so a protected directory that does not
 * exist, such as `.pi`, is created empty. Each sandbox claims the placeholders that it uses, and a placeholder is
 * removed only with its last claim, because removing it would lift the protection in the other sandboxes.
 */
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { isProcessAlive, ownProcessIdentity } from "../processes/liveness.ts";
import { tryOrLog } from "../util/debug.ts";

/** One process's claim on a sandbox placeholder: `file` records the claim, and `placeholder` is the empty directory. */
export interface SandboxPlaceholderClaim {
	file: string;
	placeholder: string;
}

/**
 * The directory of placeholder claims. It has a subdirectory for each placeholder, which holds one file for each
 * process that needs the placeholder.
 */
const claimsDirectory = (): string => resolve(getAgentDir(), "subagent-placeholders");

/**
 * Claims a placeholder for each path, and each parent of one, that is missing or is already a placeholder, and creates
 * the missing ones. The claims are in the order of release, each before its parent's.
 */
export function claimSandboxPlaceholders(paths: string[]): SandboxPlaceholderClaim[] {
	const claims = [...new Set(paths.flatMap((path) => [dirname(path), path]))].flatMap((placeholder) => {
		const folder = join(claimsDirectory(), createHash("sha256").update(placeholder).digest("hex").slice(0, 32));
		if (existsSync(placeholder) && !existsSync(folder)) return [];
		const file = join(folder, `${process.pid}.${ownProcessIdentity().started}`);
		mkdirSync(folder, { recursive: true, mode: 0o700 });
		writeFileSync(file, placeholder);
		// A failure to create the placeholder is harmless, because the sandboxed agent could not create that path either.
		tryOrLog(`making ${placeholder}`, () => mkdirSync(placeholder, { recursive: true }));
		return { file, placeholder };
	});
	return claims.reverse();
}

/**
 * Removes the placeholder claims of dead processes, and each placeholder that then has no claim left. A placeholder
 * directory that is not empty is kept.
 */
export function removeStaleSandboxPlaceholders(): void {
	const directory = claimsDirectory();
	if (!existsSync(directory)) return;
	const names = tryOrLog("listing placeholders", () => readdirSync(directory, { recursive: true, encoding: "utf8" }));
	const unclaimed: string[] = [];
	for (const name of names ?? []) {
		const [, pid, started = ""] = /[/\\](\d+)\.(\w+)$/.exec(name) ?? [];
		if (!pid || isProcessAlive({ ...ownProcessIdentity(), pid: Number(pid), started }, Date.now())) continue;
		tryOrLog("removing a placeholder", () => {
			const file = join(directory, name);
			const placeholder = readFileSync(file, "utf8");
			rmSync(file);
			rmdirSync(dirname(file));
			unclaimed.push(placeholder);
		});
	}
	// In reverse order of their names, each placeholder comes before its parent.
	for (const placeholder of unclaimed.sort().reverse())
		tryOrLog("removing a placeholder", () => rmdirSync(placeholder));
}
