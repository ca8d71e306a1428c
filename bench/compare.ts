// The four extensions side by side. Each round measures every one, so that a slow minute of the machine hits all alike.
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { delegate } from "../test/support/model.ts";
import {
	ANSWER,
	forgetDelegations,
	median,
	overheads,
	PAUSE_MS,
	runHost,
	sandboxFor,
	TASK,
	totalMemory,
} from "./measure.ts";
import { CONTENDERS, EXAMPLE, OURS } from "./peers.ts";

const WRITE_MS = 3000;
const STARTS_PER_ROUND = 3;
const AGENTS = ["a", "b", "c", "d", "e"].map((letter) => `bench-${letter}`);
/** Later calls that only this extension is measured on. */
const OWN_CASES = {
	"`task` first, whole": delegate({ task: TASK, agent: AGENTS[3] }),
	"`task` first, written over 3 s": { ...delegate({ task: TASK, agent: AGENTS[4] }), writeMs: WRITE_MS },
	"A resume, whole": delegate({ sessionId: `${AGENTS[0]}-1`, task: TASK }),
	"A fork, whole": delegate({ fork: true, task: TASK }),
	"A worktree, whole": delegate({ agent: AGENTS[1], worktree: true, task: TASK }),
};

const whole = (contender, index) => ({ calls: [contender.call(AGENTS[index], TASK)] });
const written = (contender, index) => ({ ...whole(contender, index), writeMs: WRITE_MS });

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

async function measureMemory(box, contender) {
	const figures = {};
	await overheads(box, [whole(contender, 0)], () => {
		figures.memory = totalMemory(box);
		return ANSWER;
	});
	const rest = async () => {
		await delay(2 * PAUSE_MS);
		figures.idle = totalMemory(box);
		return "done";
	};
	box.model.script({ [TASK]: [ANSWER], [`Task: ${TASK}`]: [ANSWER] });
	await runHost(box, [whole(contender, 0), rest]);
	await runHost(box, [() => delay(PAUSE_MS).then(() => Object.assign(figures, { ahead: totalMemory(box) }) && "done")]);
	return figures;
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
			const own = contender === OURS ? OWN_CASES : {};
			forgetDelegations(box);
			const [firstWritten] = await overheads(box, [written(contender, 0)]);
			const [firstAgain] = await overheads(box, [whole(contender, 0)], ANSWER, PAUSE_MS);
			forgetDelegations(box);
			const session = [whole(contender, 0), whole(contender, 1), written(contender, 2), ...Object.values(own)];
			const [firstWhole, laterWhole, laterWritten, ...rest] = await overheads(box, session);
			if (round === 0) continue;
			const calls = { firstWritten, firstAgain, firstWhole, laterWhole, laterWritten };
			for (const [index, name] of Object.keys(own).entries()) calls[name] = rest[index];
			for (const [name, { inbound, total }] of Object.entries(calls))
				record(samples, { [name]: total, [`${name} in`]: inbound });
			if (round <= 3) record(samples, await measureMemory(box, contender));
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
		for (const { box } of subjects) {
			box.git("init");
			box.git("commit", "--allow-empty", "-m", "start");
			for (const name of AGENTS) box.agent(name);
		}
		// The start is timed in a project that has delegated before, where the most is done early.
		await overheads(subjects[0].box, [whole(OURS, 0)]);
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
	const against = (subject, base, key, baseKey = key) => {
		const ratio = median(subject.samples[key].map((value, round) => value / base.samples[baseKey][round]));
		return `${of(subject, key).toFixed(0)} ms (${ratio.toFixed(2)}×)`;
	};
	const added = (subject) => `${((of(subject, "bytes") - of(bare, "bytes")) / 1000).toFixed(1)} kB`;
	const megabytes = (subject, key) => `${of(subject, key).toFixed(0)} MB`;
	const [ours] = subjects;
	const calls = ["firstWritten", "firstWhole", "firstAgain", "laterWritten", "laterWhole"];
	return [
		table(
			[
				"Overhead",
				"First call, written over 3 s",
				"First call, whole",
				"The same, where it has delegated before",
				"Later call, written over 3 s",
				"Later call, whole",
			],
			subjects.map((one) => [one.contender.name, ...calls.map((key) => against(one, example, key))]),
		),
		table(
			[`A later call of ${OURS.name}`, "Overhead"],
			Object.keys(OWN_CASES).map((name) => [name, against(ours, example, name, "laterWhole")]),
		),
		table(
			[
				"",
				`Host start (bare pi: ${of(bare, "startMs").toFixed(0)} ms)`,
				"Added to each request",
				"Memory before a call",
				"Memory with one child",
				"Memory between calls",
			],
			[
				...subjects.map((one) => [
					one.contender.name,
					against(one, bare, "startMs"),
					added(one),
					megabytes(one, "ahead"),
					megabytes(one, "memory"),
					megabytes(one, "idle"),
				]),
				[`${OURS.name}, 1,000 agent files`, against(crowded, bare, "startMs"), added(crowded), "", "", ""],
				["The same, first start after an edit", against(changed, bare, "startMs"), added(changed), "", "", ""],
			],
		),
		`Before the child's request come, in the median and by column: ${calls.map((key) => of(ours, `${key} in`).toFixed(0)).join(", ")} ms.`,
	].join("\n\n");
}

const table = (head, rows) =>
	[head, head.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
