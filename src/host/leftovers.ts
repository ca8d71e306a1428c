/** A child cleans up after a killed host. This is for when it was killed too, or could not. */
import { setTimeout as delay } from "node:timers/promises";
import { removeScratch } from "../processes/marks.ts";
import { sweep } from "../processes/sweep.ts";
import { restoreState } from "../runs/record.ts";
import { readRun } from "../store/sessions.ts";
import { attempt } from "../util/debug.ts";

/** Ends what a session's latest call left running, if its host died. Those commands could overwrite later work. */
export async function endLeftovers(sessionId: string): Promise<void> {
	const stored = attempt(`reading the record of ${sessionId}`, () => readRun(sessionId));
	const marks = stored && !stored.holder ? restoreState(stored).facts.child?.marks : undefined;
	const mark = marks?.at(-1);
	if (!marks || !mark) return;
	for (const pause of sweep({ mark, root: () => undefined, isOlder: true })) await delay(pause);
	removeScratch(marks);
}
