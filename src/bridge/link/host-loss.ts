/** What a child does when its host is gone, however it went. Nobody else is then left to save its work or clean up. */
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Worker } from "node:worker_threads";
import { piCommand } from "../../launch/host-command.ts";
import { inheritedMarks, removeScratch } from "../../processes/marks.ts";
import { sweep } from "../../processes/sweep.ts";
import type { Unread } from "../../store/unread.ts";
import { attempt, debug } from "../../util/debug.ts";
import { replaceFile } from "../../util/files.ts";
import { requireLibrary } from "../../util/lazy.ts";
import { PACKAGE_ROOT } from "../../util/paths.ts";
import { blockFor } from "../../util/waiting.ts";
import { openStepsDirectory } from "../../workspace/archive/locations.ts";
import type { HostLink } from "./host-link.ts";

const LAST_STEPS_TIMEOUT_MS = 60_000;

/**
 * Runs on a thread of its own, for a main thread that is too busy to hear the channel close. It breaks off the code
 * that is running, so that the clean-up below gets its turn. A call into the system cannot be broken off, so then it
 * ends the command that is being waited for, and at last the process.
 */
const WATCHDOG = `
	const { workerData: { host, isExiting } } = require("node:worker_threads");
	const signalGroup = (signal) => {
		try { process.kill(-process.pid, signal); } catch { process.kill(process.pid, signal); }
	};
	const breakOff = () => {
		const session = new (require("node:inspector").Session)();
		session.connectToMainThread();
		session.post("Runtime.terminateExecution", () => session.disconnect());
	};
	const wait = () => {};
	const steps = [wait, breakOff, wait, () => signalGroup("SIGTERM"), wait, wait, () => signalGroup("SIGKILL")];
	setInterval(() => {
		if (process.ppid === host || Atomics.load(isExiting, 0)) return;
		try { steps.shift()(); } catch {}
	}, 1000);`;

export function endWithHost(link: HostLink): void {
	const marks = inheritedMarks();
	const host = process.ppid;
	const isExiting = new Int32Array(new SharedArrayBuffer(4));
	// On exit and not on disconnect, because pi may notice its broken stdout first, and exits at once if it does.
	process.once("exit", () => {
		Atomics.store(isExiting, 0, 1);
		attempt("saving what the host has not read", () => saveUnread(link));
		const mark = marks.at(-1);
		if (!mark) return;
		if (!(link.job?.keepProcesses && link.hasSettled)) {
			for (const pause of sweep({ mark, root: () => process.pid })) blockFor(pause);
		}
		const { job } = link;
		const isHostGone = process.ppid !== host || !process.connected;
		if (job && isHostGone) attempt("ending open steps", () => endLastSteps(job.sessionId));
		removeScratch(marks);
	});
	process.once("disconnect", () => process.exit(1));
	if (!process.connected) process.exit(1);

	// On Windows the system ends a child with its host.
	if (process.platform === "win32") return;
	const options = { eval: true, execArgv: [], env: {}, workerData: { host, isExiting } };
	attempt("starting the watchdog", () =>
		new Worker(WATCHDOG, options).on("error", (error) => debug("in the watchdog", error)).unref(),
	);
}

function saveUnread(link: HostLink): void {
	if (!link.assignment) return;
	link.flush();
	const { lines, reports } = link.unconfirmed;
	const text = link.hasSettled ? "" : link.partialOutput();
	const unread: Unread = { at: Date.now(), lines, reports: text ? [...reports, { type: "partial", text }] : reports };
	if (lines.length + unread.reports.length > 0) replaceFile(link.assignment.unreadFile, JSON.stringify(unread));
}

function endLastSteps(sessionId: string): void {
	const directory = openStepsDirectory();
	const isOwn = (name: string): boolean =>
		attempt("reading an open step", () => readFileSync(join(directory, name), "utf8"))?.includes(sessionId) === true;
	if (!existsSync(directory) || !readdirSync(directory).some(isOwn)) return;
	const [command, ...args] = piCommand();
	const extension = join(PACKAGE_ROOT, "src", "bridge", "recording", "last-steps.ts");
	const env = { PI_SUBAGENT_LAST_STEPS: `${sessionId} ${Date.now()}` };
	// `--help` loads extensions, and calls no model if this one fails to.
	const flags = ["--offline", "--no-approve", "--no-extensions", "-e", extension, "--help"];
	const { execaSync } = requireLibrary<typeof import("execa")>("execa");
	execaSync(command, [...args, ...flags], { cwd: directory, env, stdio: "ignore", timeout: LAST_STEPS_TIMEOUT_MS });
}
