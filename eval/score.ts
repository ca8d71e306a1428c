// From what a host did to whether that was right.

/** The `subagent` calls of a host's last prompt, each with whether the extension took it. */
export function callsOf(events) {
	const started = events.filter(({ type, toolName }) => type === "tool_execution_start" && toolName === "subagent");
	return started.map(({ toolCallId, args }) => {
		const { result } =
			events.find((event) => event.type === "tool_execution_end" && event.toolCallId === toolCallId) ?? {};
		// pi's example puts its runs in `details.results`, where an agent that it does not know has the source "unknown".
		const runs =
			result?.details?.results?.filter((run) => run.agentSource !== "unknown") ??
			[result?.structuredContent].filter(Boolean);
		return { args, runs, isValid: runs.length > 0 };
	});
}

/** @param earlierId The session that a resume must name. */
export function isRight(expected, events, earlierId) {
	if (expected.calls === 0) return !events.some(({ toolName }) => toolName?.startsWith("subagent"));
	const calls = callsOf(events);
	const runs = calls.flatMap((call) => call.runs);
	if (!calls.every((call) => call.isValid) || runs.length !== expected.calls) return false;
	return runs.every((run) =>
		expected.earlier ? earlierId !== undefined && run.sessionId === earlierId : expected.agents.includes(run.agent),
	);
}
