import { join } from "node:path";
import { describe } from "vitest";
import { hasTmux } from "../support/engines.ts";
import { bash, call, delegate, expect, gate, never, test, together, until } from "../support/index.ts";
import { startTerminal } from "../support/terminal.ts";

const sleeping = (box, count = 1) => until(() => box.running("sleep 300").length === count);
const statuses = (box) => box.sessions().map((id) => box.record(id).status);

describe.skipIf(!hasTmux())("in pi's terminal UI (skipped without tmux)", () => {
	test("the person watches a run, steers it, sends it to the background, and resumes it", async ({ box }) => {
		box.useWarmStart();
		box.write("math.js", "a - b\n");
		const held = gate(bash("true"));
		box.model.script({
			go: [delegate({ agent: "coder", description: "Fix add()", task: "work" }), "host is free"],
			work: [call("edit", { path: "math.js", edits: [{ oldText: "a - b", newText: "a + b" }] }), held, "**all fixed**"],
			"one more": ["resumed answer"],
		});
		const terminal = await startTerminal(box);
		await terminal.enter("go");
		await held.reached;
		await terminal.see(/Agents · 1 running · \$0.01 +↓ manage\n. coder-1 {2}Fix add\(\) {2}thinking +0:\d\d {2}\$0.01/);

		terminal.press("Down", "Enter");
		await terminal.see(/edit math.js.*\n(.*\n)*.*-1 a - b.*\n.*\+1 a \+ b/);
		await terminal.enter("use tabs");
		await until(() => !terminal.screen().includes("> use tabs"));
		terminal.press("Escape");
		await terminal.see("↓ manage");
		terminal.press("Down", "b");
		await terminal.see("host is free");

		held.open();
		await terminal.see(/✓ coder-1 completed · 0:\d\d · 3 turns · \$0.03 · 1 file changed/);
		expect(box.model.of("work").at(-1).last).toBe("use tabs");
		await terminal.lose("↓ manage");
		terminal.press("C-o");
		await terminal.see(/\n all fixed/);
		await until(() => box.model.of("go").length === 3);
		expect(box.model.of("go")[2].text).toContain("The user steered subagent coder-1: use tabs");

		await terminal.enter("/agent coder-1");
		await terminal.see("enter resume");
		await terminal.enter("one more");
		await terminal.see(/resumed answer(.*\n)+.*enter resume/);
		terminal.press("Escape");
		await terminal.lose("enter resume");
		await terminal.quit();
	});

	test("a question stays in sight until the person answers it there, or puts it aside", async ({ box }) => {
		box.useWarmStart();
		box.model.script({
			go: [
				together(delegate({ agent: "coder", task: "one" }), delegate({ agent: "writer", task: "two" })),
				"host is idle",
			],
			one: ["NEEDS INPUT: JSON or YAML?"],
			two: ["NEEDS INPUT: How long?"],
			"use JSON": ["wrote it"],
		});
		const terminal = await startTerminal(box);
		await terminal.enter("go");
		await terminal.see("host is idle");
		await terminal.see(/Agents · 2 asking.*\n\? coder-1 .*JSON or YAML\?.*\n\? writer-1 .*How long\?/);

		terminal.press("Down", "Enter");
		await terminal.see(/Ran on scripted\/main: used no tools(.*\n)+.*enter answer/);
		await terminal.enter("use JSON");
		await terminal.see(/wrote it(.*\n)+.*enter resume/);
		terminal.press("Escape");
		await terminal.see(/1 asking.*\n\? writer-1/);
		terminal.press("Down", "x");
		await terminal.lose("↓ manage");
		await terminal.quit();
	});

	test("Esc stops the foreground run only, a stop is confirmed, and pi's own keys keep working", async ({ box }) => {
		box.useWarmStart();
		box.model.script({
			go: [delegate({ agent: "coder", background: true, task: "work" }), delegate({ task: "outer" })],
			outer: [delegate({ agent: "coder", task: "work" })],
			work: [bash("sleep 300")],
		});
		const terminal = await startTerminal(box);
		await terminal.enter("go");
		await sleeping(box, 2);
		await terminal.see(/. coder-1 .*\$ sleep 300.*\n. general-purpose-1 .*\n. {3}coder-1 .*\$ sleep 300/);
		terminal.press("Escape");
		await terminal.see("Still running in the background: coder-1");
		expect(statuses(box).slice(0, 2)).toEqual(["running", "stopped"]);

		// History, and a key that is also an action of the list.
		terminal.press("Up");
		await terminal.see(/─\ngo *\n─/);
		terminal.press("Down", "x");
		await terminal.see(/─\nx *\n─/);
		terminal.press("BSpace", "Down", "x");
		await terminal.see("Stop coder-1?");
		// In a dialog, Down moves to "No".
		terminal.press("Down", "Enter");
		await terminal.lose("Stop coder-1?");
		expect(statuses(box)[0]).toBe("running");
		terminal.press("Down", "x");
		await terminal.see("Stop coder-1?");
		terminal.press("Enter");
		await terminal.see("■ coder-1 stopped");
		await sleeping(box, 0);
		await terminal.quit();
	});

	test("runs survive /reload, are interrupted by quitting, and are listed and resumed after a restart", async ({
		box,
	}) => {
		box.useWarmStart();
		box.model.script({
			go: [delegate({ agent: "writer", task: "hang" })],
			work: [bash("sleep 300")],
			hang: [never],
			again: ["back again"],
		});
		const terminal = await startTerminal(box);
		terminal.type("/agent cod");
		await terminal.see("Implements a change");
		terminal.press("Tab");
		await terminal.see("/agent coder");
		await terminal.enter("work");
		await sleeping(box);
		await terminal.enter("/reload");
		await terminal.see("Reloaded");
		await sleeping(box);
		await terminal.enter("go");
		await until(() => box.model.of("hang").length > 0);
		expect(box.model.of("go")[0].text).toMatch(/The user started subagent coder-1/);
		await terminal.enter("/quit");
		await terminal.see("Keep it running? [y/N]");
		terminal.press("Enter");
		await until(() => box.processes().length === 0);

		const restarted = await startTerminal(box, { args: ["-c"] });
		await restarted.enter("/agents");
		await restarted.see(/coder-1 +interrupted · \$0.01 · work\n.*writer-1 +interrupted.*\n.*\+ coder/);
		restarted.press("Escape");
		await restarted.lose("+ coder");
		await restarted.enter("/agent coder-1 again");
		await restarted.see("back again");
		await restarted.enter("/agent coder work");
		await sleeping(box);
		await restarted.enter("/agents stop all");
		await restarted.see("Stopped coder-2");
		await restarted.enter("/agents doctor");
		await restarted.see("8 agents, 0 broken files");
		restarted.press("Escape");
		await restarted.lose("Agent files");
		await restarted.enter("/agents trace t.json");
		await restarted.see("Open it in Perfetto");
		expect(box.read("t.json")).toContain("$ sleep 300");
		await restarted.quit();
	});

	test("a question shows over the viewer, and a worktree is shown, applied and discarded from it", async ({ box }) => {
		box.git("init");
		box.agent("careful", "permissionMode: ask\nisolation: worktree");
		const held = gate(bash(`echo new line > added.txt${"\n# filler".repeat(8)}\n# the end`));
		box.model.script({ work: [held] });
		const terminal = await startTerminal(box);
		await terminal.enter("/agent careful work");
		await terminal.see("↓ manage");
		terminal.press("Down", "Enter");
		await terminal.see("enter steer");
		held.open();
		await terminal.see(/careful-1 \(work\) wants to use bash:\s+\$ echo new line > added.txt/);
		terminal.press("Enter");
		await terminal.see(/# the end\s+→ Show more \(this is part 2 of 2\)\s+Deny\s+Allow once/);
		terminal.press("Down", "Down", "Enter");
		await terminal.see("enter resume · /review · /apply · /commit · /discard");
		await terminal.enter("/diff");
		await terminal.see("+new line");
		terminal.press("Escape");
		await terminal.see("enter resume");
		await terminal.enter("/apply");
		await terminal.see("Apply the changes of careful-1?");
		terminal.press("Enter");
		await terminal.see("Applied the changes");
		expect(box.read("added.txt")).toBe("new line\n");

		const { path } = box.record(box.sessions()[0]).worktree;
		await terminal.enter("/discard");
		await terminal.see("Discard the changes of careful-1?");
		terminal.press("Down", "Enter");
		await terminal.see("enter resume · /review · /apply · /undo · /commit · /discard");
		expect(box.has(path)).toBe(true);
		await terminal.enter("/discard");
		await terminal.see("Discard the changes of careful-1?");
		terminal.press("Enter");
		await terminal.see("Removed the worktree and branch of careful-1");
		expect([box.has(path), box.read("added.txt")]).toEqual([false, "new line\n"]);
	});

	test("a run is undone and applied from the list, the viewer and /agents, each after a look at its files", async ({
		box,
	}) => {
		box.git("init");
		box.write("notes.txt", "mine\n");
		box.model.script({
			go: [
				together(
					delegate({ agent: "coder", task: "wreck" }),
					delegate({ agent: "coder", worktree: true, task: "apart" }),
				),
				"both ended",
			],
			wreck: [bash("rm notes.txt")],
			apart: [bash("echo agent > clash.txt")],
		});
		const terminal = await startTerminal(box);
		const confirm = async (question, isThere) => {
			await terminal.see(new RegExp(`${question} the changes of coder-1\\?[\\s\\S]*D notes.txt \\+0 -1`));
			terminal.press("Enter");
			await until(() => box.has("notes.txt") === isThere);
		};
		await terminal.enter("go");
		await terminal.see(/both ended[\s\S]*1 to apply[\s\S]*coder-1 +wreck +applied[\s\S]*coder-2 +apart +not applied/);
		terminal.press("Down", "u");
		await confirm("Undo", true);
		await terminal.see("Undid these changes");

		await terminal.enter("/agents");
		await terminal.see(/coder-1 .* undone[\s\S]*d review · a apply/);
		terminal.press("a");
		await confirm("Apply", false);
		await terminal.see("Applied the changes");
		await terminal.enter("/agent coder-1");
		await terminal.see(/completed · applied[\s\S]*\/review · \/undo/);
		await terminal.enter("/undo");
		await confirm("Undo", true);
		await terminal.see("completed · undone");
		terminal.press("Escape");

		await terminal.see("↓ manage");
		box.write("clash.txt", "user\n");
		await terminal.enter("/agents apply coder-2");
		await terminal.see("A clash.txt +1 -0");
		terminal.press("Enter");
		await terminal.see("coder-2 conflicts with your files: clash.txt");
		terminal.press("Down", "Enter");
		await terminal.see(/Conflict of coder-2[\s\S]*<{7} checkout\s+user/);
		terminal.press("Escape");
		await terminal.see("Leave it");
		terminal.press("Enter");
		await terminal.see(/coder-2 +apart +in conflict/);
		expect(box.read("clash.txt")).toBe("user\n");
	});

	test("in 24 rows, a confirmation keeps its choices in sight and shows every file on request", async ({ box }) => {
		box.model.script({ work: [bash("touch file{10..30}")] });
		const terminal = await startTerminal(box, { columns: 80, rows: 24 });
		await terminal.enter("/agent coder work");
		await terminal.see(/coder-1 +work +applied/);
		await terminal.enter("/agents undo coder-1");
		await terminal.see(/Undo the changes of coder-1\?.*A file10.*→ Yes\s+No\s+Show all/s);
		terminal.press("Down", "Down", "Enter");
		await terminal.see("↑↓ scroll");
		terminal.press("PageDown");
		await terminal.see("A file30");
		terminal.press("Escape");
		await terminal.see("Show all");
		terminal.press("Enter");
		await until(() => !box.has("file30"));
	});

	test("ended runs make room for running ones, and a message that was never read is shown", async ({ box }) => {
		const calls = [...Array(5).fill("quick"), "slow", "slow"].map((task) =>
			delegate({ agent: "coder", background: true, task }),
		);
		box.model.script({ go: [together(...calls)], slow: [never] });
		const terminal = await startTerminal(box);
		await terminal.enter("go");
		await until(() => box.model.of("slow").length === 2);
		await terminal.see(/· 2 running · \$.*\n(✓.*\n){0,3}. coder-6 .*\n. coder-7 /);
		await terminal.enter("/agent coder-6 hurry");
		await terminal.enter("/agents stop coder-6");
		await terminal.see("coder-6 ended before it read: hurry");
	});

	for (const mode of ["fullscreen", "regular"]) {
		test(`eight busy children in 24 rows clear no screen, and their escape sequences stay inert (${mode})`, async ({
			box,
		}) => {
			const hostile = "\x1b]0;HIJACKED\x07\x1b[2J\x9b2J漢字😀";
			const busy = { ...bash(`# ${hostile}\nfor i in $(seq 3000); do echo $i; sleep 0.1; done`), text: hostile };
			box.model.script({
				go: [
					together(
						...Array.from({ length: 8 }, () => delegate({ agent: "coder", description: hostile, task: "work" })),
					),
				],
				work: [busy],
			});
			const log = join(box.root, "written");
			const terminal = await startTerminal(box, {
				rows: 24,
				columns: 80,
				args: ["--tui-mode", mode],
				env: { PI_TUI_WRITE_LOG: log },
			});
			await terminal.enter("go");
			await terminal.see(/8 running · \$0.08(.*\n){6} {2}\+3 more/);

			const start = box.read(log).length;
			const written = () => box.read(log).slice(start);
			await until(() => written().split("coder-1").length > 20);
			terminal.press(...Array(8).fill("Down"));
			await terminal.see(/coder-4(.*\n){4}› coder-8/);
			expect(written()).not.toContain("\x1b[2J");
			terminal.press("Enter");
			await terminal.see(/enter steer/);
			await terminal.see("seq 3000");
			expect(box.read(log)).not.toContain("\x1b]0;HIJACKED");
			expect(box.read(log)).not.toContain("\x9b");
		});
	}
});
