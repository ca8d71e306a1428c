/** One run's life: wait for a slot, start, converse, end, and clean up. */
import { existsSync } from "node:fs";
import type { Briefing } from "../domain/worktree.ts";
import type { Child, Launcher } from "../launch/launcher.ts";
import type { Plan } from "../plan/plan.ts";
import type { SessionWriter } from "../store/session-writer.ts";
import { attempt } from "../util/debug.ts";
import { atMost, unlessAborted } from "../util/waiting.ts";
import type { Workspace } from "../workspace/workspace.ts";
import { type ChildListener, type Conversation, converse } from "./conversation.ts";
import { earlyExit } from "./endings.ts";
import type { Release } from "./queue.ts";
import type { Run } from "./run.ts";
import { enforceTimeouts } from "./timeouts.ts";

const WIND_DOWN_MS = 15_000;

export interface RunSetup {
	plan: Plan;
	session: SessionWriter;
	workspace: Workspace;
	launcher: Launcher;
	listener: ChildListener;
	/** Resolves when no earlier call waits for a slot. */
	firstInQueue: Promise<unknown>;
	/** Resolves with undefined if the run is stopped while it waits. */
	slot: Promise<Release | undefined>;
	/** A child that was started for this plan already. */
	earlyChild?: Child;
}

/** Never rejects. The run's result is out before this resolves, which is when its processes are gone. */
export async function runToEnd(run: Run, setup: RunSetup): Promise<void> {
	const { plan, session, workspace } = setup;
	let child = setup.earlyChild;
	if (!child) await unlessAborted(setup.firstInQueue, run.signal);
	// The process loads while the run waits for its slot and its worktree.
	const reservation = child || run.signal.aborted ? undefined : setup.launcher.reserve();
	const releaseSlot = await setup.slot;
	let conversation: Conversation | undefined;

	try {
		let briefing: Briefing = {};
		if (!run.signal.aborted) {
			run.dispatch({ type: "left_queue", needsWorktree: plan.site !== undefined });
			enforceTimeouts(run, { ...plan.settings, agentTimeoutMs: plan.timeoutMs });
			briefing = await workspace.prepare();
		}
		if (!run.signal.aborted) {
			if (!existsSync(plan.launch.cwd)) throw new Error(`Its working directory, ${plan.launch.cwd}, no longer exists.`);
			child ??= (reservation ?? setup.launcher.reserve()).start(plan.launch);
			conversation = assign(run, child, setup, briefing);
			run.dispatch({ type: "child_assigned", marks: child.marks, keepProcesses: plan.job.keepProcesses });
			await unlessAborted(child.exited, run.signal);
		}
	} catch (error) {
		// A stop breaks off the making of a worktree, which is no fault.
		if (!run.signal.aborted) run.fail(error);
	}

	const hasSettled = conversation?.hasSettled ?? false;
	// A signal would take with it what the other machine has not yet sent back.
	if (conversation && !hasSettled && plan.job.runOn && child && !child.hasExited)
		await atMost(WIND_DOWN_MS, Promise.race([child.channel.request({ type: "wind_down" }), child.exited]));
	const gone = hasSettled ? child?.reap(plan.job.keepProcesses) : child?.kill();
	if (!child) await reservation?.cancel();
	// An exit can be seen before the last messages are, so it is judged only after they have been read.
	const exit = !hasSettled || workspace.concludesAfterExit ? await gone : undefined;
	if (!hasSettled && conversation?.isStored) attempt("reading what a child left", () => takeInUnread(run, session));
	if (exit) run.stop(earlyExit(exit));

	try {
		run.dispatch({ type: "workspace_concluded", outcome: await workspace.conclude() });
	} catch (error) {
		run.fail(error);
	}
	run.dispatch({ type: "ended" });
	await gone;
	releaseSlot?.();
}

function assign(run: Run, child: Child, setup: RunSetup, { news, ...briefing }: Briefing): Conversation {
	const { plan, session, workspace, listener } = setup;
	const { pendingTask, calledAt } = run.state.facts;
	const assignment = {
		job: plan.job,
		task: [pendingTask, news].filter(Boolean).join("\n\n") + plan.answerFormat,
		...briefing,
		lastEntryId: session.lastEntryId(),
		...session.filesOfCall(calledAt),
	};
	const keepers = { store: (text: string) => session.append(text), workspace };
	return converse(run, child, assignment, keepers, listener);
}

/** A child that is exiting cannot wait for the side channel, so its last words may be only in its file. */
function takeInUnread(run: Run, session: SessionWriter): void {
	const { calledAt } = run.state.facts;
	for (const report of session.absorbUnread(calledAt)) run.dispatch(report);
	session.forgetUnread(calledAt);
}
