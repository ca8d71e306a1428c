import { writeSync } from "node:fs";
import type { Runs } from "../runs/runs.ts";
import { errorCode, inert } from "../util/text.ts";

/** Shows a command's output to the person, in any of pi's modes, and not to the model. */
export function say({ host, ctx, isClosed }: Runs, text: string, level: "info" | "error" = "info"): void {
	// pi throws at any use of a session that has been left.
	if (isClosed) return;
	const plain = inert(text);
	if (ctx.hasUI) {
		ctx.ui.notify(plain, level);
		return;
	}
	if (level === "error") process.exitCode = 1;
	if (ctx.mode === "json") host.pi.appendEntry("subagent-output", { text: plain, level });
	if (ctx.mode === "json" || level === "error") process.stderr.write(`${plain}\n`);
	else print(`${plain}\n`);
}

/** pi sends `process.stdout` to stderr in print mode. */
function print(text: string): void {
	for (let rest = Buffer.from(text); rest.length > 0; ) {
		try {
			rest = rest.subarray(writeSync(1, rest));
		} catch (error) {
			// A full pipe is tried again. A closed one, as after `| head`, wants no more.
			if (errorCode(error) !== "EAGAIN") return;
			Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
		}
	}
}
