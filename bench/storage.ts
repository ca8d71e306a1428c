// What a worktree of a large project costs, and what the archive keeps of a large file that keeps changing.
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { kilobytes, sh } from "../test/support/files.ts";
import { bash, delegate } from "../test/support/model.ts";
import { median, runHost, sandboxFor } from "./measure.ts";
import { OURS } from "./peers.ts";
import { fill } from "./recording.ts";

const APPENDS = 12;
const PROJECTS = {
	"50,000 files, and 20,000 in `node_modules`"(box) {
		fill(box, 50_000);
		for (let index = 0; index < 20_000; index++)
			box.write(`node_modules/p${Math.floor(index / 40)}/f${index}.js`, `// line of ${index}\n`.repeat(150));
	},
	"500 files, and a venv with pip"(box) {
		fill(box, 500);
		sh(box, "python3 -m venv .venv && echo .venv >> .git/info/exclude");
	},
};

/** The time before a child's first request, and the time after its answer. */
async function timeCall(box, args, replies) {
	box.model.script({ work: [...replies, "done"] });
	const { host, requests } = await runHost(box, [delegate({ agent: "coder", task: "work", ...args })]);
	const ofChild = box.model.of("work");
	const [before, after] = [ofChild[0].at - requests[0].answeredAt, requests[1].at - ofChild.at(-1).answeredAt];
	return { before, after, sessionId: host.results()[0].sessionId };
}

const seconds = (ms) => `${(ms / 1000).toFixed(1)} s`;

export async function worktrees(rounds) {
	const rows = [];
	for (const [name, create] of Object.entries(PROJECTS)) {
		const box = await sandboxFor(OURS);
		try {
			create(box);
			const times = [];
			for (let round = 0; round <= rounds; round++) {
				times.push(await timeCall(box, { worktree: true }, [bash("echo more >> p0/d0/f0.js")]));
				await box.start(["-p", `/agents discard ${times.at(-1).sessionId}`]).exited;
			}
			const later = (key) => seconds(median(times.slice(1).map((time) => time[key])));
			rows.push(`| ${name} | ${seconds(times[0].before)} | ${later("before")} | ${later("after")} |`);
		} finally {
			box.close();
		}
	}
	return ["| A worktree of | The project's first | A later one | Saving its work |", "|---|---|---|---|", ...rows].join(
		"\n",
	);
}

export async function archive() {
	const rows = [];
	const append = (index) => bash(`echo ${index} >> data.db`);
	const cases = {
		"One run": [Array.from({ length: APPENDS }, (_, index) => append(index))],
		"A run each": Array(APPENDS).fill([append(0)]),
	};
	for (const [name, runs] of Object.entries(cases)) {
		const box = await sandboxFor(OURS);
		try {
			box.write("data.db", randomBytes(10e6));
			const times = [];
			for (const replies of runs) times.push((await timeCall(box, {}, replies)).after);
			const [kept, sessions] = ["changes", "sessions"].map(
				(folder) => (kilobytes(box, join(box.agentDir, `subagent-${folder}`)) * 1024) / 1e6,
			);
			rows.push(`| ${name} | ${kept.toFixed(0)} MB | ${sessions.toFixed(1)} MB | ${seconds(median(times))} |`);
		} finally {
			box.close();
		}
	}
	return [
		`| ${APPENDS} appends to a 10 MB file | The archive | The sessions | From the answer to the result |`,
		"|---|---|---|---|",
		...rows,
	].join("\n");
}
