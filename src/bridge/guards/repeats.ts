/** Detects an agent that is stuck in a loop, making the same tool calls with the same results, and ends its run. */
import { createHash } from "node:crypto";
import { contentText, type ToolCall, type ToolResultMessage } from "@earendil-works/pi-ai";
import { describeToolCall, SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { isRecord, joinFirstItems } from "../../util/text.ts";
import type { BridgeContext } from "../bridge-context.ts";
import { fingerprintFiles, isPollingCommand, mayCommandChangeFiles } from "./command-progress.ts";

/** The most rounds of tool calls that a detected loop can consist of. */
const LONGEST_CYCLE = 3;
const WAITING_TOOL = /(^|_)(sleep|wait|poll|watch)(_|$)/i;

type RoundToolCall = Pick<ToolCall, "id" | "name"> & { arguments: Record<string, unknown> };
type RoundToolResult = Pick<ToolResultMessage, "toolCallId" | "toolName" | "content"> & {
	details?: unknown;
	isError?: boolean;
	/** How long a shell command ran. */
	seconds?: number;
};

/** The tool calls of one assistant message together with their results, reduced to what loop detection compares. */
export interface ToolCallRound {
	/** A hash of the tool calls' names, arguments and results, which does not depend on their order. */
	fingerprint: string;
	labels: string[];
	/** Whether one of the round's tool calls sleeps or waits, which makes repeating it polling and not a loop. */
	waits: boolean;
	/** The round's successful shell commands that may have changed files, which their output need not show. */
	writingCommands: string[];
}

/**
 * Warns an agent that repeats identical tool calls with identical results, and then ends its run.
 * @param limit The number of repetitions that ends the run. The agent is warned at half as many.
 */
export function stopRepeatedToolCalls({ pi, ctx, link, job }: BridgeContext, limit: number): void {
	let rounds: ToolCallRound[] = [];
	let calls: ToolCall[] = [];
	let results: RoundToolResult[] = [];
	/**
	 * The tool calls that codemode scripts made during the current assistant message. They count towards its fingerprint,
	 * because a script's own output may hide that their results changed.
	 */
	let scriptRounds: ToolCallRound[] = [];
	let isWarned = false;
	const warnAt = Math.max(Math.ceil(limit / 2), 2);
	const secondsByCall = new Map<string, number>();
	const startedAt = Date.now();
	/** The fingerprint of the files, and how many repetitions had been counted when it was taken. */
	let files: { times: number; fingerprint?: string } | undefined;

	/**
	 * Whether repeated commands have changed files since their previous repetition, or may have, as on another machine.
	 * Files are read only from just before the warning, and once for each repetition: a cycle may undo its own changes.
	 */
	const isChangingFiles = (times: number, commands: string[]): boolean => {
		if (times < Math.max(warnAt - 1, 2) || commands.length === 0) files = undefined;
		else if (times !== files?.times) {
			const before = files?.fingerprint;
			files = { times, fingerprint: job.runOn ? undefined : fingerprintFiles(ctx.cwd, commands, startedAt) };
			return !files.fingerprint || (before !== undefined && before !== files.fingerprint);
		}
		return false;
	};

	pi.on("tool_result", (event) => {
		const { toolCallId: id, toolName: name, input, structuredContent, isError } = event;
		// pi reports no running time for a command that reached its `timeout`, so the timeout stands in for it.
		const seconds = Number(
			isRecord(structuredContent) ? structuredContent.wall_time_seconds : isError && input.timeout,
		);
		if (event.parentToolCallId)
			scriptRounds.push(toolCallRoundOf([{ id, name, arguments: input }], [{ ...event, seconds }]));
		else secondsByCall.set(id, seconds);
	});

	pi.on("message_end", ({ message }) => {
		// A user or steering message gives the agent new information, so the count of repetitions starts again.
		if (message.role === "user") rounds = [];
		if (message.role === "assistant")
			[calls, results] = [message.content.filter((block) => block.type === "toolCall"), []];
		if (message.role !== "toolResult") return undefined;
		if (results.push({ ...message, seconds: secondsByCall.get(message.toolCallId) }) !== calls.length) return undefined;
		secondsByCall.clear();

		rounds = [...rounds.slice(-LONGEST_CYCLE * limit), toolCallRoundOf(calls, results, scriptRounds)];
		scriptRounds = [];
		const { times, labels, writingCommands } = findLongestRepetition(rounds);
		if (isChangingFiles(times, writingCommands)) {
			[rounds, isWarned] = [[], false];
			return undefined;
		}
		const repetition = `${joinFirstItems(
			labels.map((label) => `\`${label}\``),
			LONGEST_CYCLE,
		)} ${times} times with the same result`;
		if (times >= Math.max(limit, 2)) link.reachLimit(`It repeated ${repetition} (PI_SUBAGENT_REPEAT_LIMIT).`);
		const wasWarned = isWarned;
		isWarned = times >= warnAt;
		if (!isWarned || wasWarned || link.limit !== undefined) return undefined;
		const text = `\nYou have repeated ${repetition}. Do something else, or end with what you have. At ${limit} times you are stopped.`;
		return { message: { ...message, content: [...message.content, { type: "text", text }] } };
	});
}

/**
 * Counts how often the latest round of tool calls, or the latest cycle of rounds, has been repeated in a row. A cycle
 * that waits is polling and not a loop, so it is not counted.
 */
export function findLongestRepetition(rounds: ToolCallRound[]): {
	times: number;
	labels: string[];
	writingCommands: string[];
} {
	let longest = { times: 1, labels: [] as string[], writingCommands: [] as string[] };
	for (let length = 1; length <= LONGEST_CYCLE; length++) {
		const cycle = rounds.slice(-length);
		const brokenAt = rounds.findLastIndex(
			({ fingerprint }, index) => index + length < rounds.length && fingerprint !== rounds[index + length]?.fingerprint,
		);
		const times = Math.floor((rounds.length - brokenAt - 1) / length);
		if (times > longest.times && !cycle.some(({ waits }) => waits))
			longest = {
				times,
				labels: [...new Set(cycle.flatMap(({ labels }) => labels))],
				writingCommands: cycle.flatMap(({ writingCommands }) => writingCommands),
			};
	}
	return longest;
}

export function toolCallRoundOf(
	calls: RoundToolCall[],
	results: RoundToolResult[],
	scriptRounds: ToolCallRound[] = [],
): ToolCallRound {
	const resultOf = (id: string): RoundToolResult | undefined => results.find(({ toolCallId }) => toolCallId === id);
	const parts = calls.map(({ id, name, arguments: input }) => {
		const result = resultOf(id);
		return JSON.stringify([name, Object.entries(input).sort(), result && comparablePartOf(result)]);
	});
	return {
		fingerprint: createHash("sha256")
			.update([...parts, ...scriptRounds.map((round) => round.fingerprint)].sort().join())
			.digest("hex"),
		labels: calls.map(({ name, arguments: input }) => describeToolCall(name, input)),
		waits:
			scriptRounds.some((round) => round.waits) ||
			calls.some(({ id, name, arguments: { command } }) =>
				SHELL_TOOLS.includes(name) ? isPollingCommand(String(command), resultOf(id)?.seconds) : WAITING_TOOL.test(name),
			),
		writingCommands: calls
			.filter(({ id, name }) => SHELL_TOOLS.includes(name) && !resultOf(id)?.isError)
			.map(({ arguments: { command } }) => String(command))
			.filter(mayCommandChangeFiles)
			.concat(scriptRounds.flatMap((round) => round.writingCommands)),
	};
}

/**
 * The part of a tool result that loop detection compares. It omits what differs on every call regardless of the
 * outcome: a subagent's session ID, a log file's name and a script's running time.
 */
function comparablePartOf({ toolName, content, details }: RoundToolResult): unknown {
	if (toolName === "subagent" && isRecord(details) && "status" in details)
		return [details.status, details.summary, details.fileCount];
	const images = content.filter((block) => block.type === "image");
	return [contentText(content).replace(/Full output: \S+|^Wall time:? [\d.]+ seconds$/gm, ""), images];
}
