/** Decides what is stored about a session as a whole, and so holds for its later calls too. */
import type { SessionFacts } from "../store/record.ts";
import { oneLine, truncateText } from "../util/text.ts";
import type { CallerContext, SubagentCall } from "./caller.ts";
import { limitsForSubagents } from "./grants.ts";
import type { CallTarget } from "./target.ts";

/** How many characters of each task are stored in `run.json` for searching the history. */
const SEARCHABLE_TASK_CHARS = 500;

export function planSessionFacts(
	{ pi, job }: CallerContext,
	call: SubagentCall,
	target: CallTarget,
	isolated: boolean,
): SessionFacts {
	const { sessionId, stored, agent, hasAgent, project, cwd } = target;
	const earlier = stored?.record;
	return {
		sessionId,
		agent: earlier?.agent ?? agent.name,
		project: earlier?.project ?? { cwd: project.cwd, ownsAgent: agent.source.scope === "project" },
		cwd,
		createdAt: earlier?.createdAt ?? new Date().toISOString(),
		tasks: truncateText(
			[earlier?.tasks ?? [], oneLine(call.task, SEARCHABLE_TASK_CHARS)].flat().join("\n"),
			4 * SEARCHABLE_TASK_CHARS,
		),
		fork: call.fork ? { at: Date.now(), hostTools: pi.getActiveTools(), hasAgent } : earlier?.fork,
		inherited: stored ? earlier?.inherited : job && limitsForSubagents(job.grant, call.fork === true),
		terms: call.check || call.schema ? { check: call.check, schema: call.schema } : undefined,
		allowedTools: earlier?.allowedTools,
		skillFields: call.skillFields ?? earlier?.skillFields,
		isolated,
	};
}
