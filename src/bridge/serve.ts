/** The bridge waits for one job, runs it, and reports back. */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { UPLINK_EVENT } from "../domain/environment.ts";
import { RUN_COMMAND } from "../domain/job.ts";
import type { Uplink } from "../protocol/messages.ts";
import { debug } from "../util/debug.ts";
import { load } from "../util/lazy.ts";
import { onEndingSignal } from "../util/pi-workarounds.ts";
import { errorMessage } from "../util/text.ts";
import { closeExecutor, jobAt, startExecutor } from "./executor/choose-executor.ts";
import { runJob } from "./job.ts";
import { relayDialogs } from "./link/dialogs.ts";
import { HostLink } from "./link/host-link.ts";
import { endWithHost } from "./link/host-loss.ts";
import { Steps } from "./recording/steps.ts";

export function serveOneJob(pi: ExtensionAPI): void {
	if (!process.send) {
		// Failing to load makes pi exit. Otherwise the command below would reach the model as a prompt.
		throw new Error("There is no channel to the host. PI_SUBAGENT_COMMAND must run pi itself, or exec it.");
	}
	const link = new HostLink(process);
	endWithHost(link);

	// A second copy of the extension, from the child's own directory, gets null and stays out of the way.
	let uplink: Uplink | null = link;
	pi.events.on(UPLINK_EVENT, (receive) => {
		(receive as (uplink: Uplink | null) => void)(uplink);
		uplink = null;
	});

	let steps: Steps | undefined;
	relayDialogs(pi, link, (wait) => steps?.aside(wait) ?? wait());

	pi.registerCommand(RUN_COMMAND, {
		description: "Runs the task that the host sends",
		handler: async (_arguments, ctx) => {
			const assignment = await link.untilAssigned(async () =>
				(await load(() => import("./warm-up/warm-up.ts"))).warmUp(ctx, () => link.assignment !== undefined),
			);
			const stopListening = onEndingSignal(() => link.stopWaitingForHost());
			try {
				const site = { pi, ctx, link, job: assignment.job };
				const executor = await startExecutor(site, assignment);
				steps = new Steps(link, site.job.isRecorded);
				const scope = { ...site, job: jobAt(site.job, executor), steps, executor, callGuards: [], finishGuards: [] };
				// A failure to close has been reported, or comes after the one that counts.
				await runJob(scope, assignment).finally(() => closeExecutor(scope).catch(() => {}));
			} catch (error) {
				debug("running the job", error);
				await link.settle({ ending: { status: "failed", cause: errorMessage(error) }, output: "" });
			}
			stopListening();
			process.channel?.unref();
		},
	});
}
