// npm run eval -- --base-url <url> --model <id> [--half tune|report] [--only ours|example]
import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { EXAMPLE, OURS } from "../bench/peers.ts";
import { call, delegate } from "../test/support/model.ts";
import { createSandbox, parseLines, ROOT } from "../test/support/sandbox.ts";
import { PROJECT, REQUESTS } from "./requests.ts";
import { repliesOf, score } from "./score.ts";

const CONTENDERS = { ours: OURS, example: EXAMPLE };
const text = { type: "string" };
const { values } = parseArgs({ options: { "base-url": text, model: text, half: text, only: text } });
const halves = Object.keys(REQUESTS).filter((half) => (values.half ?? half) === half);
const contenders = Object.entries(CONTENDERS).flatMap(([key, contender]) =>
	(values.only ?? key) === key ? [contender] : [],
);
if (!values["base-url"] || !values.model || halves.length === 0 || contenders.length === 0) {
	console.error("Usage: npm run eval -- --base-url <url> --model <id> [--half tune|report] [--only ours|example]");
	console.error(
		"The URL is that of an OpenAI-compatible server, such as http://127.0.0.1:8080/v1. EVAL_API_KEY is its key.",
	);
	process.exit(2);
}

async function prepare(contender) {
	const box = await createSandbox({ packages: [contender.source] });
	const compat = { supportsDeveloperRole: false, supportsStore: false };
	const model = { id: values.model, contextWindow: 128_000, maxTokens: 300 };
	box.providers({
		real: { baseUrl: values["base-url"], api: "openai-completions", apiKey: "$EVAL_API_KEY", compat, models: [model] },
	});
	cpSync(join(import.meta.dirname, "observer.ts"), join(box.agentDir, "extensions/observer/index.ts"));
	cpSync(join(import.meta.dirname, "score.ts"), join(box.agentDir, "extensions/observer/score.ts"));
	// The example has no agents of its own.
	if (contender === EXAMPLE) cpSync(join(ROOT, "agents"), join(box.agentDir, "agents"), { recursive: true });
	Object.assign(box.env, {
		EVAL_API_KEY: process.env.EVAL_API_KEY ?? "none",
		EVAL_SCRIPTED_URL: `${box.model.url}/v1`,
		EVAL_LOG: join(box.root, "log"),
	});
	return box;
}

async function ask(box, contender, request, expected) {
	rmSync(box.project, { recursive: true });
	for (const [path, content] of Object.entries(PROJECT)) box.write(path, content);
	box.git("init");
	box.git("add", ".");
	box.git("commit", "-m", "Start");
	const session = join(box.root, "host.jsonl");
	rmSync(session, { force: true });
	const run = (model, prompt) =>
		box.start(["--mode", "json", "--session", session, "--model", model, "--", prompt]).exited;

	let earlierId: string | undefined;
	if (expected.earlier) {
		const { agent, task, answer, file } = expected.earlier;
		const work = [...(file ? [call("write", { path: file, content: "new\n" })] : []), answer];
		const prompt = `Have the ${agent} agent do this: ${task.toLowerCase()}`;
		box.model.script({
			[prompt]: [delegate({ agent, task }), `The ${agent} says: ${answer}`],
			[task]: work,
			[`Task: ${task}`]: work,
		});
		earlierId = (await run("scripted/main", prompt)).results()[0].sessionId;
	}
	box.write(box.env.EVAL_LOG, "");
	const host = await run(`real/${values.model}`, request);
	const replies = host.events
		.filter(({ type, message }) => type === "message_end" && message.role === "assistant")
		.map(({ message }) => message);
	// A server that cannot be reached is no choice of the model's.
	if (!replies[0] || replies[0].stopReason === "error")
		throw new Error(`The model did not answer: ${replies[0]?.errorMessage ?? host.stderr}`);

	const log = parseLines(box.read(box.env.EVAL_LOG));
	const calledAt = log.find((entry) => entry.calledAt)?.calledAt;
	const did = replies
		.flatMap(({ content }) => content)
		.map((block) => block.text ?? `${block.name} ${JSON.stringify(block.arguments)}`);
	return {
		calls: repliesOf(host.events)
			.flat()
			.filter(({ name }) => name === "subagent"),
		did: did.join(" / ").replace(/\s+/g, " ").slice(0, 700),
		...score(expected, host.events, { earlierId, hasWorktrees: contender === OURS }),
		early: log.filter(({ childStartedAt }) => childStartedAt < calledAt).length,
	};
}

const rows = [];
for (const contender of contenders) {
	const box = await prepare(contender);
	try {
		for (const half of halves) {
			const outcomes = [];
			for (const [request, expected] of REQUESTS[half]) {
				const outcome = await ask(box, contender, request, expected);
				console.error(
					`${outcome.first ? "right" : outcome.end ? "later" : "wrong"}  ${contender.name}: ${request}\n       ${outcome.did}`,
				);
				outcomes.push(outcome);
			}
			const calls = outcomes.flatMap((outcome) => outcome.calls);
			const valid = calls.filter((call) => call.runs.length > 0).length;
			const [first, end] = ["first", "end"].map(
				(key) => `${outcomes.filter((one) => one[key]).length} of ${outcomes.length}`,
			);
			const early = outcomes.reduce((sum, outcome) => sum + outcome.early, 0);
			rows.push(
				`| ${contender.name} | ${half} | ${first} | ${end} | ${valid} of ${calls.length} | ${early} of ${valid} |`,
			);
		}
	} finally {
		box.close();
	}
}
console.log(`${values.model}, at temperature 0. The expected choices are model-labelled.\n`);
console.log(
	[
		"| Extension | Half | Right at first | Right in the end | Valid calls | Early start used |",
		"| --- | --- | --- | --- | --- | --- |",
		...rows,
	].join("\n"),
);
