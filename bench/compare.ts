// The four extensions side by side. Each round measures every one, so that a slow minute of the machine hits all alike.
import { join } from "node:path";
import { median, overhead, runHost, sandboxFor, totalMemory } from "./measure.ts";
import { CONTENDERS, EXAMPLE, OURS } from "./peers.ts";

const WRITE_MS = 3000;
const STARTS_PER_ROUND = 3;

/** Files of the usual size and shape: most in Claude Code's dialect, and some in OpenCode's and Codex's. */
function installAgents(box, count) {
	const body = "You are a specialist. Follow the checklist below, and report what you found.\n".repeat(80);
	for (let index = 0; index < count; index++) {
		const description = `Use this agent for work of kind ${index}, when it needs a specialist's review or a careful design.`;
		if (index % 10 === 0) {
			const fields = `name = "a${index}"\ndescription = "${description}"\nsandbox_mode = "read-only"`;
			box.write(
				join(box.home, `.codex/agents/a${index}.toml`),
				`${fields}\ndeveloper_instructions = """\n${body}"""\n`,
			);
		} else if (index % 10 === 1) {
			const fields = `description: ${description}\nmode: subagent\ntools:\n  write: false\n  bash: false`;
			box.write(join(box.home, `.config/opencode/agent/a${index}.md`), `---\n${fields}\n---\n${body}`);
		} else {
			const fields = `name: a${index}\ndescription: "${description}"\ntools: Read, Write, Edit, Bash, Glob, Grep\nmodel: sonnet`;
			box.write(join(box.home, `.claude/agents/group${index % 7}/a${index}.md`), `---\n${fields}\n---\n${body}`);
		}
	}
}

async function memoryDuringRun(box, contender) {
	let megabytes = 0;
	await overhead(box, contender, 0, () => {
		megabytes = totalMemory(box);
		return "the child's answer";
	});
	return megabytes;
}

/** A start is short beside the machine's noise, so it is measured more often than a call. */
async function measureStarts(all, changed, rounds) {
	for (let round = 0; round <= rounds; round++) {
		console.error(round === 0 ? "Warming up" : `Starts: round ${round} of ${rounds}`);
		changed.box.agent("edited", "", { body: `Edited in round ${round}.` });
		for (const { box, samples } of all) {
			const { startMs, bytes } = await runHost(box, []);
			if (round > 0) record(samples, { startMs, bytes });
		}
	}
}

async function measureCalls(subjects, rounds) {
	for (let round = 0; round <= rounds; round++) {
		console.error(round === 0 ? "Warming up" : `Calls: round ${round} of ${rounds}`);
		for (const { box, contender, samples } of subjects) {
			const { inbound, outbound, total: written } = await overhead(box, contender, WRITE_MS);
			const { total: cold } = await overhead(box, contender, 0);
			if (round > 0) record(samples, { inbound, outbound, written, cold });
			if (round > 0 && round <= 3) record(samples, { memory: await memoryDuringRun(box, contender) });
		}
	}
}

function record(samples, figures) {
	for (const [key, value] of Object.entries(figures)) samples[key] = [...(samples[key] ?? []), value];
}

export async function compare(rounds) {
	const prepare = async (contender) => ({ contender, box: await sandboxFor(contender), samples: {} });
	const all = await Promise.all([undefined, OURS, OURS, ...CONTENDERS].map(prepare));
	const [bare, crowded, changed, ...subjects] = all;
	try {
		for (const { box } of [crowded, changed]) installAgents(box, 1000);
		for (const { box } of subjects) box.agent("bench");
		await measureStarts(all, changed, rounds * STARTS_PER_ROUND);
		await measureCalls(subjects, rounds);
	} finally {
		for (const { box } of all) box.close();
	}
	return report(subjects, bare, crowded, changed);
}

function report(subjects, bare, crowded, changed) {
	const of = ({ samples }, key) => median(samples[key]);
	const example = subjects.find(({ contender }) => contender === EXAMPLE);
	const against = (subject, base, key) => {
		const ratio = median(subject.samples[key].map((value, round) => value / base.samples[key][round]));
		return `${of(subject, key).toFixed(0)} ms (${ratio.toFixed(2)}×)`;
	};
	const added = (subject) => `${((of(subject, "bytes") - of(bare, "bytes")) / 1000).toFixed(1)} kB`;
	const [ours] = subjects;
	const range = ours.samples.written.map(Math.round);
	return [
		`| | Overhead, call written over 3 s | Overhead, instant call | Host start (bare pi: ${of(bare, "startMs").toFixed(0)} ms) | Added to each request | Memory with one child |`,
		"|---|---|---|---|---|---|",
		...subjects.map((subject) => {
			const cells = [
				against(subject, example, "written"),
				against(subject, example, "cold"),
				against(subject, bare, "startMs"),
				added(subject),
			];
			return `| ${subject.contender.name} | ${cells.join(" | ")} | ${of(subject, "memory").toFixed(0)} MB |`;
		}),
		`| ${OURS.name}, 1,000 agent files | | | ${against(crowded, bare, "startMs")} | ${added(crowded)} | |`,
		`| The same, first start after an edit | | | ${against(changed, bare, "startMs")} | ${added(changed)} | |`,
		"",
		`Our overhead ranged from ${Math.min(...range)} to ${Math.max(...range)} ms. In the median, ${of(ours, "inbound").toFixed(0)} ms come before the child's request and ${of(ours, "outbound").toFixed(0)} ms after its answer.`,
	].join("\n");
}
