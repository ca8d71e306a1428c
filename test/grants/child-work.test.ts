// An agent's bans on paths hold when it shows, applies or undoes the work of its subagents.
import { bash, call, control, delegate, expect, test } from "../support/in-process.ts";

test("a coordinator's ban keeps its workers' changes to that path out of its diff, apply and undo", async ({ box }) => {
	box.git("init");
	box.write("vault/key", "old\n");
	box.agent("lead", "tools: read, subagent\ndisallowedTools: Read(vault/**), Edit(*.lock)");
	box.model.script({
		lead: [
			delegate({ agent: "coder", worktree: true, task: "both" }),
			control("diff", "coder-1"),
			control("apply", "coder-1"),
			delegate({ agent: "coder", task: "lock" }),
			control("undo", "coder-2"),
			delegate({ agent: "coder", worktree: true, task: "free" }),
			control("apply", "coder-3"),
		],
		both: [bash("echo SECRET > vault/key; echo PLAIN > plain")],
		lock: [call("write", { path: "a.lock", content: "x" })],
		free: [call("write", { path: "free", content: "x" })],
	});
	await box.pi.delegate({ agent: "lead", task: "lead" });

	const [, , diff, apply, , undo] = box.model.of("lead").map(({ last }) => last);
	expect(diff).toMatch(/Left out: 1 file.*\+PLAIN/s);
	expect(diff).not.toContain("SECRET");
	expect([apply, undo]).toEqual([
		expect.stringContaining("Refused: apply would change vault/key,"),
		expect.stringContaining("Refused: undo would change a.lock,"),
	]);
	expect([box.read("vault/key"), ...["plain", "a.lock", "free"].map(box.has)]).toEqual(["old\n", false, true, true]);
});
