/**
 * Remembers the directories in which a sandboxed or remote agent may have written. The programs that this extension
 * starts run unconfined, so they must not run code from such a directory: a git filter's script, or a program on PATH.
 * Each record is an empty file, named by a hash of the directory's real path.
 */
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { delimiter, isAbsolute, join, resolve } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { directoryAndAncestors, realPath } from "../util/paths.ts";

const recordsDirectory = (): string => resolve(getAgentDir(), "subagent-confined");
const recordOf = (directory: string): string =>
	join(recordsDirectory(), createHash("sha256").update(directory).digest("hex").slice(0, 32));

export function markDirectoryAsUntrusted(directory: string): void {
	mkdirSync(recordsDirectory(), { recursive: true, mode: 0o700 });
	writeFileSync(recordOf(realPath(directory)), "");
}

export const clearUntrustedDirectoryMark = (directory: string): void =>
	rmSync(recordOf(realPath(directory)), { force: true });

/**
 * Whether `path` lies in a recorded directory. The record of a checkout lapses with the user's next `git commit`, by which
 * the user's own git has run on the files. No agent can write `COMMIT_EDITMSG`, and a linked worktree has no `.git` folder.
 */
export function isInDirectoryMarkedUntrusted(path: string): boolean {
	const modifiedAt = (file: string): number => (existsSync(file) ? statSync(file).mtimeMs : 0);
	return (
		existsSync(recordsDirectory()) &&
		directoryAndAncestors(realPath(path)).some((directory) => {
			const recordedAt = modifiedAt(recordOf(directory));
			return recordedAt > 0 && recordedAt >= modifiedAt(join(directory, ".git", "COMMIT_EDITMSG"));
		})
	);
}

/**
 * The PATH for the programs that this extension starts. An entry in which a confined agent could have put a `git` or a
 * `bwrap`, such as a project's `.venv/bin`, is moved to the end.
 */
export function pathVariableWithUntrustedLast(path: string = process.env.PATH ?? ""): string {
	const entries = path.split(delimiter);
	const doubtful = entries.filter((entry) => !isAbsolute(entry) || isInDirectoryMarkedUntrusted(entry));
	return [...entries.filter((entry) => !doubtful.includes(entry)), ...doubtful].join(delimiter);
}
