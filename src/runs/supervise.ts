/** One run's life: queue, start, converse, settle, and clean up. */

import { existsSync } from "node:fs";
import { Child } from "../child/child.ts";
import type { Ending } from "../domain/status.ts";
import { storing } from "../store/sessions.ts";
import { load } from "../util/lazy.ts";
import { oneLine } from "../util/text.ts";
import type { Admitted } from "./admit.ts";
import { Conversation } from "./conversation.ts";
import type { Waiting } from "./early.ts";
import { failure } from "./endings.ts";
import { withoutCopies } from "./inherit.ts";
import { Progress } from "./progress.ts";
import type { Run, RunResult } from "./run.ts";
import type { Runs } from "./runs.ts";

/** Never rejects. The run's result is out before this resolves, which is when its processes are gone. */
export async function supervise(runs: Runs, run: Run, admitted: Admitted, early: Waiting | undefined): Promise<void> {
	const { plan, session, record } = admitted;
	const { view } = run;
	const progress = new Progress(view, (span) => runs.emit("span", span));
	const conversation = new Conversation(runs, run, admitted);
	let child = early?.child;
	let releaseSlot = early?.releaseSlot;

	try {
		progress.begin("queue", "queue", "queued");
		releaseSlot ??= await runs.takeSlot(run.signal);
		progress.close("queue");
		if (!run.ending) {
			progress.begin("startup", "startup", "starting");
			view.status = record.status = "running";
			view.startedAt = view.lastActivityAt = Date.now();
			runs.emit("change", view);
			if (plan.isolation)
				await (await load(() => import("./isolation.ts"))).prepareWorktree(admitted, plan.isolation, view);
		}
		if (!run.ending) {
			if (!existsSync(plan.launch.cwd)) throw new Error(`Its working directory, ${plan.launch.cwd}, no longer exists.`);
			const extensions = withoutCopies(plan.launch.extensions, runs.ctx.cwd, plan.launch.cwd);
			child ??= storing(() => new Child({ ...plan.launch, extensions }));
			const held = conversation.hold(child, progress);
			session.save(record);
			await held;
		}
	} catch (error) {
		run.end(failure(error));
	}

	const gone = conversation.hasSettled ? child?.reap(plan.job.keepProcesses) : child?.kill();
	// A worktree is saved only when nothing can write to it any more.
	if (!conversation.hasSettled || record.worktree) await gone;
	const output = String(conversation.answer) || progress.partial;
	runs.conclude(run, await settle(run, admitted, conversation, output));

	await gone;
	progress.closeAll();
	releaseSlot?.();
}

async function settle(run: Run, admitted: Admitted, conversation: Conversation, output: string): Promise<RunResult> {
	const { session, record } = admitted;
	const { view } = run;
	let ending: Ending = run.ending ?? failure("It ended for no known cause.");
	const failLate = (error: unknown): void => {
		if (ending.status === "completed") ending = failure(error);
		else if (failure(error).cause !== ending.cause) run.notes.set("late", failure(error).cause ?? "");
	};

	let worktree: RunResult["worktree"];
	try {
		if (record.worktree) worktree = await (await load(() => import("./isolation.ts"))).closeWorktree(record, run);
	} catch (error) {
		failLate(error);
		worktree = record.worktree && {
			...record.worktree,
			stat: "Its changes could not be read, and are still in that folder.",
		};
	}
	view.endedAt = Date.now();
	const unread = run.unread.map((text) => `It ended before it read this message: "${oneLine(text, 300)}"`);
	const notes = (): string[] => [...unread, ...admitted.plan.notes, ...run.notes.values()];
	try {
		Object.assign(record, {
			...ending,
			endedAt: new Date(view.endedAt).toISOString(),
			output,
			notes: notes(),
			files: view.files,
		});
		session.save(record);
	} catch (error) {
		failLate(error);
	}
	try {
		session.close();
	} catch (error) {
		failLate(error);
	}

	Object.assign(view, {
		status: ending.status,
		activity: oneLine(ending.cause ?? output, 120),
		waitingFor: undefined,
		draft: undefined,
	});
	view.hasWorktree = record.worktree !== undefined;
	const data = ending.status === "completed" ? conversation.data : undefined;
	return { ...ending, view, output, data, notes: notes(), worktree, hasBegun: conversation.hasBegun };
}
