/**
 * pi aborts the turn before it says that it is quitting or leaving the session, so a foreground run cannot tell that
 * from Esc. If the shutdown comes on the heels of the abort, the run was interrupted, and its record is corrected.
 */
import { readRecord } from "../store/record.ts";
import { SessionWriter } from "../store/sessions.ts";
import { ABORTED, HOST_LEFT } from "./endings.ts";
import type { Runs } from "./runs.ts";

const HEELS_MS = 100;

export function relabelAborted(runs: Runs): void {
	let aborted: string[] = [];
	runs.on("end", (run) => {
		if (run.ending === ABORTED) aborted.push(run.view.sessionId);
	});
	runs.host.pi.on("agent_settled", () => {
		if (aborted.length > 0) setTimeout(() => (aborted = []), HEELS_MS).unref();
	});
	runs.on("closing", () => {
		for (const sessionId of aborted) {
			try {
				markInterrupted(new SessionWriter(sessionId));
			} catch {
				// Someone has resumed it already, or the disk is full. "stopped" resumes just as well.
			}
		}
	});
}

function markInterrupted(session: SessionWriter): void {
	try {
		const record = readRecord(session.directory);
		if (record?.status === ABORTED.status) session.save({ ...record, ...HOST_LEFT });
	} finally {
		session.close();
	}
}
