// What recording adds to a command, beside `git status` in the same project.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { kilobytes } from "../test/support/files.ts";
import { bash, call } from "../test/support/model.ts";
import { median, sandboxFor, timeCalls } from "./measure.ts";
import { OURS } from "./peers.ts";

const CALLS = 10;
const CASES = {
	"A command that changes nothing": () => bash("true"),
	"A command that changes a file": (index) => bash(`echo ${Math.random()} >> p0/d0/f${index}.js`),
	"A command that adds a file": () => bash(`echo x > p0/d1/${Math.random()}.js`),
	"A `write`": (index) => call("write", { path: `p0/d2/w${index}.js`, content: String(Math.random()) }),
	"A `read`": () => call("read", { path: ".gitignore" }),
};

export function fill(box, count) {
	for (let index = 0; index < count; index++)
		box.write(
			`p${Math.floor(index / 500)}/d${Math.floor(index / 20)}/f${index}.js`,
			`// line of ${index}\n`.repeat(150),
		);
	box.write(".gitignore", "node_modules/\n*.log\n");
	box.write("node_modules/package/index.js", "");
	box.git("init");
	box.git("add", ".");
	box.git("-c", "gc.auto=0", "commit", "--quiet", "-m", "files");
}

const timeRecorded = async (box, calls, isRecorded) =>
	(await timeCalls(box, "coder", calls, { PI_SUBAGENT_RECORD: String(isRecorded), PI_SUBAGENT_REPEAT_LIMIT: "0" }))
		.calls;

function timeStatus(box) {
	const began = performance.now();
	execFileSync("git", ["status"], { cwd: box.project, env: box.env });
	return performance.now() - began;
}

async function measure(count, rounds) {
	const box = await sandboxFor(OURS);
	try {
		fill(box, count);
		await timeRecorded(box, [bash("true")], false);
		const [first] = await timeRecorded(box, [bash("true")], true);
		const megabytes = kilobytes(box, join(box.agentDir, "subagent-changes")) / 1024;
		const calls = () =>
			Object.values(CASES).flatMap((make) => Array.from({ length: CALLS }, (_, index) => make(index)));
		const [status, off, on] = [[], [], []];
		for (let round = 0; round < rounds; round++) {
			console.error(`recording ${count}, round ${round + 1}`);
			status.push(...Array.from({ length: CALLS }, () => timeStatus(box)));
			off.push(await timeRecorded(box, calls(), false));
			on.push(await timeRecorded(box, calls(), true));
		}
		const added = (pick) => median(on.flatMap(pick)) - median(off.flatMap(pick));
		const cell = (ms) => `${ms.toFixed(0)} ms (${(ms / median(status)).toFixed(1)}×)`;
		return {
			"`git status`": cell(median(status)),
			...Object.fromEntries(
				Object.keys(CASES).map((name, index) => [
					name,
					cell(added((times) => times.slice(index * CALLS, (index + 1) * CALLS))),
				]),
			),
			"A run's first command": cell(added((times) => times[0])),
			"A project's first command": `${(first / 1000).toFixed(1)} s, ${megabytes.toFixed(0)} MB`,
		};
	} finally {
		box.close();
	}
}

export async function recording(rounds) {
	const [small, large] = [await measure(5000, rounds), await measure(50_000, rounds)];
	const rows = Object.keys(small).map((name) => `| ${name} | ${small[name]} | ${large[name]} |`);
	return ["| Added by recording | 5,000 files | 50,000 files |", "|---|---|---|", ...rows].join("\n");
}
