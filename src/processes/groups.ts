/**
 * Notes the process groups that a child starts, so that their processes can be found when their parent has exited and
 * their mark cannot be seen. pi gives each command a group of its own. macOS hides the environment of Apple's programs,
 * such as `sleep` and `sh`, and on any system a command can clear its environment.
 *
 * A note is an empty file in the run's temporary directory, where a host can read it even if the child was killed.
 */
import type { ChildProcess } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import { existsSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { tryOrLog } from "../util/debug.ts";
import { errorCode } from "../util/text.ts";
import { scratchDirectory } from "./marks.ts";
import type { ProcessInfo } from "./table.ts";

const NOTE_PREFIX = "group-";
/** How often a note's modification time is renewed while its group has a member. */
const RENEW_EVERY_MS = 1000;

/** Whether a process group has a member: one that we may signal, only those of another user, or none. */
function stateOfGroup(group: number): "ours" | "forbidden" | "empty" {
	try {
		process.kill(-group, 0);
		return "ours";
	} catch (error) {
		return errorCode(error) === "EPERM" ? "forbidden" : "empty";
	}
}

/** Makes the current process note each group that it starts, for its own run and for every run above it. */
export function recordStartedProcessGroups(marks: string[]): void {
	// Windows has no process groups. A job object holds a run's processes there.
	if (process.platform === "win32") return;
	const directories = marks.map((_mark, index) => scratchDirectory(marks.slice(0, index + 1)));
	const follow = (subprocess: ChildProcess, group: number): void => {
		const renewNotes = (): void => {
			const isEmpty = stateOfGroup(group) === "empty";
			if (isEmpty) clearInterval(timer);
			for (const note of directories.map((directory) => join(directory, NOTE_PREFIX + group)))
				tryOrLog("noting a process group", () => (isEmpty ? rmSync(note, { force: true }) : writeFileSync(note, "")));
		};
		const timer = setInterval(renewNotes, RENEW_EVERY_MS).unref();
		tryOrLog("noting a process group", () => mkdirSync(scratchDirectory(marks), { recursive: true, mode: 0o700 }));
		subprocess.once("exit", renewNotes);
		renewNotes();
	};
	// Node announces each subprocess on this channel, whichever code starts it.
	subscribe("child_process", (message) => {
		const subprocess = (message as { process: ChildProcess }).process;
		subprocess.once("spawn", () => {
			if (subprocess.pid && stateOfGroup(subprocess.pid) !== "empty") follow(subprocess, subprocess.pid);
		});
	});
}

/** The noted groups of a run, each with the time at which it was last known to have a member. */
function readNotedGroups(marks: string[]): Map<number, number> {
	const directory = scratchDirectory(marks);
	const names = existsSync(directory) ? (tryOrLog("listing process groups", () => readdirSync(directory)) ?? []) : [];
	return new Map(
		names
			.filter((name) => name.startsWith(NOTE_PREFIX))
			.map((name) => [
				Number(name.slice(NOTE_PREFIX.length)),
				statSync(join(directory, name), { throwIfNoEntry: false })?.mtimeMs ?? 0,
			]),
	);
}

/**
 * The processes in a run's noted groups. The ID of a group that has emptied can go to a stranger, so a group counts
 * only if one of its members is old enough to have been in it when the note was last renewed.
 */
export function processesInRecordedGroups(table: ProcessInfo[], marks: string[]): ProcessInfo[] {
	const noted = readNotedGroups(marks);
	const witnesses = table.filter(({ group, startedAt }) => startedAt <= (noted.get(group) ?? 0) + 2 * RENEW_EVERY_MS);
	const groups = new Set(witnesses.map(({ group }) => group).filter((group) => noted.has(group)));
	return table.filter(({ group }) => groups.has(group));
}

/** Whether a run has left a process group that only another user can end, as after `sudo server &`. */
export const hasUnkillableProcessGroup = (marks: string[]): boolean =>
	[...readNotedGroups(marks).keys()].some((group) => stateOfGroup(group) === "forbidden");
