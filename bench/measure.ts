// One measurement is one fresh host, timed at the scripted model's end of the wire.
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { delegate } from "../test/support/model.ts";
import { createSandbox } from "../test/support/sandbox.ts";

export const TASK = `bench task: ${"say that you are done. ".repeat(20)}`.trim();

export const ANSWER = "the child's answer";
export const PAUSE_MS = 2000;

export function median(values) {
	const sorted = values.toSorted((a, b) => a - b);
	return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** The median of `times`, and the median of their ratios to the `baseline` of the same round. */
export function timeAndRatio(times, baseline) {
	const ratio = median(times.map((time, round) => time / baseline[round]));
	return `${median(times).toFixed(0)} ms (${ratio.toFixed(2)}×)`;
}

export const table = (head, rows) =>
	[head, head.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");

export async function sandboxFor(contender) {
	const box = await createSandbox({ packages: contender ? [contender.source] : [] });
	// Without this, an extension's child would look for `pi` on the machine's own PATH.
	box.env.PATH = `${new URL("../node_modules/.bin", import.meta.url).pathname}:${box.env.PATH}`;
	return box;
}

/** Makes the project one that has never delegated. */
export const forgetDelegations = (box) =>
	rmSync(join(box.agentDir, "subagent-projects"), { recursive: true, force: true });

/** A field of /proc/<pid>/<file> in MB, or NaN where there is no /proc. */
export function memoryOf(pid, file, field) {
	try {
		return Number(new RegExp(`^${field}:\\s+(\\d+)`, "m").exec(readFileSync(`/proc/${pid}/${file}`, "utf8"))[1]) / 1024;
	} catch {
		return Number.NaN;
	}
}

/** Shared pages are split between their users, so the sum counts each once. */
export const totalMemory = (box) =>
	box.processes().reduce((sum, { pid }) => sum + (memoryOf(pid, "smaps_rollup", "Pss") || 0), 0);

export async function runHost(box, replies, { env, onStart } = {}) {
	box.model.requests.length = 0;
	box.model.script({ "host prompt": replies });
	const began = performance.now();
	const host = box.start(["--mode", "json", "--no-session", "host prompt"], { env });
	onStart?.(host);
	await host.exited;
	const requests = box.model.of("host prompt");
	const failed = host.events.find((event) => event.type === "tool_execution_end" && event.isError);
	if (host.code !== 0 || failed || requests.length === 0)
		throw new Error(`The host failed: ${host.stderr} ${JSON.stringify(failed)}`);
	return { host, requests, startMs: requests[0].at - began, bytes: requests[0].bytes };
}

/**
 * For each delegation of one session, two seconds apart: from the end of the host's call to the child's first request, and
 * from its answer to the host's next request.
 */
export async function overheads(box, replies, childReply = ANSWER, firstReplyMs = 0) {
	box.model.script({ [TASK]: [childReply], [`Task: ${TASK}`]: [childReply] });
	const { requests } = await runHost(
		box,
		replies.map((reply, index) => () => delay(index === 0 ? firstReplyMs : PAUSE_MS, reply)),
	);
	const children = box.model.requests.filter((request) => !requests.includes(request));
	const turns = replies.flatMap(({ calls }, turn) => (calls[0].name === "bash" ? [] : turn));
	if (children.length !== turns.length || !turns.every((turn) => requests[turn + 1].last.includes(ANSWER)))
		throw new Error(`${turns.length} calls made ${children.length} requests. Last result: ${requests.at(-1).last}`);
	return children.map((child, index) => {
		const [called, next] = requests.slice(turns[index]);
		const [inbound, outbound] = [child.at - called.answeredAt, next.at - child.answeredAt];
		return { inbound, outbound, total: inbound + outbound };
	});
}

/** The time until a child's first request and, for each of its calls, from the model's answer to its next request. */
export async function timeCalls(box, agent, calls, env) {
	box.model.script({ work: calls });
	const [called] = (await runHost(box, [delegate({ agent, task: "work" })], { env })).requests;
	const requests = box.model.of("work");
	return {
		start: requests[0].at - called.answeredAt,
		calls: calls.map((_, index) => requests[index + 1].at - requests[index].answeredAt),
	};
}
