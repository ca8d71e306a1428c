/** Sends the user's own messages to agents: steering a run, resuming one, or starting one in the background. */
import type { Host } from "../host/host.ts";
import { startTurnAndWaitIfHeadless } from "../host/turn.ts";
import type { SubagentCall } from "../plan/caller.ts";
import { truncateText } from "../util/text.ts";
import { reportUserActionToModel } from "./notify.ts";
import { SCRIPT_EXIT_CODES, setExitCode } from "./stdio.ts";

/**
 * Sends the user's message to a run. An active run is steered, and an ended run is resumed, so the message arrives even
 * if the run has just ended. Resolves with the run's session ID.
 *
 * @param detach Whether a resumed run is to outlive pi.
 */
export async function steerOrResumeRun(host: Host, reference: string, text: string, detach = false): Promise<string> {
	const view = host.runs.find(reference);
	if (view && (await host.stopOrSteer(view.sessionId, { action: "steer", text }))) {
		reportUserActionToModel(host, `steered subagent ${view.handle}: ${truncateText(text, 2000)}`);
		return view.sessionId;
	}
	if (view) await host.whileWaitingForRuns(host.runs.whenEnded(view.sessionId));
	return startBackgroundRunForUser(
		host,
		{ sessionId: reference, task: text, detach },
		(handle) =>
			`resumed subagent ${handle} in the background${detach ? ", detached" : ""}: ${truncateText(text, 2000)}`,
	);
}

/**
 * Starts a background run for the user. The host's model receives the result as it does for any background run.
 * Resolves with the run's session ID.
 * @param announce Given the run's handle, returns the description of the user's action that the model is told.
 */
export async function startBackgroundRunForUser(
	host: Host,
	call: SubagentCall,
	announce?: (handle: string) => string,
): Promise<string> {
	const run = await host.dispatcher.start({ ...call, background: true, isByPerson: true });
	if (announce) reportUserActionToModel(host, announce(run.view.handle));
	if (!host.ctx.hasUI && !call.detach) {
		// In print or JSON mode pi would exit when the command returns, so wait for the run and then for the model's reply.
		// The callback below is empty because the delivery of the run's result starts that turn.
		if ((await run.ended).status !== "completed") setExitCode(SCRIPT_EXIT_CODES.notCompleted);
		await startTurnAndWaitIfHeadless(host.pi, host.ctx, () => {});
	}
	return run.identity.sessionId;
}
