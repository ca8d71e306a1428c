/** Adds the call to make instead to a refusal. A small model follows an example far better than a description. */
import { correctionOf } from "../domain/corrections.ts";
import { isRunActive } from "../domain/status.ts";
import type { RunView } from "../domain/view.ts";
import type { SubagentCall } from "../plan/caller.ts";
import { errorMessage } from "../util/text.ts";

const LONGEST_REPEATED_TASK = 400;

/** @param earlierRuns The host's runs, of which the latest may be the one that a wrong `sessionId` meant. */
export function refusalWithCallToMake(error: unknown, call: SubagentCall, earlierRuns: RunView[]): unknown {
	const correction = correctionOf(error);
	if (!correction) return error;
	const { task: written, schema, ignored: _, ...rest } = call;
	const task = written.length > LONGEST_REPEATED_TASK ? "<the same task>" : written;
	const corrected = JSON.stringify({ ...rest, schema: schema && "<the same schema>", task, ...correction });
	const ended = earlierRuns.filter((run) => !run.parent && !isRunActive(run));
	const latest = ended.findLast(({ agent }) => agent === call.agent) ?? ended.at(-1);
	const lines =
		latest && call.sessionId && "sessionId" in correction
			? [
					`To follow up ${latest.handle} (${latest.description}), call subagent with ${JSON.stringify({ agent: latest.agent, sessionId: latest.handle, task })}`,
					`For new work, call subagent with ${corrected}`,
				]
			: [`Call subagent again with ${corrected}`];
	return new Error([errorMessage(error), ...lines].join("\n"), { cause: error });
}

/** The call for a `subagent_control` action that named no run, or none that exists. */
export function controlCallToMake(input: object, runs: RunView[]): string {
	const latest = runs.findLast((run) => !run.parent);
	return latest
		? `If you mean the latest run, ${latest.handle} (${latest.description}), call subagent_control with ${JSON.stringify({ ...input, sessionId: latest.handle })}`
		: 'No subagent has run in this session. To start one, call subagent with {"agent":"<name>","task":"<what to do>"}';
}
