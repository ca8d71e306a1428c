// The user's other extensions, and keys, in a child.
import { join } from "node:path";
import { bash, delegate, expect, providerConfig, test, together } from "../support/index.ts";

const inChildren = (box, code) =>
	box.write(
		join(box.agentDir, "extensions/other.ts"),
		`export default (pi) => { if (process.env.PI_SUBAGENT_DEPTH) { ${code} } };`,
	);

test.for([
	['"THEIR PROMPT"', /^THEIR PROMPT\n\nMY PROMPT.*MY NOTE/s],
	['event.systemPrompt + "THEIR PROMPT"', /MY PROMPT.*THEIR PROMPT$/s],
])("the agent's prompt arrives once when an extension returns %s", async ([prompt, expected], { box }) => {
	inChildren(box, `pi.on("before_agent_start", (event) => ({ systemPrompt: ${prompt} }));`);
	box.agent("mine", "memory: user", { body: "MY PROMPT" });
	box.write(join(box.agentDir, "subagent-memory/mine.md"), "- MY NOTE");
	box.model.script({ work: [bash("true")] });
	await box.delegate({ agent: "mine", task: "work" });
	for (const { system } of box.model.of("work"))
		expect([system, system.match(/MY PROMPT/g).length]).toEqual([expect.stringMatching(expected), 1]);
});

test.for([
	["session_start", "main", "Ran on scripted/main"],
	["before_agent_start", "second", "An extension switched it from scripted/main to scripted/second"],
])("an extension sets the model at %s", async ([event, id, said], { box }) => {
	inChildren(
		box,
		`pi.on("${event}", async (_event, ctx) => void (await pi.setModel(ctx.modelRegistry.find("scripted", "second"))));`,
	);
	box.model.script({ work: [] });
	const result = await box.delegate({ task: "work" });
	expect(result).toMatchObject({ status: "completed", model: `scripted/${id}`, text: expect.stringContaining(said) });
	expect(box.model.of("work")[0].body.model).toBe(id);
});

test("an extension's question reaches the person from any depth, and with nobody there the result says what was declined", async ({
	box,
}) => {
	inChildren(
		box,
		`pi.on("tool_call", async ({ toolName, input }, { ui }) => {
			if (toolName !== "bash") return;
			if (!(await ui.confirm("Run it?", input.command))) return { block: true, reason: "Declined" };
			input.command += " " + (await ui.select("Which?", ["a", "b"])) + (await ui.input("Suffix?"));
		});`,
	);
	box.model.script({
		go: [delegate({ task: "outer" })],
		outer: [delegate({ task: "inner" })],
		inner: [bash("touch made")],
	});
	const unattended = await box.delegate({ task: "inner" });
	expect([unattended.text, box.has("made")]).toEqual([
		expect.stringContaining('asked "Run it?: touch made", and was declined'),
		false,
	]);

	const host = box.rpc();
	const turn = host.turn("go");
	expect(await host.answer("Yes")).toMatchObject({
		title: expect.stringMatching(/general-purpose-1\/.*Run it\?\ntouch made/s),
		options: ["No", "Yes"],
	});
	await host.answer("b");
	await host.answer("c");
	await turn;
	await host.quit();
	expect(["made", "bc"].filter(box.has)).toEqual(["made", "bc"]);
});

test.for([
	['pi.sendUserMessage("go on")', "completed"],
	["{}", "interrupted"],
])("an extension compacts at turn_end and then does %s", async ([then, status], { box }) => {
	box.settings({ compaction: { keepRecentTokens: 1 } });
	inChildren(
		box,
		`let isDone; pi.on("turn_end", (_event, ctx) => {
			if (!isDone) ctx.compact({ onComplete: () => ${then} });
			isDone = true;
		});`,
	);
	box.model.script({ work: [bash("echo long")], "go on": ["FINISHED"] });
	const result = await box.delegate({ task: "work" });
	expect([result.status, result.output === "FINISHED"]).toEqual([status, status === "completed"]);
	expect(box.read(box.sessionPath(result.sessionId, "session.jsonl"))).toContain('"type":"compaction"');
});

test.for(["auth.json", "models.json"])(
	"the command of a key in %s does not run again in a child, nor is the key in its commands' reach",
	async (file, { box }) => {
		box.useWarmStart();
		const command = `!echo "depth $PI_SUBAGENT_DEPTH" >> ${join(box.root, "asked")}; echo SECRET`;
		box.providers({ vault: providerConfig(box.model.url, ["own"], file === "models.json" ? { apiKey: command } : {}) });
		if (file === "auth.json") box.write(join(box.agentDir, file), { vault: { type: "api_key", key: command } });
		const work = (task) => delegate({ model: "vault/own", task });
		box.model.script({ outer: [work("inner")], inner: [bash("env")] });
		await box.run([together(work("outer"), work("inner")), work("inner")]);

		expect(box.read(join(box.root, "asked"))).toBe("depth \n");
		for (const request of box.model.of("inner"))
			expect([request.headers.authorization, request.text.includes("SECRET")]).toEqual(["Bearer SECRET", false]);
	},
);
