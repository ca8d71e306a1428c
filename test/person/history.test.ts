import { join } from "node:path";
import { test as inProcess } from "../support/in-process.ts";
import { bash, control, delegate, expect, never, test, until } from "../support/index.ts";

const labels = (text) => [...text.matchAll(/\): (.*?)(;.*)? \[/g)].map(([, label]) => label);

inProcess("the history has the project's runs from every session, with those that wait on top", async ({ box }) => {
	box.git("init");
	box.write("pkg/keep", "");
	box.write(join(box.root, "other/keep"), "");
	box.model.script({ apart: [bash("echo 1 > new.txt")], asks: ["NEEDS INPUT: Which?"], plain: ["A Zebra."] });
	const waiting = await box.delegate({ agent: "coder", worktree: true, task: "apart" });
	await box.delegate({ agent: "coder", task: "asks" });
	await box.delegate({ agent: "writer", description: "below", task: "plain okapi" }, { cwd: join(box.project, "pkg") });
	await box.delegate({ agent: "coder", task: "elsewhere" }, { cwd: join(box.root, "other") });
	box.write(box.sessionPath("torn", "run.json"), "{");

	const host = box.rpc();
	const say = (command) => host.say(command).then(() => host.notices().at(-1));
	await until(() => host.notices().length > 0);
	expect(host.notices()).toEqual(["1 agent run left work that is not applied. /agents history shows it."]);
	const all = await say("/agents history");
	expect(labels(all)).toEqual(["asks", "apart", "below"]);
	expect(all).toMatch(/it asks: Which\?.*not applied, worktree.*damaged: torn/s);
	for (const [words, found] of [
		["ZEBRA writer", ["below"]],
		["okapi", ["below"]],
		["new.txt", ["apart"]],
		["zebra coder", []],
	])
		expect(labels(await say(`/agents history ${words}`))).toEqual(found);
	expect(await say("/agents")).toMatch(/Waiting from other sessions:\n.*asks.*\n.*apart/);
	expect(await say("/agents apply all")).toContain("1 run of other pi sessions");
	expect(await say(`/agent ${waiting.sessionId}`)).toContain("not applied");
	await Promise.all([host.say(`/agents apply ${waiting.sessionId}`), host.answer(true)]);
	expect(labels(await say("/agents history"))).toEqual(["asks", "below", "apart"]);
	await host.quit();

	const next = box.rpc();
	box.model.script({ find: [control("list", undefined, "okapi")] });
	await next.turn("find");
	expect([labels(next.results("subagent_control")[0].text), next.notices()]).toEqual([["below"], []]);
	await next.quit();
});

test("a worktree whose host was killed is on top, and a run of a live pi is not taken for one", async ({ box }) => {
	box.git("init");
	box.model.script({ apart: [bash("echo 1 > new.txt"), never] });
	const first = box.begin([delegate({ agent: "coder", worktree: true, task: "apart" })]);
	await until(() => box.model.of("apart").length === 2);
	expect((await box.print("/agents history")).stdout).toMatch(/^coder \(running in another pi/);
	first.process.kill("SIGKILL");
	await until(() => box.processes().length === 0);
	await box.delegate({ agent: "coder", task: "later" });
	expect((await box.print("/agents history")).stdout).toMatch(/^coder \(interrupted, .*not applied.*\n.*later/);
});

inProcess("the cost counts each response once, by its own agent, model and day", async ({ box }) => {
	box.model.script({ outer: [delegate({ agent: "coder", model: "second", task: "inner" })] });
	const { sessionId } = await box.delegate({ task: "outer" });
	await box.run([bash("true"), delegate({ fork: true, task: "forked" })]);
	const path = box.sessionPath(sessionId, "session.jsonl");
	const daysAgo = new Date(Date.now() - 3 * 24 * 3600_000).toISOString();
	box.write(path, box.read(path).replaceAll(/"timestamp":"[^"]+"/g, `"timestamp":"${daysAgo}"`));
	await box.delegate({ sessionId, task: "again" });

	const host = box.rpc({ env: { TZ: "UTC" } });
	const cost = (days) => host.say(`/agents cost ${days}`).then(() => host.notices().at(-1).replaceAll(/ +/g, " "));
	const month = await cost("");
	expect(month).toMatch(/cost \$0.05 in the last 30 days: 3 runs/);
	for (const row of [
		"general-purpose $0.03",
		"coder $0.01",
		"fork $0.01",
		"scripted/main $0.04",
		"scripted/second $0.01",
	])
		expect(month).toContain(row);
	expect(month).toContain(`${daysAgo.slice(0, 10)} $0.02`);
	expect(await cost(2)).toContain("cost $0.03 in the last 2 days");
	await host.quit();
	expect((await box.pi.print("/agents cost soon")).code).toBe(1);
});
