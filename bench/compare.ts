// The four extensions side by side. Each round measures every one, so that a slow minute of the machine hits all alike.
import { join } from "node:path";
import { median, overhead, runHost, sandboxFor, totalMemory } from "./measure.ts";
import { CONTENDERS, EXAMPLE, OURS } from "./peers.ts";

const WRITE_MS = 3000;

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

export async function compare(rounds) {
	const subjects = await Promise.all(
		CONTENDERS.map(async (contender) => ({ contender, box: await sandboxFor(contender), samples: [] })),
	);
	const [bare, crowded] = await Promise.all(
		[undefined, OURS].map(async (contender) => ({ box: await sandboxFor(contender), samples: [] })),
	);
	const all = [bare, ...subjects, crowded];
	try {
		installAgents(crowded.box, 1000);
		for (const { box } of subjects) box.agent("bench");
		// The first round only fills the compile caches.
		for (let round = 0; round <= rounds; round++) {
			console.error(round === 0 ? "Warming up" : `Round ${round} of ${rounds}`);
			for (const { box, contender, samples } of all) {
				const { startMs, bytes } = await runHost(box, []);
				const sample = { startMs, bytes };
				if (contender) {
					const { inbound, outbound, total } = await overhead(box, contender, WRITE_MS);
					Object.assign(sample, { inbound, outbound, written: total, cold: (await overhead(box, contender, 0)).total });
					if (round <= 3) sample.memory = await memoryDuringRun(box, contender);
				}
				if (round > 0) samples.push(sample);
			}
		}
	} finally {
		for (const { box } of all) box.close();
	}
	return report(subjects, bare, crowded);
}

function report(subjects, bare, crowded) {
	const of = ({ samples }, key) => median(samples.flatMap((sample) => sample[key] ?? []));
	const example = subjects.find(({ contender }) => contender === EXAMPLE);
	const against = (subject, base, key) => {
		const ratio = median(subject.samples.map((sample, round) => sample[key] / base.samples[round][key]));
		return `${of(subject, key).toFixed(0)} ms (${ratio.toFixed(2)}×)`;
	};
	const added = (subject) => `${((of(subject, "bytes") - of(bare, "bytes")) / 1000).toFixed(1)} kB`;
	const [ours] = subjects;
	const range = ours.samples.map((sample) => Math.round(sample.written));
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
		"",
		`Our overhead ranged from ${Math.min(...range)} to ${Math.max(...range)} ms. In the median, ${of(ours, "inbound").toFixed(0)} ms come before the child's request and ${of(ours, "outbound").toFixed(0)} ms after its answer.`,
	].join("\n");
}
