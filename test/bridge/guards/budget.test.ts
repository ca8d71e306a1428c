import { test as inProcess } from "../../support/in-process.ts";
import {
	bash,
	call,
	control,
	delegate,
	expect,
	gate,
	providerConfig,
	test,
	together,
	until,
} from "../../support/index.ts";

const step = (name) => bash(`echo ${name} >> steps`);
const untilTold = (request) => (request.last.includes("last turn") ? "SUMMARY" : bash("true"));

inProcess("at maxTurns the agent gets one last turn with tools refused, and the run resumes", async ({ box }) => {
	box.agent("short", "maxTurns: 2");
	box.model.script({
		work: [step(1), step(2), { ...step(3), text: "did two, one left" }, step(4)],
		more: [step(5), "finished"],
		wrong: [bash("true"), bash("true"), { calls: [{ name: "no_such_tool", args: {} }] }],
	});
	const host = await box.run([
		together(delegate({ agent: "short", task: "work" }), delegate({ agent: "short", task: "wrong" })),
		delegate({ sessionId: "short-1", task: "more" }),
	]);

	const [limited, wrong, resumed] = host.results();
	expect(limited).toMatchObject({
		status: "limited",
		isError: true,
		text: expect.stringMatching(/2 turns \(maxTurns\).*did two, one left/s),
	});
	expect(box.model.of("work").map((request) => request.last.includes("last turn"))).toEqual([false, false, true]);
	expect([wrong.status, box.model.of("wrong").length]).toEqual(["limited", 3]);
	expect([resumed.status, box.read("steps")]).toEqual(["completed", "1\n2\n5\n"]);
	expect(box.model.of("more")[0].text).not.toContain("last turn");
});

inProcess("maxCostUsd counts nested runs, and ends them too", async ({ box }) => {
	box.agent("thrifty", "maxCostUsd: 0.025");
	box.model.script({
		own: Array(9).fill(untilTold),
		outer: [delegate({ agent: "coder", task: "inner" }), untilTold],
		inner: Array(9).fill(untilTold),
	});
	const host = await box.run([
		together(delegate({ agent: "thrifty", task: "own" }), delegate({ agent: "thrifty", task: "outer" })),
	]);
	expect(
		host.results().map((result) => [result.status, result.costUsd.toFixed(2), result.text.includes("SUMMARY")]),
	).toEqual([
		["limited", "0.04", true],
		["limited", "0.05", true],
	]);
});

inProcess(
	"the session's cap limits every run, live, and then refuses new ones, also after a restart",
	async ({ box }) => {
		const nested = gate(bash("true"));
		const expensive = () => nested.reached.then(() => ({ ...bash("true"), tokens: 1000 }));
		const afterLimit = () => until(() => box.model.of("spender").length === 2).then(nested.open);
		box.model.script({
			outer: [delegate({ agent: "coder", task: "inner" }), untilTold],
			inner: [nested, untilTold, untilTold],
			spender: [expensive, untilTold],
		});
		const env = { PI_SUBAGENT_MAX_COST_USD: "1", PI_SUBAGENT_MAX_CONCURRENCY: "2" };
		const calls = ["outer", "spender", "queued"].map((task) => delegate({ background: task === "outer", task }));
		const [host] = await Promise.all([
			box.run([together(...calls), control("wait", "general-purpose-1"), delegate({ task: "refused" })], { env }),
			afterLimit(),
		]);

		expect(box.sessions().map((id) => box.record(id).status)).toEqual(Array(4).fill("limited"));
		expect(host.results().at(-1).text).toMatch(/No new run can start.*PI_SUBAGENT_MAX_COST_USD/);
		expect((await box.delegate({ task: "again" }, { env, args: ["-c"] })).text).toContain("No new run can start");
	},
);

test("after pi's retries fail, the conversation goes on with the next model and repeats no tool call", async ({
	box,
}) => {
	box.agent("resilient", "model: [scripted/main, scripted/gone, claude/opus]");
	const outage = (request) =>
		request.body.model === "main" ? { status: 429, text: "rate limit" } : "from the fallback";
	box.model.script({ work: [step(1), outage], hopeless: [{ status: 503, text: "down" }] });
	const host = await box.run([
		together(delegate({ agent: "resilient", task: "work" }), delegate({ agent: "resilient", task: "hopeless" })),
	]);

	const [result, hopeless] = host.results();
	expect([result.status, result.output, box.read("steps")]).toEqual(["completed", "from the fallback", "1\n"]);
	expect(result.text).toMatch(/scripted\/main failed \(.*rate limit.*\), so it went on with claude\/opus/);
	expect(box.model.of("work").map((request) => request.body.model)).toEqual(["main", "main", "main", "opus"]);
	expect(hopeless.status).toBe("failed");
});

test("the bundled explore and plan have 50 turns, and a model with no prices reaches no cost limit", async ({
	box,
}) => {
	box.providers({ free: providerConfig(box.model.url, [], { models: [{ id: "unpriced" }] }) });
	const looking = Array(60).fill((request) => (request.last.includes("last turn") ? "SUMMARY" : call("ls", {})));
	box.model.script({ explore: looking, plan: looking });
	const agents = ["explore", "plan"];
	const host = await box.run(
		[together(...agents.map((agent) => delegate({ agent, model: "free/unpriced", task: agent })))],
		{
			env: { PI_SUBAGENT_MAX_COST_USD: "0.0001", PI_SUBAGENT_REPEAT_LIMIT: "0" },
		},
	);

	for (const [index, agent] of agents.entries()) {
		expect(host.results()[index]).toMatchObject({
			status: "limited",
			costUsd: 0,
			text: expect.stringMatching(/50 turns \(maxTurns\).*SUMMARY/s),
		});
		expect(box.model.of(agent)).toHaveLength(51);
	}
});
