// What each extension adds to pi's start and to each request, beside bare pi.
import { join } from "node:path";
import { delegate } from "../test/support/model.ts";
import { median, overheads, runHost, sandboxFor, TASK, table, timeAndRatio } from "./measure.ts";
import { CONTENDERS, OURS } from "./peers.ts";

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

export async function start(rounds) {
	const prepare = async (name, contender) => ({ name, box: await sandboxFor(contender), times: [], sizes: [] });
	const bare = await prepare("bare pi");
	const [ours, ...others] = await Promise.all(CONTENDERS.map((contender) => prepare(contender.name, contender)));
	const crowded = await prepare(`${OURS.name}, 1,000 agent files`, OURS);
	const changed = await prepare("The same, first start after an edit", OURS);
	// The machine's speed drifts from second to second, so bare pi runs between the two that are closest to it.
	const all = [ours, bare, ...others, changed, crowded];
	try {
		for (const { box } of [crowded, changed]) installAgents(box, 1000);
		// The start is timed in a project that has delegated before, where the most is done early.
		await overheads(ours.box, [delegate({ agent: "coder", task: TASK })]);
		for (let round = 0; round <= rounds; round++) {
			console.error(round === 0 ? "Warming up" : `Starts: round ${round} of ${rounds}`);
			changed.box.agent("edited", "", { body: `Edited in round ${round}.` });
			for (const { box, times, sizes } of all) {
				const { startMs, bytes } = await runHost(box, []);
				if (round === 0) continue;
				times.push(startMs);
				sizes.push(bytes);
			}
		}
	} finally {
		for (const { box } of all) box.close();
	}
	return table(
		["", `Host start (bare pi: ${median(bare.times).toFixed(0)} ms)`, "Added to each request"],
		[ours, ...others, crowded, changed].map(({ name, times, sizes }) => [
			name,
			timeAndRatio(times, bare.times),
			`${((median(sizes) - median(bare.sizes)) / 1000).toFixed(1)} kB`,
		]),
	);
}
