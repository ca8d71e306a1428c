/**
 * Makes a child exit when its host is gone, for whatever reason. No other process is then left to do the clean-up, so
 * at exit the child saves its unstored messages, ends its subprocesses and removes its temporary files.
 */

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Worker } from "node:worker_threads";
import { piCommand } from "../../launch/host-command.ts";
import { recordStartedProcessGroups } from "../../processes/groups.ts";
import { inheritedProcessMarks, removeScratchDirectory } from "../../processes/marks.ts";
import { sweepRunProcesses } from "../../processes/sweep.ts";
import type { UnconfirmedMessages } from "../../store/unconfirmed.ts";
import { logDebugError, tryOrLog } from "../../util/debug.ts";
import { writeFileAtomically } from "../../util/files.ts";
import { requireLazily } from "../../util/lazy.ts";
import { PACKAGE_ROOT } from "../../util/paths.ts";
import { sleepSync } from "../../util/waiting.ts";
import { openStepsDirectory } from "../../workspace/archive/locations.ts";
import type { HostLink } from "./host-link.ts";

const LAST_STEPS_TIMEOUT_MS = 60_000;

/**
 * The source of a worker thread that notices the host's death when the main thread is too busy to see the IPC channel
 * close. The worker first terminates the running JavaScript, so that the exit clean-up can run. A blocking system call
 * cannot be interrupted that way, so it then sends the process group SIGTERM, which ends a synchronous subprocess, and
 * finally SIGKILL.
 */
const WATCHDOG_SOURCE = `
	const { workerData: { host, isExiting } } = require("node:worker_threads");
	const signalGroup = (signal) => {
		try { process.kill(-process.pid, signal); } catch { process.kill(process.pid, signal); }
	};
	const interruptMainThread = () => {
		const session = new (require("node:inspector").Session)();
		session.connectToMainThread();
		session.post("Runtime.terminateExecution", () => session.disconnect());
	};
	const wait = () => {};
	const steps = [wait, interruptMainThread, wait, () => signalGroup("SIGTERM"), wait, wait, () => signalGroup("SIGKILL")];
	setInterval(() => {
		if (process.ppid === host || Atomics.load(isExiting, 0)) return;
		try { steps.shift()(); } catch {}
	}, 1000);`;

/** Installs the child's exit clean-up, and makes the child exit when the IPC channel closes or the host dies. */
export function exitWhenHostIsGone(link: HostLink): void {
	const marks = inheritedProcessMarks();
	if (marks.length > 0) recordStartedProcessGroups(marks);
	const host = process.ppid;
	const isExiting = new Int32Array(new SharedArrayBuffer(4));
	// The clean-up runs on `exit` and not on `disconnect`, because pi may notice its broken stdout first, and then exits
	// at once.
	process.once("exit", () => {
		Atomics.store(isExiting, 0, 1);
		tryOrLog("saving what the host has not read", () => saveUnread(link));
		if (marks.length === 0) return;
		if (!(link.job?.keepProcesses && link.hasSettled)) {
			for (const pause of sweepRunProcesses({ marks, root: () => process.pid })) sleepSync(pause);
		}
		const { job } = link;
		const isHostGone = process.ppid !== host || !process.connected;
		if (job && isHostGone) tryOrLog("ending open steps", () => endLastSteps(job.sessionId));
		removeScratchDirectory(marks);
	});
	process.once("disconnect", () => process.exit(1));
	if (!process.connected) process.exit(1);

	// Windows ends a child process together with its parent, so the watchdog thread is not needed there.
	if (process.platform === "win32") return;
	const options = { eval: true, execArgv: [], env: {}, workerData: { host, isExiting } };
	tryOrLog("starting the watchdog", () =>
		new Worker(WATCHDOG_SOURCE, options).on("error", (error) => logDebugError("in the watchdog", error)).unref(),
	);
}

/** Writes the entries and reports that the host has not confirmed to a file, which is replayed when the run is read. */
function saveUnread(link: HostLink): void {
	if (!link.assignment) return;
	link.flush();
	const { lines, reports } = link.unconfirmed;
	const text = link.hasSettled ? "" : link.partialOutput();
	const unread: UnconfirmedMessages = {
		at: Date.now(),
		lines,
		reports: text ? [...reports, { type: "partial", text }] : reports,
	};
	if (lines.length + unread.reports.length > 0) writeFileAtomically(link.assignment.unreadFile, JSON.stringify(unread));
}

/**
 * Ends the session's open recording steps, if it has any, by running `last-steps.ts` in a synchronous pi subprocess.
 */
function endLastSteps(sessionId: string): void {
	const directory = openStepsDirectory();
	const isOfSession = (name: string): boolean =>
		tryOrLog("reading an open step", () => readFileSync(join(directory, name), "utf8"))?.includes(sessionId) === true;
	if (!existsSync(directory) || !readdirSync(directory).some(isOfSession)) return;
	const [command, ...args] = piCommand();
	const extension = join(PACKAGE_ROOT, "src", "bridge", "recording", "last-steps.ts");
	const env = { PI_SUBAGENT_LAST_STEPS: `${sessionId} ${Date.now()}` };
	// With `--help`, pi loads `last-steps.ts`, and calls no model even if that extension fails to load.
	const flags = ["--offline", "--no-approve", "--no-extensions", "-e", extension, "--help"];
	const { execaSync } = requireLazily<typeof import("execa")>("execa");
	execaSync(command, [...args, ...flags], { cwd: directory, env, stdio: "ignore", timeout: LAST_STEPS_TIMEOUT_MS });
}
