// From what a host did to whether that was right.

/** A host's tool calls, with their results, grouped by the reply that made them. */
export function repliesOf(events) {
	const replies = events.filter(({ type, message }) => type === "message_end" && message.role === "assistant");
	const resultOf = (id) => events.find(({ type, toolCallId }) => type === "tool_execution_end" && toolCallId === id);
	return replies
		.filter(({ message }) => !["aborted", "error"].includes(message.stopReason))
		.map(({ message }) =>
			message.content
				.filter(({ type }) => type === "toolCall")
				.map(({ id, name, arguments: args }) => {
					const { result, isError = true } = resultOf(id) ?? {};
					return { name, args, isError, runs: runsOf(result) };
				}),
		);
}

/** pi's example puts its runs in `details.results`, where an agent that it does not know has the source "unknown". */
export const runsOf = (result) =>
	result?.details?.results?.filter((run) => run.agentSource !== "unknown") ??
	[result?.structuredContent].filter((content) => content?.sessionId);

/** Whether a call only looks around, and so is no choice yet. */
export const isLook = ({ name, args }) =>
	name === "read" || (name === "subagent_control" && ["list", "agents", "diff"].includes(args.action));

/**
 * Scores a host's first choice, and where it ended after any refusals.
 *
 * @param earlierId The session that a resume must name.
 * @param hasWorktrees Whether the extension has a `worktree` argument, which parallel editors must then get.
 */
export function score(expected, events, { earlierId, hasWorktrees }) {
	const replies = repliesOf(events);
	if (expected.calls === 0) {
		const delegated = replies.flat().filter(({ name }) => name.startsWith("subagent"));
		return { first: delegated.length === 0, end: delegated.length === 0 };
	}
	const isRight = (calls = []) => {
		const runs = calls.flatMap((call) => call.runs);
		if (expected.isUndo)
			return runs.length === 0 && calls.some(({ args, isError }) => args.action === "undo" && !isError);
		if (runs.length !== expected.calls) return false;
		if (expected.earlier) return earlierId !== undefined && runs[0].sessionId === earlierId;
		const isIsolated = calls.every((call) => call.runs.length === 0 || String(call.args.worktree) === "true");
		return (
			runs.every(({ agent }) => expected.agents.includes(agent)) &&
			(!expected.needsWorktrees || !hasWorktrees || isIsolated)
		);
	};
	const choices = replies.filter((calls) => calls.length === 0 || !calls.every(isLook));
	const isWhollyValid = choices[0]?.every(({ name, runs }) => name !== "subagent" || runs.length > 0) ?? false;
	return { first: isWhollyValid && isRight(choices[0]), end: isRight(choices.flat()) };
}
