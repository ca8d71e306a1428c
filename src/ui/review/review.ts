/** Opens the review screen for a run, carries out the user's decisions, and sends the notes back to the agent. */
import { adviceForUser } from "../../domain/advice.ts";
import { carryOutReview, feedbackOfReview, openReview } from "../../history/review.ts";
import type { Host } from "../../host/host.ts";
import { steerOrResumeRun } from "../messages.ts";
import { addNoteForHostModel, notifyUser } from "../notify.ts";
import { showTerminalPanel } from "../panel.ts";
import { attemptWithoutConflicts, showRunDiff } from "../work-dialogs.ts";
import { ReviewScreen } from "./screen.ts";

export async function reviewRun(host: Host, name: string): Promise<void> {
	const { ctx } = host;
	const advice = adviceForUser(ctx);
	if (ctx.mode !== "tui")
		throw new Error(
			"/agents review needs pi's terminal. Here, use /agents diff, and give /agents undo or apply the paths to take.",
		);
	const review = await openReview(host, name);
	// The diff says why there is nothing to review.
	if (review.files.length === 0) return showRunDiff(host, name);
	const replies: string[] = [];
	const report = (reply: string): void => {
		replies.push(reply);
		addNoteForHostModel(host, `The user reviewed ${name}. ${reply}`);
	};
	const [back, sendNotes] = ["Back to the review", "Send the notes anyway"];
	let choice: string | undefined = back;
	// After a refusal the screen can open again, so that the user's decisions and notes are not lost.
	while (choice === back) {
		if (!(await showTerminalPanel<boolean>(ctx, (panel) => new ReviewScreen(review, panel))) || host.isClosed) return;
		const attempt = (skipped: string[]): Promise<void> => carryOutReview(host, review, advice, report, skipped);
		const choices = [back, ...(feedbackOfReview(review) ? [sendNotes] : [])];
		choice = await attemptWithoutConflicts(host, `The review of ${name} could not be carried out.`, attempt, choices);
	}
	const feedback = choice === undefined || choice === sendNotes ? feedbackOfReview(review) : undefined;
	if (replies.length > 0 || !feedback) notifyUser(host, replies.join("\n\n") || "Your files are as they were.");
	if (feedback) await steerOrResumeRun(host, name, feedback);
}
