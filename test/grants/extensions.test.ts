// `extensions`, and the entries of subagent-isolation.json, in real pi.
import { join } from "node:path";
import { bash, call, delegate, expect, providerConfig, test, together } from "../support/index.ts";

/** An extension with one tool, which logs each agent that it loads in. */
const extension = (box, name, more = "") => `import { appendFileSync } from "node:fs";
export default (pi) => {
	appendFileSync(${JSON.stringify(join(box.root, "loads"))}, (process.env.PI_CURRENT_AGENT_NAME ?? "host") + ":${name}\\n");
	pi.registerTool({ name: "${name}_tool", label: "x", description: "x", parameters: { type: "object", properties: {} },
		execute: async () => ({ content: [{ type: "text", text: "ran" }] }) });
	${more}
};`;
const install = (box, name, more) => box.write(join(box.agentDir, `extensions/${name}.ts`), extension(box, name, more));
const loadedIn = (box, agent) =>
	box
		.read(join(box.root, "loads"))
		.split("\n")
		.filter((line) => line.startsWith(`${agent}:`))
		.map((line) => line.split(":")[1])
		.sort();
const each = (...agents) => together(...agents.map((agent) => delegate({ agent, task: agent })));

test("`extensions` chooses among the user's, by file, package or path, and pi's own stay", async ({ box }) => {
	install(box, "one");
	box.write(join(box.root, "kit/extensions/two.ts"), extension(box, "two"));
	box.settings({
		packages: [...JSON.parse(box.read(join(box.agentDir, "settings.json"))).packages, join(box.root, "kit")],
	});
	box.write(join(box.root, "kit/package.json"), { name: "@me/named" });
	const flagged = box.write(join(box.root, "three.ts"), extension(box, "three"));
	box.write(join(box.agentDir, "agents/own/four.ts"), extension(box, "four"));
	const files = {
		none: "extensions: false\ntools: read, codemode",
		some: "extensions: [kit, Three, ./own/four.ts, ghost]",
		most: "exclude_extensions: one",
		picks: 'tools: "*, ext:named"',
	};
	for (const [name, fields] of Object.entries(files)) box.agent(name, fields);
	box.model.script({ none: [], picks: [] });
	const host = await box.run([each(...Object.keys(files))], { args: ["-e", flagged] });

	expect(Object.keys(files).map((name) => loadedIn(box, name))).toEqual([
		[],
		["four", "three", "two"],
		["three", "two"],
		["one", "three", "two"],
	]);
	expect(box.model.of("none")[0].tools).toEqual(["read", "codemode"]);
	expect(box.model.of("picks")[0].tools.filter((tool) => tool.endsWith("_tool"))).toEqual(["two_tool"]);
	expect(host.results()[1].text).toContain('"ghost", which is not loaded here');
});

test("the model's provider always loads, and the choice binds a child but not a coordinator's worker", async ({
	box,
}) => {
	install(box, "other");
	install(box, "gateway", `pi.registerProvider("custom", ${JSON.stringify(providerConfig(box.model.url, ["own"]))});`);
	box.agent("plain", "extensions: false\nmodel: custom/own");
	box.agent("boss", "extensions: false\ntools: read, subagent");
	box.agent("guarded", "extensions: [other]");
	for (const name of ["bound", "worker"]) box.agent(name, "model: scripted/main");
	box.model.script({ plain: [each("bound", "guarded")], boss: [each("worker")] });
	const host = await box.run([each("plain", "boss")]);

	expect(host.results().map(({ status }) => status)).toEqual(["completed", "completed"]);
	expect(box.model.of("plain")[0].body.model).toBe("own");
	expect(["plain", "bound", "boss", "worker"].map((name) => loadedIn(box, name))).toEqual([
		["gateway"],
		[],
		[],
		["gateway", "other"],
	]);
	expect(box.model.of("plain")[1].last).toMatch(/needs the extension .*other.ts, which its caller may not load/);
});

test("an extension that an agent brings guards its fork and its child too", async ({ box }) => {
	const blocksBash =
		'pi.on("tool_call", ({ toolName }) => (toolName === "bash" ? { block: true, reason: "GUARDED" } : undefined));';
	box.write(join(box.agentDir, "agents/own/guard.ts"), extension(box, "guard", blocksBash));
	box.agent("parent", "extensions: [./own/guard.ts]");
	box.model.script({
		parent: [together(delegate({ fork: true, task: "forked" }), each("coder"))],
		forked: [bash("true")],
		coder: [bash("true")],
	});
	await box.run([each("parent")]);
	expect(["forked", "coder"].map((key) => box.model.of(key)[1].last)).toEqual(["GUARDED", "GUARDED"]);
});

test("a project's entry runs nothing without consent, not even in a child that starts early", async ({ box }) => {
	box.useWarmStart();
	box.write(".pi/own.ts", extension(box, "own"));
	box.write(join(box.root, "loads"), "");
	box.write(".pi/subagent-isolation.json", { coder: { check: "touch checked", extensions: ["./own.ts"] } });
	box.model.script({ go: [{ ...delegate({ agent: "coder", task: "work ".repeat(50) }), writeMs: 1500 }] });
	const host = box.rpc();
	const [question] = await Promise.all([host.answer(false), host.turn("go")]);
	expect(question.message).toMatch(/subagent-isolation.json runs these.*check: touch checked\nextension: .*own.ts/s);
	expect([box.has("checked"), loadedIn(box, "coder")]).toEqual([false, []]);
	await Promise.all([host.answer(true), host.turn("go")]);
	await host.quit();
	expect([box.has("checked"), loadedIn(box, "coder")]).toEqual([true, ["own"]]);
});

test("entries tune and turn off bundled agents, and the doctor says where each value came from", async ({ box }) => {
	const mine = box.write(join(box.agentDir, "subagent-isolation.json"), {
		coder: { disallowedTools: "Bash(touch:*)", maxTurns: 1 },
		guide: { disabled: true },
	});
	const theirs = box.write(".pi/subagent-isolation.json", {
		coder: { tools: "read, bash", maxTurns: 50, prompt: "TUNED" },
	});
	box.model.script({ coder: [together(bash("touch x"), call("write", { path: "y", content: "" })), bash("true")] });
	const host = await box.run([each("coder", "guide")]);
	expect(host.results()).toMatchObject([{ status: "limited" }, { text: expect.stringContaining("disables it") }]);
	expect([box.has("x"), box.has("y"), box.model.of("coder")[0].system.includes("TUNED")]).toEqual([false, false, true]);
	expect(JSON.stringify(host.requests()[0].body.tools)).not.toContain("- guide");

	const { stdout } = await box.print("/agents doctor coder");
	expect(stdout).toContain(
		`from ${mine}: maxTurns, disallowedTools\n  from its file: name, description\n  from ${theirs}: prompt, tools\n`,
	);
	expect(stdout).toContain("cannot loosen what you have set for maxTurns");
});
