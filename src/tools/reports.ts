/** Tells the host's model, once, how each background run ended, and tells other extensions of every end. */

import type { Run, RunResult } from "../runs/run.ts";
import type { Runs } from "../runs/runs.ts";
import { pastResult, storedRecord } from "../runs/views.ts";
import { isLocked } from "../store/lock.ts";
import { sessionDirectory } from "../store/sessions.ts";
import { recordDebt } from "./owed.ts";
import { detailsOf, reportText, structuredContent } from "./result.ts";

const RETRY_MS = 100;

export function deliverReports(runs: Runs): void {
	const { ctx } = runs;
	const { pi } = runs.host;
	let timer: NodeJS.Timeout | undefined;

	/** Returns whether there was anything to report. */
	const deliver = (wake: boolean): boolean => {
		const ready = runs.background.flatMap((run) => (run.result ? [{ run, result: run.result }] : []));
		for (const [index, { run, result }] of ready.entries()) {
			runs.markReported(run);
			sendReport(runs, result, wake && index === ready.length - 1);
		}
		return ready.length > 0;
	};

	// A busy host gets its reports at the boundaries below. pi's own queue would not do: Esc empties it.
	const deliverWhenIdle = (): void => {
		clearTimeout(timer);
		if (runs.isClosed || !runs.background.some((run) => run.result)) return;
		if (ctx.isIdle()) deliver(true);
		else timer = setTimeout(deliverWhenIdle, RETRY_MS).unref();
	};

	runs.on("end", ({ view, task, result }) => {
		const { sessionId, handle, agent } = view;
		if (result) pi.events.emit("subagent:end", { sessionId, handle, agent, task, result: structuredContent(result) });
		// Later, so that a `wait` or `stop` that is under way collects the result first.
		if (view.background) setImmediate(deliverWhenIdle);
	});
	const promised = new WeakSet<Run>();
	runs.on("background", (run) => {
		promised.add(run);
		recordDebt(pi, run.view.sessionId, true);
	});
	runs.on("reported", (run) => promised.has(run) && recordDebt(pi, run.view.sessionId, false));
	runs.on("closed", () => deliver(false));

	// pi rebuilds the whole context for these handlers, so a host pays for them only once it has a background run.
	runs.once("background", () => {
		pi.on("turn_end", ({ toolResults, outcome }) => {
			if (toolResults.length > 0 && outcome === "completed") deliver(false);
		});
		pi.on("agent_before_settle", async () => {
			// With no person to keep it open, pi would exit, or a child would answer, before these have reported.
			if (!ctx.hasUI && !ctx.hasPendingMessages() && runs.background.every((run) => !run.result))
				await nextEnd(runs, runs.background);
			return deliver(false) ? { continue: true } : undefined;
		});
		// After Esc the person wants quiet, so what is ready is shown without waking the model.
		pi.on("agent_settled", ({ aborted }) => void (aborted && deliver(false)));
	});
}

/** After a host was killed: reports what its background runs had come to, without waking the model. */
export function deliverOwed(runs: Runs, sessionIds: string[]): void {
	for (const sessionId of sessionIds) {
		const [view, record] = [runs.roll.find(sessionId), storedRecord(sessionId)];
		if (record && isLocked(sessionDirectory(sessionId))) continue;
		if (view && record) sendReport(runs, pastResult(view.handle, record), false);
		recordDebt(runs.host.pi, sessionId, false);
	}
}

function sendReport({ host }: Runs, result: RunResult, triggerTurn: boolean): void {
	// A subagent may have answered already, and would take this for a reason to add a remark.
	const reminder = host.uplink ? "Only your last message is returned, so make it your whole answer.\n" : "";
	const message = {
		customType: "subagent-result",
		content: reminder + reportText(result),
		display: true,
		details: detailsOf(result.view),
	};
	host.pi.sendMessage(message, { triggerTurn });
}

async function nextEnd(runs: Runs, pending: Run[]): Promise<void> {
	if (pending.length === 0) return;
	const { promise: woken, resolve: wake } = Promise.withResolvers<unknown>();
	// pi answers these signals by waiting for this very handler. Where it has no listener, ours would only swallow them.
	const signals = (["SIGTERM", "SIGHUP"] as const).filter((signal) => process.listenerCount(signal) > 0);
	const onWake = (): void => wake(undefined);
	for (const signal of signals) process.on(signal, onWake);
	runs.on("wake", onWake);
	await runs.waitingForChildren(Promise.race([woken, ...pending.map((run) => run.ended)]));
	runs.off("wake", onWake);
	for (const signal of signals) process.off(signal, onWake);
}
