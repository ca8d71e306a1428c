/**
 * bubblewrap can forbid a path only by mounting over it, so a protected folder that does not exist is made, empty,
 * for as long as any sandbox needs it. To remove it sooner would lift the protection of the others.
 */
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { startOfProcess } from "../processes/table.ts";
import { attempt } from "../util/debug.ts";

export interface Claim {
	file: string;
	placeholder: string;
}

/** It has a folder for each placeholder, and in that a file for each process that needs it. */
const claimsDirectory = (): string => resolve(getAgentDir(), "subagent-placeholders");

export function claimPlaceholders(paths: string[]): Claim[] {
	return paths.flatMap((placeholder) => {
		const folder = join(claimsDirectory(), createHash("sha256").update(placeholder).digest("hex").slice(0, 32));
		if (existsSync(placeholder) && !existsSync(folder)) return [];
		const file = join(folder, `${process.pid}.${startOfProcess(process.pid)}`);
		mkdirSync(folder, { recursive: true, mode: 0o700 });
		writeFileSync(file, placeholder);
		// Where it cannot be made, the agent cannot make it either.
		attempt(`making ${placeholder}`, () => mkdirSync(placeholder, { recursive: true }));
		return { file, placeholder };
	});
}

/** Removes those of sandboxes that were killed. One that is no longer empty stays. */
export function tidyPlaceholders(): void {
	const directory = claimsDirectory();
	if (!existsSync(directory)) return;
	const names = attempt("listing placeholders", () => readdirSync(directory, { recursive: true, encoding: "utf8" }));
	for (const name of names ?? []) {
		const [, pid, started] = /[/\\](\d+)\.(\w+)$/.exec(name) ?? [];
		if (!pid || startOfProcess(Number(pid)) === started) continue;
		attempt("removing a placeholder", () => {
			const file = join(directory, name);
			const placeholder = readFileSync(file, "utf8");
			rmSync(file);
			rmdirSync(dirname(file));
			rmdirSync(placeholder);
		});
	}
}
