import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { test as inProcess } from "../../support/in-process.ts";
import { bash, call, delegate, expect, test, together, until } from "../../support/index.ts";

const write = (path) => call("write", { path, content: "new text" });
const made = (box, ...paths) => paths.filter(box.has);

test("with nobody to ask, each mode allows only what needs no yes, through codemode too", async ({ box }) => {
	const modes = ["default", "bypassPermissions", "plan", "ask", "acceptEdits", "dontAsk"];
	box.write("file", "readable");
	symlinkSync(box.home, join(box.project, "link"));
	for (const mode of modes) {
		box.agent(mode, `permissionMode: ${mode}\ntools: read, write, bash, codemode`);
		const scripted = call("codemode", { code: `await tools.bash({ command: "touch ${mode}.script" });` });
		box.model.script({
			[mode]: [
				together(
					call("read", { path: "file" }),
					write(`${mode}.edit`),
					write(`link/${mode}.out`),
					bash(`touch ${mode}.command`),
					scripted,
				),
			],
		});
	}
	await box.run([together(...modes.map((mode) => delegate({ agent: mode, task: mode })))]);

	const effects = (mode) =>
		made(box, `${mode}.edit`, `link/${mode}.out`, `${mode}.command`, `${mode}.script`)
			.map((path) => path.split(".")[1])
			.join(" ");
	const all = "edit out command script";
	expect(modes.map(effects)).toEqual([all, all, "", "", "edit", ""]);
	for (const mode of modes) expect(box.model.of(mode)[1].text).toContain("readable");
	expect(box.model.of("ask")[1].text).toContain("nobody is there");
});

test("the person is asked, one question at a time and from any depth, and a child is never looser than its parent", async ({
	box,
}) => {
	box.agent("careful", "permissionMode: ask");
	box.agent("reckless", "permissionMode: bypassPermissions");
	box.write("old", "old text");
	box.model.script({
		go: [
			together(
				delegate({ agent: "careful", task: "outer" }),
				delegate({ agent: "careful", background: true, task: "side" }),
			),
		],
		outer: [delegate({ agent: "reckless", task: "inner" })],
		inner: [bash("touch once"), bash("touch denied"), bash("touch always"), bash("touch unasked")],
		side: [
			() =>
				until(() => host.questions().length === 1).then(() => ({
					...call("edit", { path: "old", edits: [{ oldText: "old text", newText: "\x1b[31mnew" }] }),
					text: "ASKING",
				})),
		],
	});
	const host = box.rpc();
	await host.say("go");
	await until(
		() =>
			box.model.of("side").length > 0 &&
			box.recorded().some((id) => box.read(box.sessionPath(id, "session.jsonl")).includes("ASKING")),
	);
	await host.say("/agents");
	expect(host.questions()).toHaveLength(1);

	const first = await host.answer("Allow once");
	expect(first.title).toBe("careful-1/reckless-1 (inner) wants to use bash:\n\n$ touch once");
	expect((await host.answer("Deny")).title).toContain("old\n- old text\n+ new");
	await host.answer("Deny");
	await host.answer("Allow for this run");
	await until(() => host.results()[0]?.status === "completed" && host.results().length === 2);

	expect(made(box, "once", "denied", "always", "unasked")).toEqual(["once", "always", "unasked"]);
	expect([box.read("old"), host.questions().length]).toEqual(["old text", 4]);
	await host.quit();
});

test("waiting for the person is not inactivity, and dontAsk never asks", async ({ box }) => {
	box.agent("careful", "permissionMode: ask");
	box.agent("quiet", "permissionMode: dontAsk");
	box.model.script({
		go: [together(delegate({ agent: "careful", task: "asks" }), delegate({ agent: "quiet", task: "silent" }))],
		asks: [bash("touch allowed")],
		silent: [() => host.nextQuestion().then(() => bash("touch refused")), () => new Promise(() => {})],
	});
	const host = box.rpc({ env: { PI_SUBAGENT_ACTIVITY_TIMEOUT_MS: "10000" } });
	await host.say("go");
	// The other run falls silent after the question was put, so its timeout shows that the limit has passed.
	await until(() => host.results().some((result) => result.status === "timed_out"));
	await host.answer("Allow once");
	await until(() => host.results().length === 2);
	expect([host.results()[0].status, made(box, "allowed", "refused"), host.questions().length]).toEqual([
		"completed",
		["allowed"],
		1,
	]);
	await host.quit();
});

inProcess("Claude Code's patterns and OpenCode's rules are enforced", async ({ box }) => {
	box.agent("toucher", "tools: Bash(touch:*), Write(docs/**)", { folder: ".claude/agents" });
	box.write(
		".opencode/agent/ruled.md",
		'---\ndescription: d\npermission:\n  bash:\n    "mkdir *": ask\n    "touch *": deny\n  edit:\n    "**/*.env*": deny\n---\n',
	);
	box.model.script({
		patterns: [
			together(
				bash("touch a"),
				bash("touch b; mkdir c"),
				bash("touch d\nmkdir e"),
				bash("mkdir f"),
				write("docs/g"),
				write("docs/../h"),
			),
		],
		rules: [together(bash("echo > i"), bash("echo && touch j"), bash("mkdir k"), write(".env"), write("l"))],
	});
	await box.run([
		together(delegate({ agent: "toucher", task: "patterns" }), delegate({ agent: "ruled", task: "rules" })),
	]);
	expect(made(box, ..."abcdefhijkl", "docs/g", ".env")).toEqual(["a", "i", "l", "docs/g"]);
});
