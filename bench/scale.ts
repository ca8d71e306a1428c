// How time and memory grow with the number of calls, a child's output and a session's size.
import { appendFileSync } from "node:fs";
import { bash, delegate, together } from "../test/support/model.ts";
import { parseLines } from "../test/support/sandbox.ts";
import { memoryOf, runHost, sandboxFor, totalMemory } from "./measure.ts";
import { OURS } from "./peers.ts";

const MEGABYTE = "0123456789abcde\n".repeat(62_500);

async function manyCalls(box, count) {
	const peak = { memory: 0, children: 0 };
	const sample = () => {
		peak.memory = Math.max(peak.memory, totalMemory(box));
		peak.children = Math.max(peak.children, box.children().length);
	};
	const timer = setInterval(sample, 500);
	const { requests } = await runHost(box, [
		together(...Array.from({ length: count }, () => delegate({ agent: "explore", task: "look" }))),
	]);
	clearInterval(timer);
	const each = (requests[1].at - requests[0].answeredAt) / count;
	return `| ${count} calls in one message | ${each.toFixed(0)} ms a call; at most ${peak.children} children and ${peak.memory.toFixed(0)} MB in all |`;
}

async function largeOutput(box, megabytes) {
	box.model.script({ stream: [{ text: MEGABYTE.repeat(megabytes), pieceLength: 65_536 }] });
	let [pid, peak] = [0, 0];
	const measure = () => {
		peak = memoryOf(pid, "status", "VmHWM");
		return "done";
	};
	await runHost(box, [delegate({ agent: "explore", task: "stream" }), measure], {
		onStart: (host) => (pid = host.process.pid),
	});
	return `| A child streams ${megabytes} MB | the host's memory peaks at ${peak.toFixed(0)} MB |`;
}

async function largeResume(box, megabytes) {
	box.model.script({ seed: [bash("true")], resume: [] });
	const { host } = await runHost(box, [delegate({ agent: "verifier", task: "seed" })]);
	const { sessionId } = host.results()[0];
	const path = box.sessionPath(sessionId, "session.jsonl");
	const entries = parseLines(box.read(path));
	const [user, answer] = ["user", "assistant"].map((role) => entries.findLast((entry) => entry.message?.role === role));
	let parentId = entries.at(-1).id;
	// Turns of 50 kB, pi's limit for a tool's output.
	for (let turn = 0; turn < megabytes * 20; turn++) {
		const long = { ...user, message: { ...user.message, content: MEGABYTE.slice(0, 47_000) } };
		for (const [entry, id] of [
			[long, `u${turn}`],
			[answer, `a${turn}`],
		]) {
			appendFileSync(path, `${JSON.stringify({ ...entry, id, parentId })}\n`);
			parentId = id;
		}
	}
	const { requests } = await runHost(box, [delegate({ sessionId, task: "resume" })]);
	return `| Resuming a ${megabytes} MB session | ${(box.model.of("resume")[0].at - requests[0].answeredAt).toFixed(0)} ms to the child's first request |`;
}

export async function scale() {
	const box = await sandboxFor(OURS);
	const rows = ["| Case | Result |", "|---|---|"];
	try {
		await runHost(box, [delegate({ task: "fill the compile caches" })]);
		for (const [measure, sizes] of [
			[manyCalls, [8, 80]],
			[largeOutput, [10, 100]],
			[largeResume, [5, 25, 50]],
		]) {
			for (const size of sizes) {
				console.error(`${measure.name} ${size}`);
				rows.push(await measure(box, size));
			}
		}
	} finally {
		box.close();
	}
	return rows.join("\n");
}
