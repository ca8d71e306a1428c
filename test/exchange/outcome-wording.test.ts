// In real pi: a result says what the agent said and what really happened, and a run that makes progress goes on.

import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test as inProcess } from "../support/in-process.ts";
import { bash, delegate, expect, test, together } from "../support/index.ts";

const each = (...tasks) => together(...tasks.map((task) => delegate({ task })));

test("a late question asks, and a report, a pipeline and a gate's reason reach the result", async ({ box }) => {
	const gate = `export default (pi) => pi.on("tool_call", ({ input }, ctx) =>
		/^sudo/.test(input.command) && !ctx.hasUI ? { block: true, reason: "No UI to confirm sudo" } : undefined);`;
	box.write(join(box.agentDir, "extensions/gate.js"), gate);
	const report = "Ein Befund. ".repeat(40);
	const signOff = "**Needs input:** none.\n\nPrüfung beendet.";
	box.model.script({
		asks: ["I cannot choose.\n\nNEEDS INPUT: Postgres or SQLite?"],
		reports: [bash("sudo -V"), { ...bash("false | tail"), text: report }, signOff],
	});
	const [asks, reports] = (await box.run([each("asks", "reports")])).results();

	expect(asks).toMatchObject({ status: "needs_input", question: "Postgres or SQLite?" });
	expect(reports).toMatchObject({ status: "completed", output: signOff, lastCommand: { exitCodeOf: ["tail"] } });
	expect(reports.text).toContain(`${report}\n\nIts final message:\n${signOff}`);
	expect(reports.text).toContain("Its call `$ sudo -V` was blocked: No UI to confirm sudo");
	expect(reports.text).toContain("Last command: `false | tail`, exit code 0 from `tail`, which may hide a failure;");
	expect(box.record(reports.sessionId).call.earlierReport).toBe(report);
});

inProcess(
	"a silent command that moves files and a poll that blocks go on, and one that changes nothing is ended",
	async ({ box }) => {
		for (let index = 0; index < 6; index++) box.write(`moves/in/${index}`, "");
		box.write("stuck/poll.sh", "sleep 1");
		box.model.script({
			moves: Array(6).fill(bash("mv in/$(ls in | head -1) .")),
			stuck: [...Array(4).fill(bash("sh poll.sh")), ...Array(6).fill(bash("echo same > out"))],
		});
		const calls = ["moves", "stuck"].map((task) => delegate({ task, cwd: task }));
		const env = { PI_SUBAGENT_REPEAT_LIMIT: "4", PI_SUBAGENT_RECORD: "false" };
		const [moves, stuck] = (await box.run([together(...calls)], { env })).results();
		expect([moves.status, readdirSync(join(box.project, "moves/in"))]).toEqual(["completed", []]);
		expect([stuck.status, stuck.text]).toEqual(["limited", expect.stringContaining("repeated `$ echo same > out` 4")]);
	},
);
