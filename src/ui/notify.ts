import { adviceForUser, errorMessageFor } from "../domain/advice.ts";
import { NOTE_MESSAGE } from "../host/entry-types.ts";
import type { Host } from "../host/host.ts";
import { debug } from "../util/debug.ts";
import { inert } from "../util/text.ts";
import { EXIT_CODES, exitWith, printError, printOutput } from "./shell.ts";

/** Shows a command's output to the person, in any of pi's modes, and not to the model. */
export function notify({ pi, ctx, isClosed }: Host, text: string, level: "info" | "error" = "info"): void {
	// pi throws at any use of a session that has been left.
	if (isClosed) return;
	const plain = inert(text);
	if (ctx.hasUI) {
		ctx.ui.notify(plain, level);
		return;
	}
	if (level === "error") exitWith(EXIT_CODES.notCompleted);
	if (ctx.mode === "json") pi.appendEntry("subagent-output", { text: plain, level });
	if (ctx.mode === "json" || level === "error") printError(plain);
	else printOutput(`${plain}\n`);
}

export function notifyOfError(host: Host, error: unknown): void {
	debug("carrying out a command", error);
	if (!host.isClosed) notify(host, errorMessageFor(error, adviceForUser(host.ctx)), "error");
}

/** Adds to the model's context something that happened outside its turn, and that the user has seen already. */
export function tellModel(host: Host, content: string): void {
	host.pi.sendMessage({ customType: NOTE_MESSAGE, content, display: false }, { triggerTurn: false });
}

/** Tells the model what the user did, and shows the user a line about it. `action` is as in "steered subagent coder-1". */
export function recordUserAction(host: Host, action: string): void {
	host.pi.sendMessage(
		{ customType: NOTE_MESSAGE, content: `The user ${action}`, display: true },
		{ triggerTurn: false },
	);
}
