/** Tells whether a shell command that keeps giving the same output is in fact waiting, or changing files. */
import { createHash } from "node:crypto";
import { lstatSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { tryOrLog } from "../../util/debug.ts";
import { resolveUserPath } from "../../util/paths.ts";

const SLEEP_COMMAND = /(^|[;&|({\n]|\b(do|then|else))\s*(\S*\/)?(sleep|start-sleep)\s/i;
/** Matches the other usual ways to wait, such as `kubectl wait`, `read -t 5` and a script's `time.sleep(5)`. */
const WAITING_COMMAND = /\b(sleep|setTimeout)\(|wait\b|\bwatch\b|\bread\s.*-\w*t|\btimeout\s.*\b(tail|cat)\b/i;
/** Matches a test or build command, which is slow because it works and not because it waits. */
const TEST_OR_BUILD_COMMAND = /\b(\w*tests?|jest|rspec|build|make|lint|tsc|mvn|gradlew?)\b/;
/** Matches a simple command, without redirections or substitutions, that leaves files unchanged. */
const READ_ONLY_COMMAND =
	/^(echo|printf|true|false|:|pwd|cd|cat|head|tail|ls|wc|grep|rg|test|git (status|diff|log|show))(\s[^<>`(]*)?$/;
/** Matches the start of a path that may lead out of the working directory, up to any wildcard or variable. */
const OUTSIDE_PATH = /(?<=^|[\s"'=>])(\/|~\/|\.\.\/)[^\s"'*?$;&|)]+/g;
/** The running time from which a command counts as one that blocks until something happens. */
const BLOCKING_SECONDS = 1;
const MAX_LISTED_FILES = 50_000;
const MAX_HASHED_BYTES = 1024 * 1024;

export const mayCommandChangeFiles = (command: string): boolean =>
	!command
		.trim()
		.split(/[;&|\n]+/)
		.every((part) => READ_ONLY_COMMAND.test(part.trim()));

/** Whether a command that ran for `seconds` was waiting for something, which makes repeating it polling. */
export function isPollingCommand(command: string, seconds = 0): boolean {
	if (SLEEP_COMMAND.test(command)) return true;
	if (TEST_OR_BUILD_COMMAND.test(command.replace(/\btest -|\S*\/\S*|\S+\.\w+/g, ""))) return /\bwait\b/.test(command);
	return seconds >= BLOCKING_SECONDS || (WAITING_COMMAND.test(command) && mayCommandChangeFiles(command));
}

/**
 * Hashes the names of the files in `cwd`, the content of those that changed after the time `since`, and the change
 * times of the outside paths that `commands` name. Returns undefined if there are too many files. The host's recording
 * cannot serve here, because it leaves out ignored files and worktrees, and can be turned off.
 */
export function fingerprintFiles(cwd: string, commands: string[], since: number): string | undefined {
	const hash = createHash("sha256");
	for (const written of commands.join("\n").match(OUTSIDE_PATH) ?? []) {
		const stats = tryOrLog(`looking at ${written}`, () => statSync(resolveUserPath(written, cwd)));
		if (stats?.isFile() || stats?.isDirectory()) hash.update(`${stats.ctimeMs}`);
	}
	// `paths` grows during the loop, as each directory appends its entries.
	const paths = [cwd];
	for (const path of paths) {
		if (paths.length > MAX_LISTED_FILES) return undefined;
		tryOrLog(`reading ${path}`, () => {
			const stats = (path === cwd ? statSync : lstatSync)(path);
			hash.update(`${path}\0${stats.mode}`);
			if (stats.isDirectory() && !/[/\\](node_modules|\.git[/\\]objects)$/.test(path))
				for (const name of readdirSync(path)) paths.push(join(path, name));
			else if (stats.isFile() && stats.ctimeMs >= since)
				hash.update(stats.size > MAX_HASHED_BYTES ? `${stats.ctimeMs}` : readFileSync(path));
		});
	}
	return hash.digest("hex");
}
