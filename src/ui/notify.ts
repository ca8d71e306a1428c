import type { Host } from "../host/host.ts";
import { debug } from "../util/debug.ts";
import { errorMessage, inert } from "../util/text.ts";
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
	notify(host, errorMessage(error), "error");
}

/** With a preface, the person has been shown the text in another way. Returns the text. */
export function tellModel(host: Host, text: string, preface = ""): string {
	host.pi.sendMessage(
		{ customType: "subagent-note", content: preface + text, display: preface === "" },
		{ triggerTurn: false },
	);
	return text;
}
