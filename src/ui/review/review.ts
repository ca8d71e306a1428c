/** Opens the review screen for a run, carries out the user's decisions, and sends the notes back to the agent. */
import { adviceForUser } from "../../domain/advice.ts";
import { carryOutReview, feedbackOfReview, openReview } from "../../history/review.ts";
import type { Host } from "../../host/host.ts";
import { steerOrResumeRun } from "../messages.ts";
import { addNoteForHostModel, notifyUser, notifyUserOfError } from "../notify.ts";
import { showTerminalPanel } from "../panel.ts";
import { showRunDiff } from "../work-dialogs.ts";
import { ReviewScreen } from "./screen.ts";

export async function reviewRun(host: Host, name: string): Promise<void> {
	const { ctx } = host;
	const advice = adviceForUser(ctx);
	const resume = (message: string): Promise<unknown> => steerOrResumeRun(host, name, message);
	if (ctx.mode !== "tui")
		throw new Error(
			"/agents review needs pi's terminal. Here, use /agents diff, and give /agents undo or apply the paths to take.",
		);
	const review = await openReview(host, name);
	// The diff says why there is nothing to review.
	if (review.files.length === 0) return showRunDiff(host, name);
	const replies: string[] = [];
	// After a refusal the screen opens again, so that the user's decisions and notes are not lost.
	for (let isDone = false; !isDone; ) {
		const isConfirmed = await showTerminalPanel<boolean>(ctx, (panel) => new ReviewScreen(review, panel));
		if (!isConfirmed || host.isClosed) return;
		try {
			await carryOutReview(host, review, advice, (reply) => {
				replies.push(reply);
				addNoteForHostModel(host, `The user reviewed ${name}. ${reply}`);
			});
			isDone = true;
		} catch (error) {
			if (replies.length > 0) notifyUser(host, replies.join("\n\n"));
			notifyUserOfError(host, error);
			const choices = [
				"Leave it",
				...(replies.length === 0 ? ["Back to the review"] : []),
				...(feedbackOfReview(review) ? ["Send the notes anyway"] : []),
			];
			const choice =
				choices.length > 1
					? await ctx.ui.select(`The review of ${name} could not be carried out.`, choices.reverse())
					: undefined;
			if (choice === "Send the notes anyway") return void (await resume(feedbackOfReview(review, false) ?? ""));
			if (choice !== "Back to the review") return;
		}
	}
	const feedback = feedbackOfReview(review);
	if (replies.length > 0 || !feedback) notifyUser(host, replies.join("\n\n") || "Your files are as they were.");
	if (feedback) await resume(feedback);
}
