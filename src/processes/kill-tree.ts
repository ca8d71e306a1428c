/** Signals a live process and all its descendants, using the tree-kill package. */
import { once } from "node:events";
import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import { logDebugError } from "../util/debug.ts";

const TIME_LIMIT_MS = 2000;

const WORKER_SCRIPT = `
	const { parentPort, workerData } = require("node:worker_threads");
	require(workerData.library)(workerData.pid, "SIGTERM", (error) => {
		if (error) throw error;
		parentPort.postMessage("signalled");
	});`;

/**
 * Sends SIGTERM to a live process and all its descendants, or on Windows terminates them. Resolves with whether that
 * succeeded.
 *
 * tree-kill runs in a worker thread, because it throws from its own callbacks when it cannot start `ps` or `pgrep`, and
 * on the main thread that would crash pi.
 */
export async function killProcessTree(pid: number): Promise<boolean> {
	let worker: Worker | undefined;
	try {
		const library = createRequire(import.meta.url).resolve("tree-kill");
		worker = new Worker(WORKER_SCRIPT, { eval: true, execArgv: [], workerData: { library, pid } });
		worker.on("error", (error) => logDebugError("in tree-kill", error));
		await once(worker, "message", { signal: AbortSignal.timeout(TIME_LIMIT_MS) });
		return true;
	} catch (error) {
		logDebugError(`ending the tree of process ${pid}`, error);
		return false;
	} finally {
		await worker?.terminate();
	}
}
