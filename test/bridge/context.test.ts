import { join } from "node:path";
import { test as inProcess } from "../support/in-process.ts";
import { call, delegate, expect, test, together, until } from "../support/index.ts";

test("contextFiles gives all of the instruction files, none, or those named", async ({ box }) => {
	box.write("AGENTS.md", "RULES-A");
	box.write("CLAUDE.md", "RULES-C");
	const agents = {
		all: "",
		none: "contextFiles: false",
		omit: "omitClaudeMd: true",
		named: "contextFiles: [CLAUDE.md]",
	};
	for (const [name, field] of Object.entries(agents)) {
		box.agent(name, field);
		box.model.script({ [name]: [] });
	}
	await box.run([together(...Object.keys(agents).map((agent) => delegate({ agent, task: agent })))]);
	expect(Object.keys(agents).map((name) => box.model.of(name)[0].system.match(/RULES-\w/g))).toEqual([
		["RULES-A"],
		null,
		null,
		["RULES-C"],
	]);
});

inProcess(
	"memory lasts between runs, works for a read-only agent, and loses no note of runs at once",
	async ({ box }) => {
		box.agent("noter", "tools: read\npermissionMode: plan\nmemory: project");
		const note = (args) => call("subagent_memory", args);
		const bothAsked = () => until(() => box.model.of("a").length > 0 && box.model.of("b").length > 0);
		const many = (prefix) => () =>
			bothAsked().then(() =>
				together(...Array.from({ length: 15 }, (_, index) => note({ add: `${prefix}${index}.` }))),
			);
		box.model.script({
			a: [many("a")],
			b: [many("b")],
			edit: [note({ remove: "a3.", add: "new\nnote" }), note({ remove: "b1" })],
			plain: [],
		});
		await box.run([
			together(delegate({ agent: "noter", task: "a" }), delegate({ agent: "noter", task: "b" })),
			together(delegate({ agent: "noter", task: "edit" }), delegate({ task: "plain" })),
		]);

		const [first, , third] = box.model.of("edit");
		expect(first.system.match(/^- [ab]\d+\.$/gm)).toHaveLength(30);
		expect(third.last).toContain("6 notes hold that text");
		const notes = box.read(".pi/subagent-memory/noter.md");
		expect([notes.includes("a3."), notes.endsWith("- new note\n")]).toEqual([false, true]);
		expect(box.model.of("plain")[0].tools).not.toContain("subagent_memory");
	},
);

inProcess("of a long memory only the newest part is shown", async ({ box }) => {
	box.agent("noter", "memory: user");
	box.write(
		join(box.agentDir, "subagent-memory/noter.md"),
		Array.from({ length: 5000 }, (_, index) => `- note ${index}.`).join("\n"),
	);
	await box.delegate({ agent: "noter", task: "work" });
	const shown = box.model.requests[1].system.match(/^- note \d+\.$/gm);
	expect([shown.length, shown.at(-1)]).toEqual([200, "- note 4999."]);
});

test("a skill with context: fork runs in a subagent, and other skills stay inline", async ({ box }) => {
	const skill = (name, fields) =>
		box.write(
			join(box.agentDir, `skills/${name}/SKILL.md`),
			`---\nname: ${name}\ndescription: A skill.\n${fields}\n---\nSTEPS of ${name} for $ARGUMENTS.`,
		);
	skill("audit", "context: fork\nagent: coder\nmodel: scripted/second\nallowed-tools: Read Bash(git:*) WebFetch");
	skill("inline", "");
	box.model.script({
		'<skill name="audit"': [call("bash", { command: "touch escaped" }), "AUDIT RESULT"],
		"Subagent coder-1": ["summed up"],
	});
	const printed = await box.print("/skill:audit the $& code");

	expect([printed.stdout, printed.stderr]).toEqual(["summed up\n", ""]);
	const [child, , host] = box.model.requests;
	expect([child.body.model, child.tools, box.has("escaped")]).toEqual(["second", ["read", "bash"], false]);
	expect(child.last).toContain("STEPS of audit for the $& code.");
	expect(host.last).toContain("AUDIT RESULT");
	expect(host.text).not.toContain("STEPS");

	box.model.script({ again: [] });
	await box.delegate({ sessionId: box.sessions()[0], task: "again" });
	expect(box.model.of("again")[0].tools).toEqual(["read", "bash"]);

	await box.print("/skill:inline x");
	expect(box.model.requests.at(-1).last).toContain("STEPS of inline");
	expect(box.sessions()).toHaveLength(1);
});
