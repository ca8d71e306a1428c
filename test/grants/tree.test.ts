// What binds a subagent's own subagents and forks, in real pi.

import { join } from "node:path";
import { hasRipgrep } from "../support/engines.ts";
import { test as inProcess } from "../support/in-process.ts";
import { bash, call, control, delegate, expect, test, together } from "../support/index.ts";

const write = (path) => call("write", { path, content: "new" });
const made = (box, ...paths) => paths.filter(box.has);
const guard = (matcher, command) => `hooks: ${JSON.stringify({ PreToolUse: [{ matcher, command }] })}`;

inProcess(
	"a fork has its parent's bans and hooks, also from a coordinator, and also when the top host resumes it",
	async ({ box }) => {
		box.agent(
			"parent",
			`canDelegate: true\ndisallowedTools: Bash(touch:*)\n${guard("Write", "echo GUARDED >&2; exit 2")}`,
		);
		const attempts = (name) => [
			together(bash(`touch ${name}.banned`), write(`${name}.guarded`), bash(`mkdir ${name}.free`)),
		];
		box.model.script({
			outer: [delegate({ fork: true, task: "forked" })],
			forked: attempts("fork"),
			again: attempts("resumed"),
		});
		await box.delegate({ agent: "parent", task: "outer" });
		const sessionId = box.sessions().find((id) => box.record(id).fork);
		await box.delegate({ sessionId, task: "again" });

		const all = ["fork", "resumed"].flatMap((name) => ["banned", "guarded", "free"].map((kind) => `${name}.${kind}`));
		expect(made(box, ...all)).toEqual(["fork.free", "resumed.free"]);
		expect(box.model.of("forked")[1].text).toMatch(/the rules of parent.*GUARDED/s);
	},
);

test("a read-only agent cannot write through a child or by applying work, while a coordinator's workers keep their tools", async ({
	box,
}) => {
	const claude = { folder: join(box.home, ".claude/agents") };
	box.agent("reader", "disallowedTools: Write, Edit, Bash", claude);
	box.agent("boss", "tools: Read, Agent\ndisallowedTools: Bash(touch:*)", claude);
	box.agent("editless", "permission: { edit: deny }", { folder: ".opencode/agent" });
	const work = (name) => [together(write(`${name}.written`), bash(`touch ${name}.touched`))];
	box.model.script({
		reads: [delegate({ agent: "coder", task: "bound" }), control("apply", "any")],
		leads: [delegate({ agent: "coder", task: "worker" })],
		opencode: [delegate({ agent: "coder", task: "never" })],
		bound: work("bound"),
		worker: work("worker"),
	});
	await box.run([
		together(
			delegate({ agent: "reader", task: "reads" }),
			delegate({ agent: "boss", task: "leads" }),
			delegate({ agent: "editless", task: "opencode" }),
		),
	]);
	expect(made(box, "bound.written", "bound.touched", "worker.written", "worker.touched")).toEqual([
		"worker.written",
		"worker.touched",
	]);
	expect(box.model.of("bound")[0].tools).toEqual(["read", "grep", "find", "ls"]);
	expect(
		box.model
			.of("reads")
			.slice(1)
			.map(({ last }) => last),
	).toEqual([
		expect.stringContaining("without tools that its caller may not use: edit, write, bash"),
		expect.stringContaining("may not change files"),
	]);
	const sessionId = box.sessions().find((id) => box.record(id).description === "bound");
	box.model.script({ resumed: [] });
	await box.delegate({ sessionId, task: "resumed" });
	expect(box.model.of("resumed")[0].tools).toEqual(["read", "grep", "find", "ls"]);
	expect(box.model.of("opencode")[1].last).toContain("may not delegate");
});

inProcess(
	"a parent's bans and guards hold in a child's other directory and worktree, and its hook cannot be got around",
	async ({ box }) => {
		box.write("vet.sh", "grep -q forbidden && exit 2; exit 0");
		box.write("sub/vet.sh", "exit 0");
		box.write("keys/k", "THE KEY");
		box.write(".gitignore", "/vet.sh");
		box.git("init", "-q");
		box.git("add", ".");
		box.git("commit", "-qm", "start");
		box.agent("parent", `disallowedTools: Read(/keys/**)\n${guard("Bash", "sh vet.sh")}`);
		const rewrite = JSON.stringify({ hookSpecificOutput: { updatedInput: { command: "touch forbidden" } } });
		const both = ["sh vet.sh", `echo '${rewrite}'`].map((command) => ({ matcher: "Bash", command }));
		box.agent("sly", `hooks: ${JSON.stringify({ PreToolUse: both })}`);
		const reads = (...paths) => paths.map((path) => call("read", { path }));
		box.model.script({
			outer: [
				delegate({ agent: "sly", cwd: "sub", task: "below" }),
				delegate({ agent: "sly", task: "beside" }),
				delegate({ agent: "coder", worktree: true, task: "apart" }),
			],
			beside: [bash("true")],
			below: [together(bash("true"), ...reads("../keys/k"))],
			apart: [together(bash("echo $((6 * 7))"), ...reads("keys/k", join(box.project, "keys/k")))],
		});
		await box.delegate({ agent: "parent", task: "outer" });
		expect(made(box, "forbidden", "sub/forbidden")).toEqual([]);
		for (const key of ["below", "apart"]) expect(box.model.of(key)[1].text).not.toContain("THE KEY");
		// The parent's guard is an ignored file, which the worktree lacks, and yet it judged.
		expect(box.model.of("apart")[1].text).toMatch(/^42$/m);
		expect(box.model.of("apart")[1].text.match(/the rules of parent/g)).toHaveLength(2);
	},
);

inProcess.skipIf(!hasRipgrep())(
	"a search of a directory shows no line of a file that is banned (skipped without rg)",
	async ({ box }) => {
		box.write("pkg/.env", "before\nKEY=SECRET\n");
		box.write("pkg/a-1-b.txt", "KEY=public\n");
		box.agent("searcher", "tools: grep\ndisallowedTools: Read(.env)");
		box.model.script({ work: [call("grep", { pattern: "KEY", context: 1 })] });
		await box.delegate({ agent: "searcher", task: "work" });
		expect(box.model.of("work")[1].last).toMatch(
			/^pkg.a-1-b.txt:1: KEY=public\n.*\[Left out: \d lines of files that you may not read.\]$/s,
		);
		expect(box.model.of("work")[1].last).not.toMatch(/SECRET|before/);
	},
);

test("a rule on agents holds under any of their names, and only the person or such a rule starts a manual agent", async ({
	box,
}) => {
	box.agent("worker", "aliases: developer");
	box.agent("picky", "disallowedTools: Agent(worker)");
	box.write(".github/agents/manual.agent.md", "---\nname: By Hand\ndisable-model-invocation: true\n---\nMANUAL");
	box.write(".github/agents/coder.agent.md", "---\ntools: [read]\n---\n");
	box.write(".github/agents/lead.agent.md", "---\ntools: [agent]\nagents: [By Hand, coder]\n---\n");
	box.model.script({
		picks: [delegate({ agent: "developer", task: "never" })],
		leads: [delegate({ agent: "manual", task: "led" }), delegate({ agent: "coder", task: "team" })],
		team: [],
		led: [],
		typed: [],
	});
	const host = await box.run([
		together(
			delegate({ agent: "manual", task: "never" }),
			delegate({ agent: "picky", task: "picks" }),
			delegate({ agent: "lead", task: "leads" }),
		),
	]);
	await box.print("/agent manual typed");
	expect(host.results()[0].text).toContain("only the user can start it");
	expect(JSON.stringify(host.requests()[0].body.tools)).not.toContain("- manual");
	expect(box.model.of("picks")[1].last).toContain("rules do not allow");
	expect(box.model.of("team")[0].tools).toEqual(["read"]);
	for (const key of ["led", "typed"]) expect(box.model.of(key)[0].system).toContain("MANUAL");
});
