// What a sandbox and a link to another machine add to a tool call, and many agents in a small Slurm.
import { spawn } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { startSlurm, startSshd } from "../test/support/engines.ts";
import { bash, call, delegate, together } from "../test/support/model.ts";
import { until } from "../test/support/sandbox.ts";
import { median, runHost, sandboxFor, timeCalls } from "./measure.ts";
import { OURS } from "./peers.ts";

const CALLS = 10;
const [AGENTS, CPUS] = [16, 2];
const TEXT = "a line\n".repeat(300);
const CASES = {
	"`bash`": () => bash("true"),
	"`read`": () => call("read", { path: "file.txt" }),
	"`write`, of what the file holds": () => call("write", { path: "file.txt", content: TEXT }),
	"A turn that adds a file": (index) => call("write", { path: `new${index}.txt`, content: String(Math.random()) }),
};

/** The model takes this long for each reply, and that time does not count. */
const slowly = (reply) => ({ ...reply, writeMs: 200 });
const ENV = { PI_SUBAGENT_REPEAT_LIMIT: "0", PI_SUBAGENT_RECORD: "false" };

async function toolCalls(box, rounds) {
	const ssh = await startSshd();
	const socket = join(ssh.folder, "shared");
	const shared = ssh.prefix.toSpliced(1, 0, "-S", socket);
	const master = spawn("ssh", ["-MN", ...shared.slice(1)], { stdio: "ignore" });
	const places = { here: "", boxed: "sandbox: workspace-write", far: `runOn: ${ssh.prefix.join(" ")}` };
	const samples = { ssh: [], here: [], boxed: [], far: [] };
	try {
		await until(() => existsSync(socket));
		for (const [name, fields] of Object.entries(places))
			box.agent(name, `isolation: worktree\ntools: read, write, bash\n${fields}`);
		for (let round = 0; round < rounds; round++) {
			console.error(`places, round ${round + 1}`);
			samples.ssh.push(await timeCalls(box, "here", Array(CALLS).fill(slowly(bash(`${shared.join(" ")} true`))), ENV));
			for (const name of Object.keys(places)) {
				const calls = Object.values(CASES).flatMap((make) =>
					Array.from({ length: CALLS }, (_, index) => slowly(make(index))),
				);
				samples[name].push(await timeCalls(box, name, calls, ENV));
			}
		}
	} finally {
		master.kill();
		await ssh.stop();
	}
	const [withSsh, without] = ["ssh", "here"].map((name) =>
		median(samples[name].flatMap(({ calls }) => calls.slice(0, CALLS))),
	);
	const base = withSsh - without;
	const row = (title, pick) => {
		const [here, ...others] = Object.keys(places).map((name) => median(samples[name].flatMap(pick)));
		const cells = others.map((ms) => `${(ms - here).toFixed(0)} ms (${((ms - here) / base).toFixed(2)}×)`);
		return `| ${title} | ${cells.join(" | ")} |`;
	};
	return [
		`| Added to (a new \`ssh\` over a shared connection: ${base.toFixed(0)} ms) | In the sandbox | Over loopback ssh |`,
		"|---|---|---|",
		...Object.keys(CASES).map((name, index) =>
			row(name, ({ calls }) => calls.slice(index * CALLS, (index + 1) * CALLS)),
		),
		row("A run's start, once", ({ start }) => start),
	].join("\n");
}

async function queue(box) {
	const slurm = await startSlurm(CPUS);
	const peak = { R: 0, PD: 0 };
	const timer = setInterval(() => {
		const jobs = slurm.jobs();
		for (const state of Object.keys(peak))
			peak[state] = Math.max(peak[state], jobs.filter((one) => one === state).length);
	}, 500);
	try {
		box.agent("builder", `runOn: ${JSON.stringify(slurm.prefix)}`);
		box.model.script({ build: [bash("sleep 2; echo built > built.txt")] });
		const calls = Array.from({ length: AGENTS }, () => delegate({ agent: "builder", task: "build" }));
		const env = { PI_SUBAGENT_MAX_CONCURRENCY: String(AGENTS) };
		const { host, requests } = await runHost(box, [together(...calls)], { env });
		const back = host.results().filter(({ status, files }) => status === "completed" && files.includes("built.txt"));
		const seconds = (requests[1].at - requests[0].answeredAt) / 1000;
		return `${AGENTS} agents through Slurm with ${CPUS} CPUs: at most ${peak.R} ran and ${peak.PD} waited, ${back.length} came back with their file in ${seconds.toFixed(0)} s, and ${readdirSync(slurm.temporary).length} folders were left there.`;
	} finally {
		clearInterval(timer);
		await slurm.stop();
	}
}

export async function places(rounds) {
	const box = await sandboxFor(OURS);
	try {
		box.git("init");
		box.write("file.txt", TEXT);
		return `${await toolCalls(box, rounds)}\n\n${await queue(box)}`;
	} finally {
		box.close();
	}
}
