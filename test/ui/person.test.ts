import { chmodSync } from "node:fs";
import { join } from "node:path";
import { describe } from "vitest";
import { hasTmux } from "../support/engines.ts";
import { LINES } from "../support/files.ts";
import { bash, delegate, expect, gate, test, until } from "../support/index.ts";
import { startTerminal } from "../support/terminal.ts";

const SMALL = { columns: 80, rows: 24 };

describe.skipIf(!hasTmux())("at 80×24 (skipped without tmux)", () => {
	test("a review keeps the fix and sends a note back, a commit takes its message from the label, and Esc stops a check", async ({
		box,
	}) => {
		box.write("code", LINES);
		for (const args of ["init", "config user.name User", "config user.email u@localhost", "add .", "commit -m base"])
			box.git(...args.split(" "));
		box.model.script({
			"Fix it": [bash("sed -i 's/2/fix/; s/5/comment/' code; echo more > README")],
			"The user has reviewed": [bash("sed -i s/comment/5/ code; rm README; echo test > test"), "addressed"],
		});
		const terminal = await startTerminal(box, SMALL);
		await terminal.enter("/agent coder --worktree Fix it");
		await terminal.see(/coder-1 completed.*done/s);
		await terminal.enter("/agents review coder-1");
		await terminal.see(/Review of coder-1 +2 files, \+3 -2\n→ ✓ A README.*enter carry out/s);
		terminal.press("f", "n", "n", "Space", "p", "c");
		terminal.type("Add a test");
		terminal.press("Enter");
		await terminal.see(/2 hunks dropped · 1 note.*Note: Add a test/s);
		terminal.press("Enter");
		await terminal.see("addressed");
		expect([box.read("code"), box.has("README")]).toEqual([LINES.replace("2", "fix"), false]);
		expect(box.model.of("The user has reviewed")[0].last).toMatch(
			/\+fix\nNote: Add a test.*README: all your changes.*\+comment/s,
		);

		await terminal.enter("/agents apply coder-1 --check 'sleep 8765'");
		await terminal.see("Apply the changes");
		terminal.press("Enter");
		await until(() => box.running("sleep 8765").length > 0);
		terminal.press("Escape");
		await terminal.see("the check was stopped");
		expect([box.running("sleep 8765"), box.has("test")]).toEqual([[], false]);

		await terminal.enter("/agents commit coder-1");
		await terminal.see(/Commit message for coder-1, 2 files: code, test.*Fix it/s);
		terminal.type(" well");
		terminal.press("Enter");
		await terminal.see("Applied and committed");
		expect([box.git("log", "-1", "--format=%an: %s"), box.git("status", "--porcelain")]).toEqual([
			"User: Fix it well",
			"",
		]);
		await terminal.quit();
	});

	test("yesterday's work is found, refused with its next step, resumed and pruned", async ({ box }) => {
		box.git("init");
		box.model.script({ apart: [bash("echo agent > clash.txt")], asks: ["NEEDS INPUT: Which?"], more: ["resumed it"] });
		await box.delegate({ agent: "coder", worktree: true, task: "apart" });
		await box.delegate({ agent: "writer", task: "asks" });
		box.write("clash.txt", "user\n");
		box.settings({ quietStartup: false });
		const terminal = await startTerminal(box, SMALL);
		await terminal.see(/\[Extensions\]\s+pi-subagent-isolation\n/);

		await terminal.enter("/agents");
		await terminal.see(
			/2 waiting from before.*\n→ writer +needs_input.*\n +coder +completed · not applied.*Which\?.*x dismiss/s,
		);
		terminal.press("x");
		await terminal.see("Put aside");
		await terminal.enter("/agents history");
		await terminal.see(/History · 2 runs.*\n→ coder .*c resume · d review · a apply · r discard/s);
		terminal.press("d");
		await terminal.see("+agent");
		terminal.press("Escape");
		await terminal.see("History · 2 runs");
		terminal.press("Enter");
		await terminal.see("enter resume");
		await terminal.enter("/apply");
		await terminal.see("Apply the changes of coder-1?");
		terminal.press("Enter");
		await terminal.see("Leave it");
		terminal.press("Enter");
		await terminal.see(/Nothing was applied.*clash.txt.*\/agent coder-1.*markers/s);
		terminal.press("C-u");
		await terminal.enter("more");
		await terminal.see(/coder-1 apart .*resumed it.*enter resume/s);
		terminal.press("Escape");
		await terminal.lose("enter resume");

		await terminal.enter("/agents prune 0");
		await terminal.see(/Delete 1 subagent session.*writer-1 in project: asks.*→ No/s);
		terminal.press("Enter");
		await terminal.see("Nothing was deleted");
	});

	test("a run of another pi is watched by its ID", async ({ box }) => {
		const held = gate("it is over");
		box.model.script({ work: [bash("echo first step"), held] });
		box.begin([delegate({ agent: "coder", task: "work" })]);
		await held.reached;
		const terminal = await startTerminal(box, SMALL);
		await terminal.enter(`/agent ${box.sessions()[0]}`);
		await terminal.see(/running in another pi.*first step/s);
		held.open();
		await terminal.see(/completed.*it is over.*enter resume/s);
	});

	test("the flag opens its run, options complete, /new asks, and quitting says how to resume", async ({ box }) => {
		box.model.script({ "work hard": [bash("sleep 300")] });
		const terminal = await startTerminal(box, {
			...SMALL,
			args: ["--subagent", "coder", "work", "hard"],
			first: "enter steer",
		});
		terminal.tmux("set", "-g", "remain-on-exit", "on");
		await terminal.see("$ sleep 300");
		terminal.press("Escape");
		await terminal.see("↓ manage");

		terminal.type("/agent writer --mo");
		await terminal.see("Run on another model");
		terminal.press("Tab");
		terminal.type("sec");
		await terminal.see("scripted/second");
		terminal.press("Tab");
		await terminal.see("/agent writer --model scripted/second");
		terminal.press("C-u");

		await terminal.enter("/new");
		await terminal.see(/Interrupt 1 running agent\?.*coder-1: work hard.*→ No/s);
		terminal.press("Enter");
		await terminal.lose("Interrupt 1");
		expect(box.running("sleep 300")).toHaveLength(1);
		await terminal.enter("/quit");
		await terminal.see(`pi --subagent ${box.sessions()[0]} "Go on"`);
		expect(box.model.requests).toHaveLength(1);
	});

	test("from /agents, an agent's file is edited, its model is picked, and it is turned off", async ({ box }) => {
		const file = box.agent("aaa");
		const editor = box.write(join(box.root, "editor"), `#!/bin/sh\nsed -i '3a tools: raed' "$1"\n`);
		chmodSync(editor, 0o755);
		const terminal = await startTerminal(box, { ...SMALL, env: { EDITOR: editor } });
		const choose = async (row, ...keys) => {
			await terminal.enter("/agents");
			await terminal.see("esc close");
			terminal.press(...keys.slice(0, -1), "Left");
			await terminal.see(row);
			terminal.press(keys.at(-1));
		};
		await choose("→ + aaa", "m");
		await terminal.see("claude-sonnet-4-5");
		terminal.type("second");
		await terminal.see(/→ +second/);
		terminal.press("Enter");
		await terminal.see("aaa now runs on scripted/second");
		expect(JSON.parse(box.read(join(box.agentDir, "settings.json"))).defaultModel).toBe("main");
		await choose("→ + aaa", "o");
		await terminal.see("aaa is off");
		await choose("→ - aaa", "Up", "o");
		await terminal.see("aaa is on");
		await choose("→ + aaa", "e");
		await terminal.see("aaa cannot run");
		await until(() => box.read(file).includes("raed"));

		box.write(editor, "");
		chmodSync(editor, 0o644);
		await choose(/→ - aaa +broken/, "Up", "e");
		await terminal.see("set EDITOR");
		terminal.type("More.");
		terminal.press("Enter");
		await until(() => box.read(file).includes("More."));
	});
});
