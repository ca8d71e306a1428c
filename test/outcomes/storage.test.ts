// Faults of the disk, and of what is on it.

import { chmodSync, mkdirSync, readdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { inChild, inHost, UNPRIVILEGED } from "../support/faults.ts";
import { test as inProcess } from "../support/in-process.ts";
import { bash, call, control, delegate, expect, gate, never, test, until } from "../support/index.ts";

const conversation = (request) => request.messages.slice(1).map((message) => message.text.trim());
const resume = (task) => delegate({ sessionId: "coder-1", task });

test("a line cut in the middle of the history is repaired, and the result says so", async ({ box }) => {
	box.model.script({ first: [bash("echo lost"), "first answer"], second: ["second answer"], third: [] });
	const { sessionId } = await box.delegate({ agent: "coder", task: "first" });
	const path = box.sessionPath(sessionId, "session.jsonl");
	box.write(path, box.read(path).replace(/(?<="type":"toolCall").*/, ""));

	const again = (task) => ({ ...delegate({ sessionId, task }), writeMs: 200 });
	const [second, third] = (await box.run([again("second"), again("third")])).results();
	expect(conversation(box.model.of("third")[0])).toEqual(["first", "first answer", "second", "second answer", "third"]);
	expect(second).toMatchObject({
		status: "completed",
		text: expect.stringMatching(/damaged in 1 place, and was repaired/),
	});
	expect(third.text).not.toContain("Warning");
});

test("a result that cannot be written to the host's session is an error, and is still owed", async ({ box }) => {
	const gates = { one: gate("RESULT ONE"), two: gate("RESULT TWO") };
	const session = join(box.root, "host.jsonl");
	const errors = (host) => host.events.filter((event) => event.type === "extension_error").map((event) => event.error);
	const endWhileUnwritable = async (task) => {
		box.model.script({
			[`start ${task}`]: [delegate({ agent: "coder", background: true, task })],
			[task]: [gates[task]],
		});
		const host = box.rpc({ args: ["--session", session] });
		await host.turn(`start ${task}`);
		renameSync(session, `${session}.kept`);
		mkdirSync(session);
		gates[task].open();
		await until(() => errors(host).length > 0);
		expect(errors(host).join()).toContain("EISDIR");
		rmSync(session, { recursive: true });
		return host;
	};
	const count = (part) => box.model.requests.at(-1).text.split(part).length - 1;

	const staying = await endWhileUnwritable("one");
	renameSync(`${session}.kept`, session);
	await staying.turn("what now?");
	expect(count("RESULT ONE")).toBe(1);
	// Three replies of the host, and the run's one, which could not be billed when it came.
	expect(await staying.cost()).toBeCloseTo(0.04);
	staying.process.stdin.end();
	await staying.exited;

	const leaving = await endWhileUnwritable("two");
	leaving.process.stdin.end();
	expect((await leaving.exited).code).toBe(0);
	renameSync(`${session}.kept`, session);
	for (const _start of [1, 2]) await box.run([], { args: ["--session", session] });
	expect([count("RESULT ONE"), count("RESULT TWO")]).toEqual([1, 1]);
});

test("a session whose folder was read-only as its run ended resumes once that is fixed, here and in another pi", async ({
	box,
}) => {
	const readOnly = () => chmodSync(box.sessionPath(box.sessions()[0]), 0o500) ?? "the answer";
	box.model.script({
		go: [delegate({ agent: "coder", task: "work" })],
		work: [readOnly],
		more: [resume("work")],
		back: [resume("on")],
	});
	const host = box.rpc({ prefix: UNPRIVILEGED });
	const fix = () => chmodSync(box.sessionPath(box.sessions()[0]), 0o700);
	await host.turn("go");
	fix();
	const other = await box.delegate({ sessionId: box.sessions()[0], task: "on" }, { leavesProcesses: true });
	await host.turn("more");
	fix();
	await host.turn("back");
	await host.quit();

	expect([...host.results(), other].map((result) => result.status)).toEqual([
		"failed",
		"failed",
		"completed",
		"completed",
	]);
	expect(host.results()[0].text).toMatch(/EACCES.*Make it writable.*Partial output:\nthe answer/s);
});

test("a read-only transcript refuses the call with its cause, before a model is called", async ({ box }) => {
	const { sessionId } = await box.delegate({ task: "first" });
	chmodSync(box.sessionPath(sessionId, "session.jsonl"), 0o400);
	box.model.script({ again: [] });
	const result = await box.delegate({ sessionId, task: "again" }, { prefix: UNPRIVILEGED });
	expect(result.text).toMatch(/Could not write the session's files \(EACCES.*session\.jsonl.*Make it writable/);
	expect([box.model.of("again"), box.record(sessionId).status]).toEqual([[], "completed"]);
});

test("a rename of the record that a scanner refuses once is tried again", async ({ box }) => {
	// Linux has no such scanner.
	inHost(
		box,
		`const fs = require("node:fs"), rename = fs.renameSync;
		let count = 0;
		fs.renameSync = (from, to) => {
			if (!to.endsWith("run.json") || count++ % 2) return rename(from, to);
			fs.writeFileSync("refused", "");
			throw Object.assign(new Error("EPERM: operation not permitted, rename"), { code: "EPERM" });
		};
		require("node:module").syncBuiltinESMExports();`,
	);
	expect([(await box.delegate({ task: "work" })).status, box.has("refused")]).toEqual(["completed", true]);
});

inProcess(
	"a worktree whose record is damaged, newer or gone is asked about by prune, and is found by a resume",
	async ({ box }) => {
		box.git("init");
		box.write("sub/file", "user\n");
		box.model.script({ edit: [bash("echo agent >> file")], look: [bash("pwd; cat file")] });
		const { sessionId, worktree } = await box.delegate({ agent: "coder", worktree: true, cwd: "sub", task: "edit" });
		const record = box.sessionPath(sessionId, "run.json");
		const host = box.rpc();
		const prune = async (answer) => (await Promise.all([host.answer(answer), host.say("/agents prune 0")]))[0];

		for (const spoil of [
			() => box.write(record, "{"),
			() => box.write(record, { formatVersion: 99 }),
			() => rmSync(record),
		]) {
			spoil();
			expect(await prune(false)).toMatchObject({
				title: expect.stringContaining("unapplied work"),
				message: expect.stringContaining(worktree.path),
			});
		}
		const recovered = await box.run(
			[control("apply", sessionId), delegate({ sessionId, agent: "coder", task: "look" }), control("apply", sessionId)],
			{ leavesProcesses: true },
		);
		expect(recovered.results("subagent_control")[0].text).toContain(`Its work is in the worktree ${worktree.path}`);
		expect(box.model.of("look")[1].last).toBe(`${worktree.path}/sub\nuser\nagent\n`);
		expect([recovered.results()[0].worktree, box.read("sub/file")]).toEqual([worktree, "user\nagent\n"]);

		box.write(record, "{");
		await prune(true);
		await host.quit();
		expect([box.sessions(), box.has(worktree.path), box.git("branch", "--list", "pi-subagent/*")]).toEqual([
			[],
			false,
			"",
		]);
	},
);

inProcess("a consent that cannot be saved holds for that run, and the cause is shown", async ({ box }) => {
	box.agent("risky", "check: touch ran", { folder: ".pi/agents" });
	box.write(join(box.agentDir, "subagent-approvals"), "a file in the folder's place");
	box.model.script({ go: [delegate({ agent: "risky", task: "work" })] });
	const host = box.rpc();
	await Promise.all([host.answer(true), host.turn("go")]);
	await host.quit();
	const cause = expect.stringMatching(/could not be saved: EEXIST.*subagent-approvals/);
	expect([host.results()[0].text, host.notices(), box.has("ran")]).toEqual([cause, [cause], true]);
});

test("an agents folder that cannot be read is named, and no lower agent runs in the place of one in it", async ({
	box,
}) => {
	box.agent("coder", "tools: read");
	const folder = join(box.agentDir, "agents");
	chmodSync(folder, 0);
	const result = await box.delegate({ agent: "coder", task: "work" }, { prefix: UNPRIVILEGED });
	const doctor = await box.print("/agents doctor", { prefix: UNPRIVILEGED });
	chmodSync(folder, 0o700);
	for (const text of [result.text, doctor.stdout]) expect(text).toMatch(new RegExp(`${folder}.*EACCES`, "s"));
	expect([result.isError, box.sessions()]).toEqual([true, []]);
});

test("a child's own copy of the history on a full disk is not blamed on the provider", async ({ box }) => {
	const temporary = box.useOwnTemporaryFolder();
	const fill = () => {
		const copy = join(
			temporary,
			readdirSync(temporary).find((name) => name.startsWith("pi-subagent-")),
			"history.jsonl",
		);
		rmSync(copy);
		symlinkSync("/dev/full", copy);
		return "the answer";
	};
	box.model.script({ again: [fill] });
	const host = await box.run([
		delegate({ agent: "coder", task: "first" }),
		() => until(() => box.children().length === 0).then(() => resume("again")),
	]);
	expect(host.results()[1]).toMatchObject({
		status: "failed",
		text: expect.stringContaining("could not use a file: ENOSPC"),
	});
});

inProcess("a history that has lost its end does not resume as if it were whole", async ({ box }) => {
	const { sessionId } = await box.delegate({ agent: "coder", task: "first" });
	const path = box.sessionPath(sessionId, "session.jsonl");
	box.write(path, box.read(path).replace(/(?<="role":"user").*/s, ""));
	expect((await box.delegate({ sessionId, task: "second" })).text).toContain(
		"was damaged in 1 place, and was repaired",
	);
});

test("what could not be added to the transcript, a task or a tool's result, is there once in the resume", async ({
	box,
}) => {
	const transcript = `${box.sessionPath("")}/*/session.jsonl`;
	inChild(
		box,
		`pi.on("before_agent_start", ({ prompt }) => { if (prompt === "task") require("node:child_process").execSync("chmod 400 ${transcript}"); });`,
	);
	box.model.script({
		task: [never],
		result: [bash(`sleep 300 >/dev/null 2>&1 & chmod 400 ${transcript}; echo IT RAN`)],
		again: [],
		"task\n\nagain": [],
	});
	for (const [task, expected] of [
		["task", ["task", "again"]],
		["result", ["result", "", "IT RAN", "again"]],
	]) {
		const { sessionId, status } = await box.delegate({ agent: "coder", task }, { prefix: UNPRIVILEGED });
		chmodSync(box.sessionPath(sessionId, "session.jsonl"), 0o600);
		await box.delegate({ sessionId, task: "again" });
		expect([status, conversation(box.model.of("again").at(-1))]).toEqual(["failed", expected]);
	}
});

inProcess("a worktree that is found again keeps its ignored files", async ({ box }) => {
	box.git("init");
	box.write(".gitignore", "*.log\n");
	box.model.script({ note: [call("write", { path: "findings.log", content: "kept" })] });
	const { sessionId, worktree } = await box.delegate({ agent: "coder", worktree: true, task: "note" });
	rmSync(box.sessionPath(sessionId, "run.json"));
	await box.delegate({ sessionId, agent: "coder", task: "nothing" });
	expect(box.read(join(worktree.path, "findings.log"))).toBe("kept");
});
