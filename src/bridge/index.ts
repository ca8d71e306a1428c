/** The bridge: the extension that a host loads into each child. It waits for one job, runs it, and reports back. */

import { setTimeout as delay } from "node:timers/promises";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { RUN_COMMAND, UPLINK_EVENT, type Uplink } from "../protocol/messages.ts";
import { load } from "../util/lazy.ts";
import { errorMessage } from "../util/text.ts";
import { Bridge } from "./bridge.ts";
import { runJob } from "./job.ts";
import { endWithHost } from "./lifeline.ts";

const EXIT_PAUSE_MS = 25;

export default function (pi: ExtensionAPI): void {
	if (!process.send) {
		// Failing to load makes pi exit. Otherwise the command below would reach the model as a prompt.
		throw new Error("There is no channel to the host. PI_SUBAGENT_COMMAND must run pi itself, or exec it.");
	}
	const bridge = new Bridge();
	endWithHost(bridge);

	// A second copy of the extension, from the child's own directory, gets null and stays out of the way.
	let uplink: Uplink | null = bridge;
	pi.events.on(UPLINK_EVENT, (receive) => {
		(receive as (uplink: Uplink | null) => void)(uplink);
		uplink = null;
	});

	pi.registerCommand(RUN_COMMAND, {
		description: "Runs the task that the host sends",
		handler: async (_arguments, ctx) => {
			// A task that is already on its way is read in this pause, and then there is no time to prepare for it.
			await delay(1);
			if (!bridge.job) await (await load(() => import("./warm-up.ts"))).warmUp(ctx, () => bridge.job !== undefined);
			const { job, task } = await bridge.started;
			try {
				await runJob({ pi, ctx, bridge, job, finishGuards: [] }, task);
			} catch (error) {
				await bridge.settle({ status: "failed", cause: errorMessage(error) });
			}
			// The host is about to send its next request, and on a small machine this one's exit would compete with it.
			await delay(EXIT_PAUSE_MS);
			process.channel?.unref();
		},
	});
}
