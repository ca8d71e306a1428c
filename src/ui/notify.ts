/** Shows the output and errors of commands to the user, and tells the host's model what the user did. */
import { adviceForUser, errorMessageWithAdvice } from "../domain/advice.ts";
import { USER_ACTION_MESSAGE_TYPE } from "../host/entry-types.ts";
import type { Host } from "../host/host.ts";
import { logDebugError } from "../util/debug.ts";
import { sanitizeForTerminal } from "../util/text.ts";
import { printToStderr, printToStdout, SCRIPT_EXIT_CODES, setExitCode } from "./stdio.ts";

/**
 * Shows a command's output to the user, in any of pi's modes, without adding it to the model's context. When pi has no
 * UI, the level "error" also sets a failing exit code.
 */
export function notifyUser({ pi, ctx, isClosed }: Host, text: string, level: "info" | "error" = "info"): void {
	// Once pi has left a session, any use of that session's extension context throws.
	if (isClosed) return;
	const plain = sanitizeForTerminal(text);
	if (ctx.hasUI) {
		ctx.ui.notify(plain, level);
		return;
	}
	if (level === "error") setExitCode(SCRIPT_EXIT_CODES.notCompleted);
	if (ctx.mode === "json") pi.appendEntry("subagent-output", { text: plain, level });
	if (ctx.mode === "json" || level === "error") printToStderr(plain);
	else printToStdout(`${plain}\n`);
}

export function notifyUserOfError(host: Host, error: unknown): void {
	logDebugError("carrying out a command", error);
	if (!host.isClosed) notifyUser(host, errorMessageWithAdvice(error, adviceForUser(host.ctx)), "error");
}

/**
 * Adds a hidden message to the host model's context, without starting a turn. Use it for an event outside the model's
 * turn that the user has already seen.
 */
export function addNoteForHostModel(host: Host, content: string): void {
	host.pi.sendMessage({ customType: USER_ACTION_MESSAGE_TYPE, content, display: false }, { triggerTurn: false });
}

/**
 * Tells the host's model what the user did, and shows the user a line about it in the conversation.
 * @param action The rest of a sentence that starts with "The user", such as "steered subagent coder-1".
 */
export function reportUserActionToModel(host: Host, action: string): void {
	host.pi.sendMessage(
		{ customType: USER_ACTION_MESSAGE_TYPE, content: `The user ${action}`, display: true },
		{ triggerTurn: false },
	);
}
