// The actions on a run's work without pi: `withProject`, plus the stored session that those actions look up.
import { ADVICE_FOR_TERMINAL_USER as advice } from "../../src/domain/advice.ts";
import { EMPTY_USAGE_TALLY } from "../../src/domain/usage.ts";
import { commitWork } from "../../src/history/commit.ts";
import { carryOutReview, openReview } from "../../src/history/review.ts";
import { performWorkAction } from "../../src/history/work-actions.ts";
import { runRecordOf } from "../../src/runs/record.ts";
import { SessionWriter } from "../../src/store/session-writer.ts";
import { readStoredRun } from "../../src/store/sessions.ts";
import { endOpenSteps } from "../../src/workspace/recording/timeline.ts";
import { withProject } from "./recording.ts";

/** Gives `use` a project. Once the run's changes are made, `project.finish()` stores it and returns the user's actions. */
export const withRun = (use) =>
	withProject((project) => use(Object.assign(project, { finish: () => finish(project) })));

async function finish({ facts, root }) {
	await endOpenSteps("session");
	const session = { ...facts.session, project: { cwd: root, ownsAgent: false }, cwd: root };
	const writer = new SessionWriter("session");
	writer.save(
		runRecordOf({
			...facts,
			session: { ...session, createdAt: new Date(0).toISOString(), isolated: facts.worktree !== undefined },
			...{ host: { sessionId: "host" }, changedAt: 1, endedAt: 1, ending: { status: "completed" }, output: "" },
			...{ tally: EMPTY_USAGE_TALLY, earlier: EMPTY_USAGE_TALLY, notes: [], steering: { sent: [], read: 0 } },
			...{ changes: { files: [] }, work: facts.worktree ? "not applied" : "applied" },
		}),
	);
	writer.close();
	const runs = { resolve: () => "session", has: () => true, reloadFromDisk() {}, find() {} };
	const host = { ctx: { cwd: root }, runs };
	const act =
		(action) =>
		(...paths) =>
			performWorkAction(host, action, "coder-1", { advice, paths: paths.length > 0 ? paths : undefined });
	return {
		...{ host, diff: act("diff"), undo: act("undo"), apply: act("apply") },
		state: () => readStoredRun("session").record.call.work,
		commit: (options) => commitWork(host, "coder-1", { advice, ...options }),
		open: () => openReview(host, "coder-1"),
		carryOut: (review) => carryOutReview(host, review, advice, () => {}),
		/** Keeps exactly the hunks for which `isKept` is true, given the file's name and the hunk's text. */
		async review(isKept) {
			const review = await this.open();
			for (const file of review.files) {
				const textOf = (index) => file.lines.flatMap(({ hunk, text }) => (hunk === index ? text : [])).join();
				file.isKept = file.hunks.map((_, index) => isKept(file.edit.name, textOf(index)));
			}
			await this.carryOut(review);
		},
	};
}
