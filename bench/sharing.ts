// What a keeper costs, and how closely many runs keep to a provider's rate limit.
import { setTimeout as delay } from "node:timers/promises";
import { call, delegate, gate, together } from "../test/support/model.ts";
import { until } from "../test/support/sandbox.ts";
import { median, memoryOf, PAUSE_MS, runHost, sandboxFor } from "./measure.ts";
import { OURS } from "./peers.ts";

const [TASKS, REQUESTS_PER_TASK, REQUESTS_PER_MINUTE] = [40, 2, 20];
const KEPT_RUNS = 3;

export async function keeper(rounds) {
	const box = await sandboxFor(OURS);
	const samples = [];
	try {
		// The round before the first fills the caches.
		for (let round = 0; round <= rounds; round++) {
			box.model.script({ plain: ["done"] });
			const [foreground] = (await runHost(box, [delegate({ task: "plain" })])).requests;
			const childMs = box.model.of("plain")[0].at - foreground.answeredAt;

			const held = gate("done");
			box.model.script({ kept: [held] });
			const { requests } = await runHost(box, [
				delegate({ task: "kept", detach: true }),
				() => held.reached.then(() => together(...Array(KEPT_RUNS - 1).fill(delegate({ task: "kept", detach: true })))),
			]);
			await until(() => box.model.of("kept").length === KEPT_RUNS);
			await delay(PAUSE_MS);
			samples.push({
				childMs,
				admittedMs: requests[1].at - requests[0].answeredAt,
				askedMs: box.model.of("kept")[0].at - requests[0].answeredAt,
				megabytes: memoryOf(box.keepers()[0].pid, "smaps_rollup", "Pss"),
			});
			held.open();
			await until(() => box.processes().length === 0);
		}
	} finally {
		box.close();
	}
	const of = (key) => median(samples.slice(1).map((sample) => sample[key])).toFixed(0);
	return [
		"| A session's first call | Result |",
		"|---|---|",
		`| In the foreground, until the child's first request | ${of("childMs")} ms |`,
		`| Detached, until the keeper has started and the call returns | ${of("admittedMs")} ms |`,
		`| Detached, until the child's first request | ${of("askedMs")} ms |`,
		`| The keeper's memory with ${KEPT_RUNS} runs | ${of("megabytes")} MB |`,
	].join("\n");
}

export async function rateLimit() {
	const box = await sandboxFor(OURS);
	box.settings({ retry: {} });
	const accepted = [];
	let refused = 0;
	const limited = (reply) => () => {
		const waitMs = (accepted.at(-REQUESTS_PER_MINUTE) ?? Number.NEGATIVE_INFINITY) + 60_000 - performance.now();
		if (waitMs <= 0) return accepted.push(performance.now()) && reply;
		refused++;
		return { status: 429, text: "Rate limit reached", headers: { "retry-after": String(Math.ceil(waitMs / 1000)) } };
	};
	try {
		box.model.script({ task: [limited(call("ls", {})), limited("done")] });
		const calls = Array(TASKS).fill(delegate({ agent: "explore", task: "task" }));
		const { host, requests } = await runHost(box, [together(...calls)]);
		const completed = host.results().filter(({ status }) => status === "completed").length;
		const seconds = (requests[1].at - requests[0].answeredAt) / 1000;
		const least = (Math.ceil((TASKS * REQUESTS_PER_TASK) / REQUESTS_PER_MINUTE) - 1) * 60;
		return `${completed} of ${TASKS} tasks completed in ${seconds.toFixed(0)} s, ${(seconds / least).toFixed(2)}× the least possible ${least} s. The provider accepted ${accepted.length} requests and refused ${refused}.`;
	} finally {
		box.close();
	}
}
