import { writeSync } from "node:fs";
import type { Host } from "../host/host.ts";
import { debug } from "../util/debug.ts";
import { errorCode, errorMessage, inert } from "../util/text.ts";
import { blockFor } from "../util/waiting.ts";

/** Shows a command's output to the person, in any of pi's modes, and not to the model. */
export function notify({ pi, ctx, isClosed }: Host, text: string, level: "info" | "error" = "info"): void {
	// pi throws at any use of a session that has been left.
	if (isClosed) return;
	const plain = inert(text);
	if (ctx.hasUI) {
		ctx.ui.notify(plain, level);
		return;
	}
	if (level === "error") process.exitCode = 1;
	if (ctx.mode === "json") pi.appendEntry("subagent-output", { text: plain, level });
	if (ctx.mode === "json" || level === "error") process.stderr.write(`${plain}\n`);
	else print(`${plain}\n`);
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

/** pi sends `process.stdout` to stderr in print mode. */
function print(text: string): void {
	for (let rest = Buffer.from(text); rest.length > 0; ) {
		try {
			rest = rest.subarray(writeSync(1, rest));
		} catch (error) {
			// A full pipe is tried again. A closed one, as after `| head`, wants no more.
			if (errorCode(error) !== "EAGAIN") return;
			blockFor(10);
		}
	}
}
