import { join } from "node:path";
import { test as inProcess } from "../support/in-process.ts";
import { bash, delegate, expect, providerConfig, test, together } from "../support/index.ts";

test("an agent is made, tuned, and turned off and on, and the settings keep their comments", async ({ box }) => {
	const settings = box.write(join(box.agentDir, "subagent-isolation.json"), '{\n\t"guide": false // noisy\n}\n');
	const ofProject = box.write(".pi/subagent-isolation.json", { plan: "main" });
	const host = box.rpc({ args: ["--approve"] });
	const say = (command) => host.say(`/agents ${command}`).then(() => host.notices().at(-1));

	expect(await say("new 2024")).toContain("/agents edit 2024 opens it");
	expect(await say("doctor 2024 --strict")).toContain("tools: read, grep, find, ls\n");
	const file = await say("edit 2024");
	box.write(file, box.read(file).replaceAll(/^# (?=\w+:)/gm, ""));
	expect(await say("doctor 2024 --strict")).toMatch(/0 broken.*maxTurns 50.*npm test/s);
	expect(await say("new coder")).toContain('already an agent "coder"');
	expect(await say("new ../x")).toContain("Usage");

	expect(await say("on guide")).toContain("guide is on");
	expect(await say("model coder opus")).toContain("coder now runs on claude/opus");
	expect(await say("model coder nonesuch")).toContain("No model matches");
	expect(await say("off coder")).toContain("coder is off");
	expect(box.read(settings)).toBe(
		'{\n\t"coder": { "disabled": true, "model": "opus" },\n\t"guide": true // noisy\n}\n',
	);
	await host.say("/agent coder x");
	expect(host.notices().at(-1)).toContain("disables it");
	await say("on coder");
	expect(await say("model coder reset")).toContain("coder now runs on scripted/main");
	expect(await say("model plan scripted/second")).toBe(`plan now runs on scripted/second. Saved in ${ofProject}`);
	await host.quit();
});

inProcess("a permission can hold for one command, and a denial can say why", async ({ box }) => {
	box.agent("careful", "permissionMode: ask");
	const add = bash("echo x >> log");
	box.model.script({
		go: [delegate({ agent: "careful", task: "work" })],
		work: [add, add, bash("echo x >> log; rm log")],
	});
	const host = box.rpc();
	const turn = host.turn("go");
	const { options } = await host.answer("Allow this command only, for this run");
	expect(options).toContain("Allow for this run: every bash call, until the run ends");
	expect((await host.answer("Deny, and say why")).title).toContain("rm log");
	await host.answer("keep the log");
	await turn;
	expect([box.read("log"), box.model.of("work").at(-1).last]).toEqual([
		"x\nx\n",
		expect.stringMatching(/says: keep the log$/),
	]);
	await host.quit();
});

test("the command line of subagent-isolation keeps each one's skills apart, and finds a model by its ID", async ({
	box,
}) => {
	const skill = (folder, name) =>
		box.write(join(folder, name, "SKILL.md"), `---\nname: ${name}\ndescription: Of ${name}.\n---\nx`);
	skill(box.project, "brainstorming");
	skill(box.project, "planning");
	for (const name of ["debugging", "prose"]) skill(join(box.agentDir, "skills"), name);
	box.write("master.md", "YOU COORDINATE");
	box.providers({ a: providerConfig(box.model.url, ["rare", "common"]), b: providerConfig(box.model.url, ["common"]) });
	box.agent("coder", "tools: read, write, edit, bash\nskills: debugging\nmodel: rare");
	box.agent("reviewer", "tools: read, grep\nmodel: common");
	box.agent("lead", "tools: read, subagent\nskills: planning/");
	box.agent("foreign", "model: rare", { folder: join(box.home, ".claude/agents") });
	box.model.script({ coder: [], reviewer: [], nested: [], lead: [delegate({ agent: "reviewer", task: "nested" })] });
	const calls = together(...["coder", "reviewer", "lead", "foreign"].map((agent) => delegate({ agent, task: agent })));
	const flags = "--no-skills --append-system-prompt master.md --skill brainstorming/".split(" ");
	const host = await box.run([calls], { args: ["--tools", "read,grep,find,ls,subagent", ...flags] });

	const skillsIn = ({ system }) => [...system.matchAll(/<name>(.*)<\/name>/g)].map(([, name]) => name).sort();
	expect(skillsIn(host.requests()[0])).toEqual(["brainstorming"]);
	const children = ["coder", "reviewer", "lead", "nested"].map((key) => box.model.of(key)[0]);
	expect(children.map(skillsIn)).toEqual([["debugging"], ["debugging", "prose"], ["planning"], ["debugging", "prose"]]);
	expect(children.filter(({ system }) => system.includes("YOU COORDINATE"))).toEqual([]);
	expect(host.results().map(({ model }) => model)).toEqual([
		"a/rare",
		"scripted/main",
		"scripted/main",
		"scripted/main",
	]);
	expect(host.results()[1].text).toContain("as in a/common or b/common");

	await box.delegate({ agent: "reviewer", task: "of a writer" }, { args: flags });
	expect(skillsIn(box.model.requests.at(-2))).toEqual(["brainstorming"]);
});
