/** The bridge's main flow: a child waits for one job from its host, runs the job, and reports the result. */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { UPLINK_REQUEST_EVENT } from "../domain/environment.ts";
import { BRIDGE_RUN_COMMAND } from "../domain/job.ts";
import type { Uplink } from "../protocol/messages.ts";
import { logDebugError } from "../util/debug.ts";
import { importSerially } from "../util/lazy.ts";
import { onTerminationSignal } from "../util/pi-workarounds.ts";
import { errorMessage } from "../util/text.ts";
import { closeExecutor, jobWithRemoteRoot, startExecutor } from "./executor/choose-executor.ts";
import { runJob } from "./job.ts";
import { relayExtensionDialogs } from "./link/dialogs.ts";
import { HostLink } from "./link/host-link.ts";
import { exitWhenHostIsGone } from "./link/host-loss.ts";
import { RecordingStepReporter } from "./recording/steps.ts";

/** Connects the child to its host over IPC, and registers the pi command that waits for the job and runs it. */
export function connectToHostAndAwaitJob(pi: ExtensionAPI): void {
	if (!process.send) {
		// An extension that fails to load makes pi exit. Otherwise pi would send the bridge's slash command, which is the
		// child's only prompt, to the model as text.
		throw new Error("There is no channel to the host. PI_SUBAGENT_COMMAND must run pi itself, or exec it.");
	}
	const link = new HostLink(process);
	exitWhenHostIsGone(link);

	// Only the first copy of this extension in the child gets the uplink to the host. A second copy, which pi may find in
	// the child's working directory, gets null and registers nothing.
	let uplink: Uplink | null = link;
	pi.events.on(UPLINK_REQUEST_EVENT, (receive) => {
		(receive as (uplink: Uplink | null) => void)(uplink);
		uplink = null;
	});

	let steps: RecordingStepReporter | undefined;
	relayExtensionDialogs(pi, link, (wait) => steps?.pauseRecording(wait) ?? wait());

	pi.registerCommand(BRIDGE_RUN_COMMAND, {
		description: "Runs the task that the host sends",
		handler: async (_arguments, ctx) => {
			const assignment = await link.untilAssigned(async () =>
				(await importSerially(() => import("./warm-up/warm-up.ts"))).warmUpEarlyChild(
					ctx,
					() => link.assignment !== undefined,
				),
			);
			const stopListening = onTerminationSignal(() => link.stopWaitingForHost());
			try {
				const context = { pi, ctx, link, job: assignment.job };
				const executor = await startExecutor(context, assignment);
				steps = new RecordingStepReporter(link, context.job.isRecorded);
				const bridge = {
					...context,
					job: jobWithRemoteRoot(context.job, executor),
					steps,
					executor,
					toolCallGuards: [],
					finishGuards: [],
				};
				// An error from `closeExecutor` is ignored here: either it was already reported with the run's ending, or
				// `runJob` threw an earlier error, which is the one to report.
				await runJob(bridge, assignment).finally(() => closeExecutor(bridge).catch(() => {}));
			} catch (error) {
				logDebugError("running the job", error);
				await link.settle({ ending: { status: "failed", cause: errorMessage(error) }, output: "" });
			}
			stopListening();
			process.channel?.unref();
		},
	});
}
