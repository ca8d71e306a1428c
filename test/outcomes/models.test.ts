// What a child needs of its host's set-up in order to reach its model.
import { join } from "node:path";
import { bash, delegate, expect, PI_PACKAGE, providerConfig, test, until } from "../support/index.ts";

test("a host that starts through pi's rpc-entry passes its flags on", async ({ box }) => {
	box.useWarmStart();
	box.write(
		"guard.ts",
		'export default (pi) => pi.on("tool_call", ({ toolName }) => toolName === "bash" ? { block: true, reason: "GUARDED" } : undefined);',
	);
	box.model.script({ go: [delegate({ agent: "coder", task: "work" })], work: [bash("touch escaped")] });
	const host = box.rpc({ script: join(PI_PACKAGE, "dist/bundle/rpc-entry.js"), args: ["-e", "guard.ts"] });
	await host.turn("go");
	await host.quit();
	expect([box.model.of("work")[1].last, box.has("escaped")]).toEqual(["GUARDED", false]);
});

test("a second checkout with its own copy of the provider's extension works, started early or cold, trusted or not", async ({
	box,
}) => {
	box.useWarmStart();
	const second = join(box.root, "second");
	const extension = `export default (pi) => {
		pi.registerProvider("local", ${JSON.stringify(providerConfig(box.model.url, ["m"]))});
		pi.registerTool({ name: "x", description: "", parameters: { type: "object" }, execute() {} });
	};`;
	for (const checkout of [box.project, second]) box.write(join(checkout, ".pi/extensions/local.ts"), extension);
	const call = delegate({ agent: "coder", model: "local/m", cwd: second, task: "work" });
	const early = { ...call, beforeEnd: () => until(() => box.children().length > 0) };
	const status = async (reply, env) => (await box.run([reply], { args: ["--approve"], env })).results()[0].status;

	const untrusted = await status(early);
	box.settings({ defaultProjectTrust: "always" });
	expect([untrusted, await status(early), await status(call, { PI_SUBAGENT_EARLY_START: "false" })]).toEqual(
		Array(3).fill("completed"),
	);
});

test("a project's virtual model runs in another directory", async ({ box }) => {
	const route = '(_, ctx) => ({ model: ctx.modelRegistry.find("scripted", "second"), thinkingLevel: "off" })';
	box.write(
		".pi/extensions/router.ts",
		`export default (pi) => pi.registerVirtualModel({ provider: "router", id: "auto", name: "Auto", route: ${route} });`,
	);
	box.write("sub/file", "");
	box.model.script({ work: [] });
	const result = await box.delegate({ model: "router/auto", cwd: "sub", task: "work" }, { args: ["--approve"] });
	expect([result.status, box.model.of("work")[0].body.model]).toEqual(["completed", "second"]);
});

test("--api-key reaches children at every depth, wins over a stored key, and is in no command line or environment", async ({
	box,
}) => {
	box.useWarmStart();
	box.write(join(box.agentDir, "auth.json"), { scripted: { type: "api_key", key: "stored" } });
	box.preload(
		'if (process.env.PI_SUBAGENT_MARKS) process.on("exit", () => require("node:fs").appendFileSync("seen", JSON.stringify([process.argv, process.env])));',
	);
	box.model.script({ outer: [delegate({ agent: "coder", task: "inner" })], inner: [] });
	await box.delegate({ task: "outer" }, { args: ["--model", "scripted/main", "--api-key", "SECRET"] });

	expect(["outer", "inner"].map((key) => box.model.of(key)[0].headers.authorization)).toEqual(
		Array(2).fill("Bearer SECRET"),
	);
	expect(box.read("seen")).toContain('"PI_SUBAGENT_DEPTH":"2"');
	for (const text of [box.read("seen"), ...box.sessions().map((id) => box.read(box.sessionPath(id, "run.json")))])
		expect(text).not.toContain("SECRET");
});

test("a usage with no total counts as nothing, and the caps still hold", async ({ box }) => {
	box.write(
		join(box.agentDir, "extensions/unpriced.js"),
		`export default (pi) => pi.on("message_end", ({ message }) => {
			if (message.role === "assistant" && message.content[0].text === "unpriced") delete message.usage.cost.total;
		});`,
	);
	box.agent("thrifty", "maxCostUsd: 0.015");
	box.model.script({ work: [{ ...bash("true"), text: "unpriced" }, ...Array(5).fill(bash("true"))] });
	const env = { PI_SUBAGENT_MAX_COST_USD: "0.025" };
	expect(await box.delegate({ agent: "thrifty", task: "work" }, { env })).toMatchObject({
		status: "limited",
		costUsd: 0.03,
	});
	expect((await box.delegate({ task: "more" }, { env, args: ["-c"] })).text).toContain("No new run can start");
});
