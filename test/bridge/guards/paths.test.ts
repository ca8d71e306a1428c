// Recording, rules, hooks and the worktree's guard, on paths that pi does not take as they are written.
import { join } from "node:path";
import { hasBubblewrap } from "../../support/engines.ts";
import { bash, call, control, delegate, expect, test, together } from "../../support/in-process.ts";

const write = (path, content = "new") => call("write", { path, content });
const edit = (path) => call("edit", { path, edits: [{ oldText: "old", newText: "new" }] });
const resultsOf = (box, task) =>
	box.model
		.of(task)
		.slice(1)
		.map(({ last }) => last);

test("edits are recorded, shown to hooks and undone under the names of the files that pi writes", async ({ box }) => {
	const files = ["会議\u3000メモ.md", "Bob’s.md", "@types/old.d.ts"];
	for (const file of files) box.write(file, "old");
	const log = join(box.root, "log");
	const hook = { type: "command", command: `grep -o '"file_path":"[^"]*' | cut -d'"' -f4 >> ${log}` };
	box.agent("hooked", `hooks: ${JSON.stringify({ PreToolUse: [{ hooks: [hook] }] })}`);
	box.model.script({
		work: [edit(files[0]), edit("Bob's.md"), edit(files[2]), write("@types/g.d.ts")],
		pair: [together(write("Ann’s.md", "old"), edit("Ann's.md"))],
	});
	const host = await box.pi.run([
		delegate({ agent: "hooked", task: "work" }),
		delegate({ task: "pair" }),
		bash("cat 会* Bob* @types/* Ann*"),
		control("undo", "hooked-1"),
		control("undo", "general-purpose-1"),
	]);
	expect(host.results("bash")[0].text).toBe("new".repeat(5));
	expect(box.read(log).trim().split("\n")).toEqual([...files, "@types/g.d.ts"].map((file) => join(box.project, file)));
	expect([files.map(box.read), box.has("@types/g.d.ts"), box.has("Ann’s.md")]).toEqual([
		["old", "old", "old"],
		false,
		false,
	]);
});

test("rules and the worktree's guard judge the file that pi would open", async ({ box }) => {
	box.git("init");
	for (const file of ["@private/key", "private/key", "secret/key", "Bob’s.md"]) box.write(file, `old ${file}`);
	box.agent("ruled", "tools: Read, Grep, Bash, Write(src/**)\ndisallowedTools: Read(@private/**), Read(secret/**)");
	box.model.script({
		work: [
			call("read", { path: "@private/key" }),
			write("@src/x.ts"),
			call("read", { path: "private/key" }),
			bash("ln -s secret Ann’s"),
			call("read", { path: "Ann's/key" }),
			call("grep", { path: "Ann's", pattern: "old" }),
		],
		apart: [bash(`ln -s ${box.project} Eve’s`), edit("Eve's/Bob's.md")],
	});
	await box.run([delegate({ agent: "ruled", task: "work" }), delegate({ worktree: true, task: "apart" })]);
	expect(resultsOf(box, "work").map((text) => text.startsWith("Refused"))).toEqual([
		true,
		true,
		false,
		false,
		true,
		true,
	]);
	expect(resultsOf(box, "apart")[1]).toContain("Bob’s.md is in the user's checkout");
	expect([box.has("@src"), box.read("Bob’s.md")]).toEqual([false, "old Bob’s.md"]);
});

test.for(["runOn: env", "sandbox: workspace-write"])(
	"with %s, tools find files by pi's spellings",
	async (field, { box, skip }) => {
		skip(field.startsWith("sandbox") && !hasBubblewrap(), "bubblewrap is missing");
		box.git("init");
		for (const file of ["@types/scoped", "types/bare"]) box.write(file, `old ${file}`);
		box.agent("away", `${field}\ntools: read, ls, grep, edit, bash`);
		box.model.script({
			work: [
				call("read", { path: "@types/scoped" }),
				call("ls", { path: "@types" }),
				call("grep", { path: "@types", pattern: "old" }),
				// Git ignores this file, so that it never comes back from the other machine.
				bash("echo '*’s' > .gitignore; echo old > Bob’s"),
				edit("Bob's"),
				call("read", { path: "Bob's" }),
			],
		});
		await box.pi.delegate({ agent: "away", task: "work" });
		expect(resultsOf(box, "work")).toEqual([
			"old @types/scoped",
			"scoped",
			"scoped:1: old @types/scoped",
			expect.anything(),
			expect.stringContaining("in Bob’s"),
			"new\n",
		]);
	},
);
