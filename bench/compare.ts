// The four extensions side by side. Each round measures every one, so that a slow minute of the machine hits all alike.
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
	table,
	timeAndRatio,
	totalMemory,
} from "./measure.ts";
import { CONTENDERS, EXAMPLE, OURS } from "./peers.ts";

const WRITE_MS = 3000;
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
	const subjects = await Promise.all(CONTENDERS.map(prepare));
	try {
		for (const { box } of subjects) {
			box.git("init");
			box.git("commit", "--allow-empty", "-m", "start");
			for (const name of AGENTS) box.agent(name);
		}
		await measureCalls(subjects, rounds);
	} finally {
		for (const { box } of subjects) box.close();
	}
	return report(subjects);
}

function report(subjects) {
	const of = ({ samples }, key) => median(samples[key]);
	const example = subjects.find(({ contender }) => contender === EXAMPLE);
	const against = (subject, base, key, baseKey = key) => timeAndRatio(subject.samples[key], base.samples[baseKey]);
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
			["Memory", "Before a call", "With one child", "Between calls"],
			subjects.map((one) => [one.contender.name, ...["ahead", "memory", "idle"].map((key) => megabytes(one, key))]),
		),
		`Before the child's request come, in the median and by column: ${calls.map((key) => of(ours, `${key} in`).toFixed(0)).join(", ")} ms.`,
	].join("\n\n");
}
