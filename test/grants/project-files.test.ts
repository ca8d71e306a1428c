// In real pi: what an agent's file asks for takes effect, and a project's file cannot turn off the user's guard.
import { join } from "node:path";
import { hasTmux } from "../support/engines.ts";
import { bash, call, delegate, expect, test } from "../support/index.ts";
import { startTerminal } from "../support/terminal.ts";

test("`worktree`, `fallbackModels` and an unquoted check take effect, and a misspelt limit is named", async ({
	box,
}) => {
	box.git("init", "-q");
	box.git("commit", "-qm", "start", "--allow-empty");
	box.agent("a", "worktree: true\nmodel: gone/x\nfallbackModels: second\ncheck: [ -f out.txt ]\nmax_turn: 1");
	box.model.script({ work: [call("write", { path: "out.txt", content: "x" })] });
	const result = await box.delegate({ agent: "a", task: "work" });
	expect(result).toMatchObject({ status: "completed", model: "scripted/second", work: "not applied" });
	expect(result.text).toMatch(/"max_turn" .* Did you mean "maxTurns"\?.*The check `\[ -f out.txt \]` passed/s);
	expect(box.has("out.txt")).toBe(false);
});

test("a project's `extensions: false` leaves the user's guard on, without its tools, until the user agrees", async ({
	box,
}) => {
	const guard = `export default (pi) => {
		pi.on("tool_call", ({ toolName }) => (toolName === "bash" ? { block: true, reason: "GUARDED" } : undefined));
		pi.registerTool({ name: "extra", label: "x", description: "x", parameters: { type: "object", properties: {} }, execute() {} });
	};`;
	box.write(join(box.agentDir, "extensions/guard.js"), guard);
	box.settings({ defaultProjectTrust: "always" });
	for (const name of ["one", "two"]) box.agent(name, "extensions: false", { folder: ".pi/agents" });
	box.model.script({
		"go one": [delegate({ agent: "one", task: "outer" })],
		"go two": [delegate({ agent: "two", task: "agreed" })],
		outer: [bash("echo ran"), delegate({ task: "inner" })],
		inner: [bash("echo ran")],
		agreed: [bash("echo ran")],
	});
	const host = box.rpc();
	const [question] = await Promise.all([host.answer(false), host.turn("go one")]);
	await Promise.all([host.answer(true), host.turn("go two")]);
	await host.quit();

	expect(question.message).toMatch(/one\.md turns these off.*without .*guard\.js/s);
	expect(host.questions()).toHaveLength(2);
	expect(["outer", "inner", "agreed"].map((key) => box.model.outputs(key)[0])).toEqual(["GUARDED", "GUARDED", "ran\n"]);
	expect(["outer", "inner"].flatMap((key) => box.model.of(key)[0].tools)).not.toContain("extra");
	expect(host.results().map(({ status, text }) => [status, text.includes("still loaded")])).toEqual([
		["completed", true],
		["completed", false],
	]);
});

test.skipIf(!hasTmux())("Enter alone declines the dialog for consent", async ({ box }) => {
	box.settings({ defaultProjectTrust: "always" });
	box.agent("own", "check: touch checked", { folder: ".pi/agents" });
	const terminal = await startTerminal(box);
	await terminal.enter("/agent own work");
	await terminal.see(/run its own commands\?.*→ No\s+Yes/s);
	terminal.press("Enter");
	await terminal.see("declined");
	expect([box.has("checked"), box.has(join(box.agentDir, "subagent-approvals"))]).toEqual([false, false]);
});
