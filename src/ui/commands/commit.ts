/** The `/agents commit` command, which asks for the commit's message if none was given, and shows git's progress. */
import { adviceForUser } from "../../domain/advice.ts";
import { type CommitOptions, commitWork, previewCommit } from "../../history/commit.ts";
import type { Host } from "../../host/host.ts";
import { joinFirstItems, pluralize, sanitizeForTerminal } from "../../util/text.ts";
import { addNoteForHostModel } from "../notify.ts";
import { withSpinner, withTerminalSuspended } from "../panel.ts";

/** The message that the user last wrote for each run whose commit failed, so that a failing hook does not lose it. */
const unusedMessages = new Map<string, string>();

/** Resolves with a message for the user, or with undefined if the user cancelled. */
export async function commitRun(
	host: Host,
	name: string,
	given: Pick<CommitOptions, "message" | "branch">,
): Promise<string | undefined> {
	const { ctx } = host;
	const options = { message: given.message, branch: given.branch, advice: adviceForUser(ctx) };
	const sessionId = host.runs.resolve(name);
	const preview = ctx.mode === "tui" ? await previewCommit(host, name, options) : undefined;
	if (preview?.needsMessage && options.message === undefined) {
		const { files, warnings, label } = preview;
		const title = [
			`Commit message for ${name}, ${pluralize(files.length, "file")}: ${joinFirstItems(files, 5)}`,
			...warnings,
		];
		options.message = await ctx.ui.editor(
			sanitizeForTerminal(title.join("\n")),
			unusedMessages.get(sessionId) ?? label,
		);
		if (!options.message?.trim()) return undefined;
		unusedMessages.set(sessionId, options.message);
	}
	// gpg and ssh ask for a key's passphrase on the terminal.
	const outcome = await (preview?.isSigned
		? withTerminalSuspended(ctx, () => commitWork(host, name, options))
		: withSpinner(ctx, `Committing the changes of ${name}…`, (signal) =>
				commitWork(host, name, { ...options, signal }),
			));
	unusedMessages.delete(sessionId);
	addNoteForHostModel(host, `The user ran commit. ${outcome}`);
	return outcome;
}
