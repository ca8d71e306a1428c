/** Ends an agent that makes the same calls over and over, with the same results. */
import { createHash } from "node:crypto";
import { contentText, type ToolCall, type ToolResultMessage } from "@earendil-works/pi-ai";
import { describeTool, SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { isRecord, someOf } from "../../util/text.ts";
import type { Scope } from "../scope.ts";

const LONGEST_CYCLE = 3;
const SLEEP = /(^|[;&|({\n]|\b(do|then|else))\s*(\S*\/)?(sleep|start-sleep)\s/i;
const WAITING_TOOL = /(^|_)(sleep|wait)(_|$)/i;

type Call = Pick<ToolCall, "id" | "name"> & { arguments: Record<string, unknown> };
type Result = Pick<ToolResultMessage, "toolCallId" | "toolName" | "content"> & { details?: unknown };

/** One reply's calls with their results. */
export interface Round {
	fingerprint: string;
	labels: string[];
	waits: boolean;
}

/** @param limit How many times over is too many. At half as many, the agent is told. */
export function stopRepeats({ pi, link }: Scope, limit: number): void {
	let rounds: Round[] = [];
	let calls: ToolCall[] = [];
	let results: ToolResultMessage[] = [];
	/** The calls that the present reply's scripts have made, whose results it may not pass on. */
	let inner: Round[] = [];
	let isWarned = false;

	pi.on("tool_result", ({ parentToolCallId, toolCallId: id, toolName: name, input, content, details }) => {
		if (parentToolCallId)
			inner.push(roundOf([{ id, name, arguments: input }], [{ toolCallId: id, toolName: name, content, details }]));
	});

	pi.on("message_end", ({ message }) => {
		// A message from outside gives it something new to go on.
		if (message.role === "user") rounds = [];
		if (message.role === "assistant")
			[calls, results] = [message.content.filter((block) => block.type === "toolCall"), []];
		if (message.role !== "toolResult" || results.push(message) !== calls.length) return undefined;

		rounds = [...rounds.slice(-LONGEST_CYCLE * limit), roundOf(calls, results, inner)];
		inner = [];
		const { times, labels } = longestRepetition(rounds);
		const what = `${someOf(
			labels.map((label) => `\`${label}\``),
			LONGEST_CYCLE,
		)} ${times} times with the same result`;
		if (times >= Math.max(limit, 2)) link.reachLimit(`It repeated ${what} (PI_SUBAGENT_REPEAT_LIMIT).`);
		const wasWarned = isWarned;
		isWarned = times >= Math.max(Math.ceil(limit / 2), 2);
		if (!isWarned || wasWarned || link.limit !== undefined) return undefined;
		const text = `\nYou have repeated ${what}. Do something else, or end with what you have. At ${limit} times you are stopped.`;
		return { message: { ...message, content: [...message.content, { type: "text", text }] } };
	});
}

/** How many times over the latest rounds repeat, alone or as a cycle. A cycle that sleeps is polling, and no loop. */
export function longestRepetition(rounds: Round[]): { times: number; labels: string[] } {
	let longest = { times: 1, labels: [] as string[] };
	for (let length = 1; length <= LONGEST_CYCLE; length++) {
		const cycle = rounds.slice(-length);
		const brokenAt = rounds.findLastIndex(
			({ fingerprint }, index) => index + length < rounds.length && fingerprint !== rounds[index + length]?.fingerprint,
		);
		const times = Math.floor((rounds.length - brokenAt - 1) / length);
		if (times > longest.times && !cycle.some(({ waits }) => waits))
			longest = { times, labels: [...new Set(cycle.flatMap(({ labels }) => labels))] };
	}
	return longest;
}

export function roundOf(calls: Call[], results: Result[], inner: Round[] = []): Round {
	const parts = calls.map(({ id, name, arguments: input }) => {
		const result = results.find(({ toolCallId }) => toolCallId === id);
		return JSON.stringify([name, Object.entries(input).sort(), result && gistOf(result)]);
	});
	return {
		fingerprint: createHash("sha256")
			.update([...parts, ...inner.map((round) => round.fingerprint)].sort().join())
			.digest("hex"),
		labels: calls.map(({ name, arguments: input }) => describeTool(name, input)),
		waits:
			inner.some((round) => round.waits) ||
			calls.some(({ name, arguments: { command } }) =>
				SHELL_TOOLS.includes(name) ? SLEEP.test(String(command)) : WAITING_TOOL.test(name),
			),
	};
}

/** A result without what differs each time whatever happened: a session's ID, the name of a log, a script's time. */
function gistOf({ toolName, content, details }: Result): unknown {
	if (toolName === "subagent" && isRecord(details) && "status" in details)
		return [details.status, details.summary, details.fileCount];
	const images = content.filter((block) => block.type === "image");
	return [contentText(content).replace(/Full output: \S+|^Wall time:? [\d.]+ seconds$/gm, ""), images];
}
