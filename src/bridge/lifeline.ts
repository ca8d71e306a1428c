import { rmSync } from "node:fs";
import { endTree } from "../processes/sweep.ts";
import { MARKS_VARIABLE } from "../processes/table.ts";
import { scratchDirectory } from "../util/paths.ts";
import type { Bridge } from "./bridge.ts";

/** The channel closes when the host is gone, however it went. Nobody else is then left to clean up. */
export function endWithHost(bridge: Bridge): void {
	const mark = process.env[MARKS_VARIABLE]?.split(",").at(-1);
	// On exit and not on disconnect, because pi may notice its broken stdout first, and exits at once if it does.
	process.once("exit", () => {
		bridge.flush();
		if (!mark) return;
		if (!(bridge.job?.keepProcesses && bridge.hasSettled)) {
			const sleeper = new Int32Array(new SharedArrayBuffer(4));
			for (const pause of endTree(mark, () => process.pid)) Atomics.wait(sleeper, 0, 0, pause);
		}
		rmSync(scratchDirectory(mark), { recursive: true, force: true });
	});
	process.once("disconnect", () => process.exit(1));
	if (!process.connected) process.exit(1);
}
