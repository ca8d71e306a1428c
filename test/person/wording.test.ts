// The model, the user in a terminal and a script each read their own commands.

import { cpSync } from "node:fs";
import { describe } from "vitest";
import { AGENTS_SUBCOMMANDS } from "../../src/ui/commands/subcommands.ts";
import { hasTmux } from "../support/engines.ts";
import { test as inProcess } from "../support/in-process.ts";
import { bash, control, delegate, expect, test, together } from "../support/index.ts";
import { startTerminal } from "../support/terminal.ts";

const MODELS_WORDS = /subagent_control|sessionId|[Tt]he user|`(cwd|worktree|fork|check)`/;
const inWorktree = (task, more) => delegate({ agent: "coder", worktree: true, task, ...more });

test("a script is told its own commands, and may name a session by the end of its ID", async ({ box }) => {
	box.git("init");
	box.model.script({ work: [bash("echo agent > clash.txt")] });
	const run = await box.print("work", { args: ["--subagent", "coder --worktree"] });
	const [id] = box.sessions();
	expect(run.stderr).toContain("coder: making its worktree\n");
	expect(run.stderr).toContain(`Next: pi -p "/agents diff ${id}", or apply, or discard.`);

	box.write("clash.txt", "user\n");
	const refusal = await box.print(`/agents apply ${id.slice(-8).toUpperCase()}`);
	expect([refusal.code, refusal.stderr]).toEqual([1, expect.stringContaining(`pi -p "/agents apply ${id} markers"`)]);
	const unknown = await box.print("/agents undo coder-9");
	expect(unknown.stderr).toBe(
		'There is no subagent session "coder-9". pi -p "/agents history" lists the runs of this project, with their IDs.\n',
	);
	expect((await box.print("/agents")).stdout).toMatch(/Waiting from other sessions:\ncoder \(completed.*in conflict/);
	expect(run.stderr + refusal.stderr).not.toMatch(MODELS_WORDS);
});

test("the user is told their own commands, and the model its tools", async ({ box }) => {
	box.git("init");
	box.model.script({
		host: [together(inWorktree("a"), inWorktree("b")), control("undo", "coder-9")],
		a: [bash("echo a > same.txt")],
		b: [bash("echo b > same.txt")],
	});
	const host = box.rpc();
	await host.turn("host");
	expect(host.results()[0].text).toContain("Next: subagent_control diff, apply or discard, with sessionId coder-1.");
	expect(host.results("subagent_control")[0]).toMatchObject({
		isError: true,
		text: expect.stringContaining('call subagent_control with {"action":"undo","sessionId":"coder-2"}'),
	});

	await Promise.all([host.say("/agents apply all"), host.answer(true)]);
	const [applied, refused] = host.events.filter(({ method }) => method === "notify").slice(-2);
	expect(applied).toMatchObject({
		notifyType: "info",
		message: expect.stringMatching(/^Applied the changes of coder-1/),
	});
	expect(refused).toMatchObject({
		notifyType: "error",
		message: expect.stringMatching(
			/^1 of 2 runs could not be applied.*\/agent coder-2 .*\/agents apply coder-2 markers/s,
		),
	});

	const reply = async (command) => {
		await host.say(command);
		return host.notices().at(-1);
	};
	const [first, second] = host.results().map(({ sessionId }) => sessionId);
	expect(await reply(`/agents diff ${second.slice(-8)}`)).toContain("+b");
	expect(await reply(`/agent ${second.slice(-8)}`)).toContain("coder-2 (completed");
	const twin = `00000000${first.slice(8)}`;
	cpSync(box.sessionPath(first), box.sessionPath(twin), { recursive: true });
	expect(await reply(`/agents diff ${first.slice(-8)}`)).toContain(`Give a whole one: ${twin}, ${first}`);
	expect(await reply("/agent coder --cwd nowhere work")).toContain("Give a directory as --cwd");
	expect(await reply("/agent coder-1 --fork work")).toContain("--fork starts a new session");
	expect(await reply("/agent reviewer --check 'rm x' work")).toContain("Leave out --check");
	const help = await reply("/agents help");
	for (const word of Object.keys(AGENTS_SUBCOMMANDS)) expect(help).toContain(`\n/agents ${word} `);
	expect(host.notices().join("\n")).not.toMatch(MODELS_WORDS);
	await host.quit();
});

inProcess(
	"the doctor leads with what is wrong, and gives a healthy agent one line unless it is named",
	async ({ box }) => {
		box.agent("healthy", "tools: read");
		box.agent("broken", "maxTurns: many");
		box.agent("foreign", "tools: read, WebSearch");
		const host = box.rpc();
		await host.say("/agents doctor");
		await host.say("/agents doctor healthy");
		const [all, one] = host.notices();
		expect(all).toMatch(
			/^1 problem\. 10 agents, 1 broken file\n\nBroken\n {2}broken: .*\n\nWarnings\n {2}foreign: dropped/,
		);
		expect(all.split("\n").filter((line) => line.includes("healthy"))).toEqual(["  healthy (pi, user)"]);
		expect(one).toMatch(/^No problems\..*healthy \(pi, user\)\n {2}file: .*tools: read/s);
		await host.quit();
	},
);

describe.skipIf(!hasTmux())("in a terminal (skipped without tmux)", () => {
	test("a result shows its evidence and the user's commands, and a conflict keeps its row after a restart", async ({
		box,
	}) => {
		box.git("init");
		box.write("clash.txt", "base\n");
		box.model.script({
			host: [
				inWorktree("apart", { check: "test -f clash.txt" }),
				delegate({ agent: "coder", task: "here" }),
				control("apply", "coder-1"),
				"All done.",
			],
			apart: [bash("echo apart > clash.txt"), "Changed it."],
			here: [bash("echo here > clash.txt; exit 3"), "The tests pass."],
		});
		const terminal = await startTerminal(box, { rows: 70 });
		await terminal.enter("host");
		const collapsed = await terminal.see("All done.");
		expect(collapsed).toMatch(/Changed it\.\s+The check `test -f clash.txt` passed\./);
		expect(collapsed).toMatch(/The tests pass\.\s+Last command \(exit code 3 from `exit`\): echo here/);
		expect(collapsed).toMatch(/\/agents\s+apply\s+coder-1\s+markers/);
		terminal.press("C-o");
		const expanded = await terminal.see("To take them back: /agents undo coder-2.");
		expect(expanded).not.toMatch(/with sessionId|The user/);
		await terminal.quit();

		const restarted = await startTerminal(box, { args: ["--continue"] });
		await restarted.see(/Agents · 1 to apply.*\n✓ coder-1 .* in conflict/);
	});
});
