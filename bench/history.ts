// A store of 10,000 sessions: what it adds to pi's start, and how long the history takes.
import { mkdirSync, writeFileSync } from "node:fs";
import { v7 } from "uuid";
import { delegate } from "../test/support/model.ts";
import { median, runHost, sandboxFor } from "./measure.ts";
import { OURS } from "./peers.ts";

const SESSIONS = 10_000;
const WITH_WORKTREE = 20;

/** Copies of a real record, all of this project, each with an answer of 1.5 kB. */
async function fillStore(box) {
	box.model.script({ seed: ["A line of a report of the usual length, with a path/to/file.ts in it.\n".repeat(22)] });
	await runHost(box, [delegate({ agent: "coder", task: "seed" })]);
	const record = box.record(box.sessions()[0]);
	for (let index = 1; index < SESSIONS; index++) {
		const [sessionId, calledAt] = [v7(), record.call.calledAt - index * 60_000];
		const times = { startedAt: new Date(calledAt).toISOString(), call: { ...record.call, calledAt } };
		mkdirSync(box.sessionPath(sessionId));
		const copy = { ...record, ...times, sessionId, description: `task number ${index}` };
		writeFileSync(box.sessionPath(sessionId, "run.json"), JSON.stringify(copy, null, "\t"));
		if (index <= WITH_WORKTREE) mkdirSync(`${box.agentDir}/subagent-worktrees/${sessionId}`, { recursive: true });
	}
}

/** In a pi that has a UI, since only that looks for unapplied work: the time until it answers, and that of each command. */
async function timeSession(box, commands = []) {
	let last = performance.now();
	const host = box.start(["--mode", "rpc", "--no-session"], { stdin: "pipe" });
	const times = [];
	for (const [id, request] of [
		{ type: "get_state" },
		...commands.map((message) => ({ type: "prompt", message })),
	].entries()) {
		host.process.stdin.write(`${JSON.stringify({ id: String(id), ...request })}\n`);
		while (!host.events.some((event) => event.id === String(id)))
			await new Promise((done) => host.process.stdout.once("data", done));
		times.push(performance.now() - last);
		last = performance.now();
	}
	host.process.stdin.end();
	await host.exited;
	if (commands.length > 0 && !host.stdout.includes("task number 4242")) throw new Error(`No history: ${host.stdout}`);
	return times;
}

export async function history(rounds) {
	const [bare, empty, full] = await Promise.all([undefined, OURS, OURS].map(sandboxFor));
	const samples = [];
	try {
		await fillStore(full);
		for (let round = 0; round <= rounds; round++) {
			const [[base], [withNone]] = [await timeSession(bare), await timeSession(empty)];
			const [start, first, search] = await timeSession(full, ["/agents history", "/agents history number 4242"]);
			const began = performance.now();
			await full.start(["-p", "/agents history"]).exited;
			if (round > 0) samples.push({ base, withNone, start, first, search, whole: performance.now() - began });
		}
	} finally {
		for (const box of [bare, empty, full]) box.close();
	}
	const rows = {
		base: "Bare pi's start",
		withNone: "The start with no stored session",
		start: "The start with 10,000",
		first: "`/agents history`, as the first command",
		search: "A search after that",
		whole: '`pi -p "/agents history"`, with pi\'s start and exit',
	};
	const line = ([key, name]) =>
		`| ${name} | ${median(samples.map((one) => one[key])).toFixed(0)} ms (${median(samples.map((one) => one[key] / one.base)).toFixed(2)}×) |`;
	return ["| Case | Time |", "|---|---|", ...Object.entries(rows).map(line)].join("\n");
}
