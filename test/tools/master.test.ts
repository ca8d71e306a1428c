import { join } from "node:path";
import { call, delegate, expect, ROOT, test } from "../support/index.ts";

const COORDINATING = ["find", "grep", "ls", "read", "subagent", "subagent_control"];

test("pi --master with a prompt after it coordinates, and its agents can still write", async ({ box }) => {
	box.model.script({
		"fix it": [call("write", { path: "own", content: "" }), delegate({ agent: "coder", task: "work" }), "all fixed"],
		work: [call("write", { path: "delegated", content: "" })],
	});
	const host = await box.start(["-p", "--master", "fix it"]).exited;

	expect([host.code, host.stderr]).toEqual([0, ""]);
	expect(host.stdout).toBe("all fixed\n");
	const [request] = box.model.of("fix it");
	expect(request.tools.sort()).toEqual(COORDINATING);
	expect(request.system).toContain("**Acceptance criteria:**");
	expect([box.has("own"), box.has("delegated")]).toEqual([false, true]);
	expect(box.model.of("work")[0].system).not.toContain("You coordinate.");
});

test("the prompt after --master is joined with piped input", async ({ box }) => {
	const host = box.start(["-p", "--master", "review this"], { stdin: "pipe" });
	host.process.stdin.end("a diff");
	await host.exited;
	expect(box.model.requests.map((request) => request.last)).toEqual(["review this\n\na diff"]);
});

test("/master turns the mode on and off, and it lasts through a restart", async ({ box }) => {
	const first = box.rpc({ args: ["--tools", "read,bash,edit,grep,find,ls,subagent,subagent_control"] });
	await first.say("/master");
	await first.turn("one");
	await first.quit();
	const second = box.rpc({ args: ["-c"] });
	await second.turn("two");
	await second.say("/master");
	await second.turn("three");
	await second.quit();

	const [one, two, three] = box.model.requests;
	expect([one.tools.sort(), two.tools.sort()]).toEqual([COORDINATING, COORDINATING]);
	expect(three.tools).toEqual(expect.arrayContaining(["bash", "edit"]));
	expect([one, two, three].map((request) => request.system.includes("You coordinate."))).toEqual([true, true, false]);
});

for (const tools of ["read,grep,find,ls,subagent", "read,grep,find,ls,subagent,subagent_control"]) {
	test(`master.md works by hand with --tools ${tools}`, async ({ box }) => {
		box.write(
			join(box.agentDir, "extensions/extra.js"),
			'export default (pi) => pi.registerTool({ name: "deploy", description: "", parameters: { type: "object" }, execute() {} });',
		);
		box.agent("deployer", "tools: deploy, write");
		box.agent("confused", "tools: launch_rockets");
		box.model.script({ work: [] });
		const host = await box.run(
			[delegate({ agent: "deployer", task: "work" }), delegate({ agent: "confused", task: "other" })],
			{
				args: ["--tools", tools, "--append-system-prompt", join(ROOT, "master.md")],
			},
		);
		expect(host.requests()[0].tools).toEqual(tools.split(","));
		expect(box.model.of("work")[0].tools).toEqual(["deploy", "write"]);
		expect(host.results()[1].text).toContain('pi has no tool "launch_rockets"');
	});
}
