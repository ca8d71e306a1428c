// Facts about pi that the code leans on, each shown on pi alone, so that an upgrade that changes one fails by name.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { bash, call, expect, parseLines, ROOT, test, until } from "./support/index.ts";

const bare = (box, replies, args = [], extension = "") => {
	box.settings({ packages: [] });
	const extra = extension ? ["-e", box.write("extension.ts", `export default async (pi) => { ${extension} };`)] : [];
	return box.begin(replies, { args: [...args, ...extra] });
};
const types = (host) => host.events.map((event) => event.type);

test("--no-session takes --session-id and writes nothing; --session writes to the file that it loads", async ({
	box,
}) => {
	const host = await bare(box, [], ["--no-session", "--session-id", "chosen"]).exited;
	expect([host.events[0].id, box.has(join(box.agentDir, "sessions"))]).toEqual(["chosen", false]);
	box.write("history.jsonl", `${JSON.stringify(host.events[0])}\n`);
	await bare(box, [], ["--session", "history.jsonl"]).exited;
	expect(parseLines(box.read("history.jsonl")).at(-1).message.role).toBe("assistant");
});

test("JSON mode exits 0 after a provider error, and only agent_settled follows the retries", async ({ box }) => {
	const host = await bare(box, [{ status: 503 }]).exited;
	expect(host.code).toBe(0);
	expect(types(host).filter((type) => /^agent_(end|settled)/.test(type))).toEqual([
		"agent_end",
		"agent_end",
		"agent_settled",
	]);
});

test("each event on stdout starts with its type, and U+2028 appears raw", async ({ box }) => {
	const { stdout } = await bare(box, [bash("true"), "a\u2028b"]).exited;
	expect(
		stdout
			.trimEnd()
			.split("\n")
			.filter((line) => !line.startsWith('{"type":"')),
	).toEqual([]);
	expect(stdout).toContain("a\u2028b");
});

test("an extension that fails to load ends pi before any prompt reaches the model", async ({ box }) => {
	const host = await bare(box, [], [], 'throw new Error("no");').exited;
	expect([host.code, box.model.requests]).toEqual([1, []]);
});

test("--append-system-prompt displaces APPEND_SYSTEM.md", async ({ box }) => {
	box.write(join(box.agentDir, "APPEND_SYSTEM.md"), "FROM FILE");
	await bare(box, [], ["--append-system-prompt", "FROM FLAG"]).exited;
	expect(box.model.requests[0].system.match(/FROM \w+/g)).toEqual(["FROM FLAG"]);
});

test("a session that is resumed with no tool list gets its old tools back", async ({ box }) => {
	await bare(box, [], ["--tools", "grep"]).exited;
	await bare(box, [], ["-c"]).exited;
	expect(box.model.requests[1].tools).toEqual(["grep"]);
});

test("a command's background job outlives pi", async ({ box }) => {
	await bare(box, [bash("sleep 300 >/dev/null 2>&1 &")]).exited;
	expect(box.running("sleep 300")).toHaveLength(1);
});

test("a call's partial arguments show under the ID that it is executed with, after its message is in the session", async ({
	box,
}) => {
	const extension = `pi.on("message_update", ({ message }) => pi.appendEntry("partial", message.content[0]));
		pi.on("tool_call", ({ toolCallId }, ctx) => pi.appendEntry("call", [toolCallId, ctx.sessionManager.getBranch().some((entry) => entry.message?.role === "assistant")]));`;
	const host = await bare(box, [{ ...call("read", { path: "a/rather/long/path" }), writeMs: 200 }], [], extension)
		.exited;
	const data = (type) =>
		host.events.filter((event) => event.entry?.customType === type).map((event) => event.entry.data);
	expect(data("call")).toEqual([["call_1", true]]);
	expect(
		data("partial").some(
			(block) => block.id === "call_1" && block.arguments.path && block.arguments.path !== "a/rather/long/path",
		),
	).toBe(true);
});

test("on SIGTERM pi aborts the turn first, and only then announces the shutdown", async ({ box }) => {
	const extension = 'for (const name of ["agent_settled", "session_shutdown"]) pi.on(name, () => console.error(name));';
	const host = bare(box, [bash("sleep 300")], [], extension);
	await until(() => box.running("sleep 300").length > 0);
	host.process.kill("SIGTERM");
	expect(await host.exited).toMatchObject({ code: 143, stderr: "agent_settled\nsession_shutdown\n" });
});

test("a project that holds only agent files is trusted without anyone's approval", async ({ box }) => {
	box.agent("local", "", { folder: ".pi/agents" });
	const host = await bare(box, [], [], 'pi.on("session_start", (_, ctx) => console.error(ctx.isProjectTrusted()));')
		.exited;
	expect(host.stderr).toBe("true\n");
});

test("pi's loader hands a half-made module to an import that overlaps another, so ours all go through load()", async ({
	box,
}) => {
	box.write("slow.mjs", "await new Promise((resolve) => setTimeout(resolve, 50));");
	box.write("module.ts", 'import "./slow.mjs"; export const value = "made";');
	const host = await bare(
		box,
		[],
		[],
		'console.error((await Promise.all([1, 2].map(async () => (await import("./module.ts")).value))).join());',
	).exited;
	expect(host.stderr).toBe("made,\n");

	const sources = readdirSync(join(ROOT, "src"), { recursive: true }).filter((name) => name.endsWith(".ts"));
	expect(
		sources.filter((name) => /(?<!typeof |load\(\s*\(\) =>\s*)import\(/.test(box.read(join(ROOT, "src", name)))),
	).toEqual([]);
});
