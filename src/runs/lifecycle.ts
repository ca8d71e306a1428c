/**
 * Takes one run through its lifecycle: wait for a concurrency slot, prepare the workspace, start the child, exchange
 * messages with it, save its changes, and end its processes.
 */

import { existsSync } from "node:fs";
import { resultNoteOf } from "../domain/note.ts";
import type { WorkspaceBriefing } from "../domain/worktree.ts";
import type { Child, Launcher } from "../launch/launcher.ts";
import type { Plan } from "../plan/plan.ts";
import { isMemoryNearlyFull } from "../processes/memory.ts";
import type { SessionWriter } from "../store/session-writer.ts";
import { logDebugError, tryOrLog } from "../util/debug.ts";
import { awaitWithTimeout, unlessAborted } from "../util/waiting.ts";
import type { Workspace } from "../workspace/workspace.ts";
import { type ChildConversationStatus, type ChildMessageListener, startChildConversation } from "./conversation.ts";
import { endingForEarlyExit } from "./endings.ts";
import type { ReleaseConcurrencySlot } from "./queue.ts";
import type { Run } from "./run.ts";
import { enforceRunTimeouts } from "./timeouts.ts";

/** How long the child of a stopped remote run gets to fetch the agent's work before the child is killed. */
const WIND_DOWN_MS = 15_000;

/** Everything that `executeRunLifecycle` needs to take one run from the queue to its end. */
export interface RunSetup {
	plan: Plan;
	session: Pick<SessionWriter, "append" | "lastEntryId" | "childFilePaths" | "importUnconfirmed" | "deleteUnconfirmed">;
	workspace: Workspace;
	launcher: Launcher;
	listener: ChildMessageListener;
	/** Resolves when this run is first in the queue, that is, when no earlier call is waiting for a concurrency slot. */
	firstInQueue: Promise<unknown>;
	/** Resolves when the run gets a concurrency slot, or with undefined if the run is stopped while it waits for one. */
	slot: Promise<ReleaseConcurrencySlot | undefined>;
	/** A child process that was already started for this plan, while the tool call was still streaming. */
	earlyChild?: Child;
}

/**
 * Executes a run from the queue to its end, and never rejects. Resolves once the run's processes have exited, which can
 * be later than the run's result becomes available.
 */
export async function executeRunLifecycle(run: Run, setup: RunSetup): Promise<void> {
	const { plan, session, workspace } = setup;
	let child = setup.earlyChild;
	if (!child) await unlessAborted(setup.firstInQueue, run.signal);
	// Reserve the child process now, so that it loads pi while the run waits for its slot and its worktree.
	let reservation = child || run.signal.aborted || isMemoryNearlyFull() ? undefined : setup.launcher.reserve();
	const releaseSlot = await setup.slot;
	let conversation: ChildConversationStatus | undefined;

	try {
		let briefing: WorkspaceBriefing = {};
		if (!run.signal.aborted) {
			run.dispatch({ type: "left_queue", needsWorktree: plan.worktreeLocation !== undefined });
			enforceRunTimeouts(run, {
				...plan.settings,
				agentTimeoutMs: plan.timeoutMs,
				usedMs: plan.job.used?.milliseconds,
			});
			briefing = await workspace.prepare();
		}
		for (let attempt = 1; !run.signal.aborted; attempt++) {
			if (!existsSync(plan.launch.cwd)) throw new Error(`Its working directory, ${plan.launch.cwd}, no longer exists.`);
			const variables = { ...briefing.variables, ...plan.launch.variables };
			child ??= (reservation ?? setup.launcher.reserve()).start({ ...plan.launch, variables });
			conversation = sendTask(run, child, setup, briefing);
			run.dispatch({ type: "child_assigned", marks: child.marks, keepProcesses: plan.job.keepProcesses });
			await unlessAborted(child.exited, run.signal);
			if (attempt > 1 || !(await wasKilledBeforeItsTask(child)) || run.signal.aborted) break;
			[child, reservation, conversation] = [undefined, undefined, undefined];
		}
	} catch (error) {
		// Stopping a run makes the creation of its worktree throw. That error is expected, and does not fail the run.
		if (!run.signal.aborted) run.fail(error);
	}

	const hasSettled = conversation?.hasSettled ?? false;
	// Before killing the child of a remote run, let it fetch the changes that are still on the remote machine.
	if (conversation && !hasSettled && plan.job.runOn && child && !child.hasExited)
		await awaitWithTimeout(WIND_DOWN_MS, Promise.race([child.channel.request({ type: "wind_down" }), child.exited]));
	const processesEnded = hasSettled ? child?.reap(plan.job.keepProcesses) : child?.kill();
	if (!child) await reservation?.cancel();
	// A child's exit can be noticed before its last messages arrive, so the exit is judged only after they are read.
	const waitsForExit = !hasSettled || workspace.concludesAfterExit || child?.mayLeaveProcesses();
	const exit = waitsForExit ? await processesEnded : undefined;
	if (exit && "survivors" in exit && exit.survivors)
		run.dispatch({ type: "note", note: resultNoteOf(`Warning: ${exit.survivors}`) });
	if (!hasSettled && conversation?.isStored)
		tryOrLog("reading what a child left", () => importUnconfirmedMessages(run, session));
	if (exit) run.stop(endingForEarlyExit(exit));

	try {
		run.dispatch({ type: "workspace_concluded", outcome: await workspace.conclude() });
	} catch (error) {
		run.fail(error);
	}
	run.dispatch({ type: "ended" });
	await processesEnded;
	releaseSlot?.();
	await workspace.finishHousekeeping().catch((error: unknown) => logDebugError("in housekeeping", error));
}

/**
 * Whether a child was killed before it sent its first IPC message. A spare or an early child can die just as a call
 * takes it, before the host has seen the exit. Such a child has done nothing yet, so another one can take its task.
 */
async function wasKilledBeforeItsTask(child: Child): Promise<boolean> {
	if (!child.hasExited || child.channel.hasReceived) return false;
	// `kill` resolves once the child's last messages have been read.
	const exit = await child.kill();
	return "signal" in exit && exit.signal !== undefined && !child.channel.hasReceived;
}

function sendTask(
	run: Run,
	child: Child,
	setup: RunSetup,
	{ news, variables: _, ...briefing }: WorkspaceBriefing,
): ChildConversationStatus {
	const { plan, session, workspace, listener } = setup;
	const { pendingTask, calledAt } = run.state.facts;
	const assignment = {
		job: plan.job,
		task: [pendingTask, news].filter(Boolean).join("\n\n") + plan.answerFormat,
		...briefing,
		lastEntryId: session.lastEntryId(),
		...session.childFilePaths(calledAt),
	};
	const storage = { store: (text: string) => session.append(text), workspace };
	return startChildConversation(run, child, assignment, storage, listener);
}

/**
 * Imports the messages that a child saved to a file as it exited. An exiting process cannot wait for IPC, so the
 * child's last transcript entries and reports may exist only in that file.
 */
function importUnconfirmedMessages(run: Run, session: RunSetup["session"]): void {
	const { calledAt } = run.state.facts;
	for (const report of session.importUnconfirmed(calledAt)) run.dispatch(report);
	session.deleteUnconfirmed(calledAt);
}
