// What is made of an agent's questions, reports, exit codes and repeated commands, and how a result shows them.
import { mkdirSync, readdirSync, readFileSync, renameSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import { expect, test } from "vitest";
import { findEarlierLongAnswer, needsInputQuestionOf } from "../../src/bridge/conversation/answer.ts";
import { programsDecidingExitCode } from "../../src/bridge/conversation/exit-code.ts";
import { fingerprintFiles, isPollingCommand } from "../../src/bridge/guards/command-progress.ts";
import { ADVICE_FOR_TERMINAL_USER } from "../../src/domain/advice.ts";
import { resultNoteOf } from "../../src/domain/note.ts";
import { formatResultWithoutAnswer, toolResultOfEndedRun } from "../../src/host/result-text.ts";
import { truncateToToolResult } from "../../src/store/long-text.ts";
import { runControlToolAction } from "../../src/tools/control-actions.ts";
import { ROSTER_SOURCE_FOLDERS } from "../../src/tools/roster-cache.ts";
import { useDisk } from "../support/disk.ts";
import { ROOT } from "../support/sandbox.ts";

const disk = useDisk();

test.each([
	["I cannot choose.\n\nNEEDS INPUT: Postgres or SQLite?", "Postgres or SQLite?"],
	["I cannot choose.\r\n\r\n**Needs input:** name the database.\r\n", "name the database."],
	["I cannot choose. NEEDS INPUT: Which?", "Which?"],
	["So far:\n- a\n- **NEEDS INPUT**: Which?", "Which?"],
	["Stuck.\n`NEEDS INPUT:` Which?", "Which?"],
	["Stuck.\n\n## Needs input\n\nWhich?\n```\na\n```", "Which?\n```\na\n```"],
	["Stuck.\nNEEDS INPUT — Which?", "Which?"],
	["```\nNEEDS INPUT: Which?\n```", "Which?\n```"],
	["NEEDS INPUT: None of the files exist. Name one.", "None of the files exist. Name one."],
	["NEEDS INPUT: No database is set up.", "No database is set up."],
	["NEEDS INPUT:\n- (a) Postgres", "- (a) Postgres"],
	["NEEDS INPUT: none, or all?", "none, or all?"],
	["Needs input: none.\n\nBut then:\nNEEDS INPUT: Which?", "Which?"],
	...[
		"**Needs input:** none.\n\nThe report. Is it right? Yes.",
		"NEEDS INPUT: N/A",
		"NEEDS INPUT: no",
		"Needs input: None — all done",
		"Needs input: none, everything is done.",
		"Done.\n\n## Needs input\n\n- Nothing further at this time.",
		"Done.\nNEEDS INPUT: (none)",
		"It prints:\n```\nNEEDS INPUT: Which?\n```\nas it should.",
		"The child said:\n> NEEDS INPUT: Which?\nI answered.",
		"The protocol:\n`NEEDS INPUT:` starts a question.",
		"Statuses:\nneeds_input: the agent asks",
		"needs_input",
		'{"note": "Stop. NEEDS INPUT: Which?"}',
	].map((answer) => [answer, undefined]),
])("the question in %j", (answer, question) => {
	expect(needsInputQuestionOf(answer)).toBe(question);
});

const REPORT = "A finding. ".repeat(40);
test.each([
	["Review complete.", ["Looking.", REPORT, "Wrong: it fails."], `${REPORT}\n\nWrong: it fails.`],
	["审查完成。", ["发现一个问题。".repeat(12)], "发现一个问题。".repeat(12)],
	["Fertig.", [REPORT, "Next.", `${REPORT}More.`], `${REPORT}\n\n${REPORT}More.`],
	["42", ["Now the tests."], undefined],
	["42", [], undefined],
	[`In short: ${REPORT}`, [REPORT], undefined],
])("the report before %j", (answer, earlier, report) => {
	expect(findEarlierLongAnswer(answer, earlier)).toBe(report);
});

test("a report that is cut leaves room for the final message", () => {
	const [report, answer] = ["x\n".repeat(3000), "y\n".repeat(400)];
	const shown = truncateToToolResult(report, join(disk.root, "whole"), answer);
	expect((shown + answer).split("\n").length).toBeLessThan(2000);
});

test.each([
	["vitest run | tail", ["tail"]],
	["cd app && vitest run 2>&1 | grep -v x | tail -n 5", ["tail"]],
	["(vitest run | tee log) > out && echo ok", ["tee"]],
	["vitest run; echo $?", ["echo"]],
	["vitest run\ngit status", ["git"]],
	["vitest run || true", ["vitest", "true"]],
	["vitest run &", ["&"]],
	["bash -c 'vitest run | tail'", ["tail"]],
	["set -e; vitest run | tail", ["tail"]],
	["set -euo pipefail; tsc; vitest run | tail", undefined],
	["cd app; CI=1\nvitest run", undefined],
	["tsc && vitest run 2>&1", undefined],
	["vitest run || exit 1", undefined],
	["grep 'a|b;c' $(ls | head -1)", undefined],
	["cat <<E\na | b\nE", undefined],
])("the exit code of %j comes from %j", (command, sources) => {
	expect(programsDecidingExitCode(command)).toEqual(sources);
});

test("pipefail in pi's shell prefix counts", () => {
	expect(programsDecidingExitCode("vitest run | tail", "set -o pipefail")).toBeUndefined();
});

test.each([
	["./job-status.sh", 2, true],
	["curl --max-time 30 localhost:8080/build/events", 30, true],
	["kubectl wait --for=condition=complete job/build", 0.2, true],
	["python3 -c 'import time; time.sleep(0.2)'", 0.2, true],
	["read -t 0.2 line < fifo", 0.2, true],
	["timeout 0.2 tail -f log", 0.2, true],
	["./job-status.sh", 0.1, false],
	["grep wait log", 0, false],
	["timeout 60 npm test", 20, false],
	["python -m pytest tests/a.py", 20, false],
])("%j, after %d s, was waiting: %s", (command, seconds, isWaiting) => {
	expect(isPollingCommand(command, seconds)).toBe(isWaiting);
});

test("the fingerprint of the files follows moves, edits and named outside folders, but not a rewrite", () => {
	const { cwd } = disk.project;
	const fingerprint = () => fingerprintFiles(cwd, ["mv ../queue/* ."], 0);
	disk.write("project/a", "TODO");
	const seen = [fingerprint()];
	disk.write("project/a", "TODO");
	expect(fingerprint()).toBe(seen[0]);
	for (const change of [
		() => disk.write("project/a", "DONE"),
		() => renameSync(join(cwd, "a"), join(cwd, "b")),
		() => mkdirSync(join(disk.root, "queue")),
	]) {
		change();
		seen.push(fingerprint());
	}
	expect(new Set(seen).size).toBe(4);
});

const resultOf = (more) => ({
	status: "completed",
	output: "ok",
	notes: [],
	view: { sessionId: "s", handle: "a-1", status: "completed", files: [] },
	...more,
});

test("every note is shown, and only a flood of one kind is counted", () => {
	const notes = (count) => [
		...Array.from({ length: count }, (_, index) => resultNoteOf(`An extension asked ${index}.`)),
		resultNoteOf("It changed the original checkout."),
	];
	const text = (count) => formatResultWithoutAnswer(resultOf({ notes: notes(count) }), ADVICE_FOR_TERMINAL_USER);
	expect(text(30)).toContain(
		notes(30)
			.map((note) => note.text)
			.join("\n"),
	);
	expect(text(500)).toMatch(/asked 39\.\nIt changed the original checkout\.\n.*"An extension asked": 460 more/);
});

test("a pipeline's exit code 0 is not drawn as good", () => {
	const lastCommand = { command: "vitest run | tail", exitCode: 0, exitCodeOf: ["tail"], filesChangedAfter: false };
	const result = resultOf({ receipt: { models: [], lastCommand } });
	expect(toolResultOfEndedRun(result, ADVICE_FOR_TERMINAL_USER).details.evidence).toEqual({
		text: expect.stringContaining("exit code 0 from `tail`"),
		isGood: false,
	});
});

test("a wait for all is no error because of a result that it holds back", async () => {
	const output = "x".repeat(40_000);
	const waitFor = (...statuses) => {
		const undeliveredRuns = statuses.map((status) => ({ ended: resultOf({ status, output }) }));
		const delivery = { undeliveredRuns };
		const host = {
			pi: { getActiveTools: () => [] },
			ctx: { hasUI: true },
			delivery,
			markCollected: () => {},
			whileWaitingForRuns: (waiting) => waiting,
		};
		return runControlToolAction(host, { action: "wait" });
	};
	expect(await waitFor("completed", "failed")).toMatchObject({
		text: expect.stringContaining("The other 1 result"),
		isError: false,
	});
	expect((await waitFor("failed", "completed")).isError).toBe(true);
});

test("the roster's cache key covers every folder that the roster's code imports from", () => {
	const source = join(ROOT, "src");
	const imported = ROSTER_SOURCE_FOLDERS.flatMap((folder) =>
		readdirSync(join(source, folder), { recursive: true })
			.filter((name) => name.endsWith(".ts"))
			.map((name) => join(source, folder, name))
			.flatMap((file) =>
				[...readFileSync(file, "utf8").matchAll(/from "(\.[^"]+)"/g)].map(
					([, path]) => relative(source, join(dirname(file), path)).split(sep)[0],
				),
			),
	);
	expect(new Set(imported)).toEqual(new Set(ROSTER_SOURCE_FOLDERS));
});
