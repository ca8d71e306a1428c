import * as fc from "fast-check";
import { expect, test } from "vitest";
import { adviceForModel } from "../../src/domain/advice.ts";
import { WORK_STATES } from "../../src/domain/changes.ts";
import { formatResultWithHeading } from "../../src/host/result-text.ts";
import { ENDING_HOST_LEFT, ENDING_TURN_ABORTED } from "../../src/runs/endings.ts";
import { runResultOf } from "../../src/runs/result.ts";
import { reduceRunState } from "../../src/runs/state.ts";
import { runViewOf } from "../../src/runs/view.ts";
import { IDENTITY, newRun, newState, tally, WORKTREE } from "../support/states.ts";

const text = (delta) => ({ type: "text", delta });
const settled = (output, rest) => ({ type: "settled", ending: { status: "completed" }, output, ...rest });
const decided = (ending) => ({ type: "decided", ending });
const note = (topic, words) => ({ type: "note", note: { topic, text: words } });

test("a run goes from queued through running to its ending, and gives up its lock only at the end", async () => {
	const { run, disk, play } = newRun();
	const steps = ["activity", "left_queue", "got_task", settled("answer", { data: 7 }), "ended"];
	expect(steps.map((step) => [play(step).view.status, run.signal.aborted, disk.isLocked])).toEqual([
		["queued", false, true],
		["running", false, true],
		["running", false, true],
		["running", true, true],
		["completed", true, false],
	]);
	expect(await run.ended).toMatchObject({ status: "completed", output: "answer", data: 7, task: "delivered" });
});

test("the first cause stands, and an answer that comes after it is only partial output", () => {
	const { run, play } = newRun();
	play("left_queue", decided(ENDING_TURN_ABORTED), settled("late", { data: 1 }), decided(ENDING_HOST_LEFT), "ended");
	expect(run.result).toMatchObject({ ...ENDING_TURN_ABORTED, output: "late", data: undefined });
});

test("text on stdout that lags behind the answer does not replace it", () => {
	const { run, play } = newRun();
	play("left_queue", text("an earlier"), settled("the answer"), text(" remark"), "message_end", "ended");
	expect(run.result.output).toBe("the answer");
});

test("partial output is the last text, finished or not", () => {
	const finished = [text("one"), "text_start", text("two"), "message_end", "message_end"];
	expect(newRun().play(...finished, decided(ENDING_TURN_ABORTED), "ended").result.output).toBe("one\n\ntwo");
	expect(newRun().play(...finished, text("thr"), decided(ENDING_TURN_ABORTED), "ended").result.output).toBe("thr");
});

test("a record that cannot be saved undoes a success, and is noted beside any other ending", () => {
	const endOnFullDisk = (cause) => {
		const { run, disk, play } = newRun();
		play("left_queue", cause);
		disk.failure = "disk full";
		return [play("ended").result, disk.isLocked, run.hasEnded];
	};
	expect(endOnFullDisk(settled("answer", { data: 1 }))).toMatchObject([
		{ status: "failed", cause: "disk full", output: "answer", data: undefined },
		false,
		true,
	]);
	expect(endOnFullDisk(decided(ENDING_TURN_ABORTED))[0]).toMatchObject({
		...ENDING_TURN_ABORTED,
		notes: [{ text: "disk full" }],
	});
});

test("progress is not saved, and nothing is after the end", () => {
	const { disk, play } = newRun();
	play("activity", "turn_start", text("a"), { type: "waiting", reason: "approval" }, "backgrounded");
	expect(disk.saves).toBe(0);
	play("ended", note("late", "late"), { type: "fault", cause: "late" });
	expect(disk.saves).toBe(1);
});

test("a note replaces the one on its topic, and steering that was never read is named", () => {
	const { run, play } = newRun();
	play(note("check", "not run"), note("other", "kept"), note("check", "passed"));
	const accepted = ["one", "two"].map((message) => run.steer(message));
	play({ type: "read_steering", count: 1 }, decided(ENDING_TURN_ABORTED));
	expect([...accepted, run.steer("three")]).toEqual([true, true, false]);
	expect(play("ended").result.notes.map(({ text }) => text)).toEqual([
		'It ended before it read this message: "two"',
		"passed",
		"kept",
	]);
});

test("the activity is the latest tool call that is still going", () => {
	const { play } = newRun();
	const start = (id, command) => ({ type: "tool_start", id, name: "bash", input: { command } });
	expect(play("left_queue", start("a", "slow"), start("b", "quick")).view.activity).toBe("$ quick");
	expect(play({ type: "tool_end", id: "b" }).view.activity).toBe("$ slow");
});

test("a task that the agent never got goes before the next one, once", () => {
	const after = (earlier, message) => newState({ earlier, message }).facts;
	const never = newRun().play(decided(ENDING_TURN_ABORTED), "ended");
	expect(formatResultWithHeading(never.result, adviceForModel({ getActiveTools: () => ["subagent"] }))).toContain(
		"It never got the task, which is stored",
	);
	expect(after(never.state.facts, "go on").pendingTask).toBe("the task\n\ngo on");
	expect(after(after(never.state.facts, "go on"), "now").pendingTask).toBe("the task\n\ngo on\n\nnow");
	expect(after(never.state.facts, "the task").pendingTask).toBe("the task");
	expect(after(never.state.facts, "do the tasks").pendingTask).toBe("the task\n\ndo the tasks");
	expect(after(newRun().play("got_task", "ended").state.facts, "go on").pendingTask).toBe("go on");
});

test("a view's turns and cost are of the latest call, live and stored, and the record's are of all", () => {
	const first = newRun().play({ type: "tally", tally: tally(3, 0.5) }, "ended");
	const { run, disk, play } = newRun(newState({ earlier: first.state.facts }));
	play({ type: "tally", tally: tally(1, 0.25) }, "ended");
	for (const view of [run.view, runViewOf(IDENTITY, disk.restore())])
		expect(view).toMatchObject({ turns: 1, costUsd: 0.25, earlierCostUsd: 0.5 });
	expect(JSON.parse(disk.text)).toMatchObject({ turns: 4, usage: { input: 40, cost: { total: 0.75 } } });
});

test("a stored run whose lock is held is going, in that process", () => {
	const { disk, play } = newRun();
	play("left_queue");
	const holder = "in another pi (process 7)";
	expect(runViewOf(IDENTITY, disk.restore({ holder }), holder)).toMatchObject({ status: "running", elsewhere: holder });
	expect(runViewOf(IDENTITY, disk.restore())).toMatchObject({ status: "interrupted" });
});

const words = fc.constantFrom("a", "b", "漢\n😀", "\ud83d");
const ending = fc.record({
	status: fc.constantFrom("completed", "failed", "stopped", "timed_out", "limited", "interrupted"),
	cause: fc.option(words, { nil: undefined }),
});
const event = (type, fields = {}) => fc.record({ type: fc.constant(type), ...fields });
const aNote = fc.record({ topic: words, text: words });
const report = fc.oneof(
	event("got_task"),
	event("tally", {
		tally: fc.tuple(fc.nat(9), fc.double({ min: 0.001, max: 9, noNaN: true })).map((pair) => tally(...pair)),
	}),
	event("edited", { path: fc.constantFrom("/p/a", "/p/b", "/elsewhere") }),
	event("note", { note: aNote }),
	event("recording", { place: fc.constantFrom({ root: "/p", home: "/p" }, { root: "/w", home: "/p" }) }),
	event("read_steering", { count: fc.nat(3) }),
	event("settled", {
		ending,
		output: fc.oneof(words, fc.constant("")),
		data: fc.constantFrom(undefined, null, 0, { a: [1] }),
	}),
);
const outcome = fc.record({
	files: fc.array(words),
	notes: fc.array(aNote),
	changes: fc.constantFrom(
		undefined,
		{ files: [] },
		{ files: [{ path: "a", kind: "added", added: 1, removed: 0 }], patch: "/a.patch" },
	),
	work: fc.constantFrom(undefined, ...WORK_STATES),
	worktree: fc.constantFrom(undefined, WORKTREE),
});
const anyEvent = fc.oneof(
	{ weight: 8, arbitrary: report },
	...["left_queue", "activity", "turn_start", "text_start", "message_end", "backgrounded", "ended"].map((type) =>
		event(type),
	),
	event("text", { delta: words }),
	event("child_assigned", { marks: fc.constant(["0123-4567"]), keepProcesses: fc.boolean() }),
	event("steered", { text: words }),
	event("waiting", { reason: words }),
	event("work_changed", { worktree: fc.constant(WORKTREE) }),
	event("decided", { ending }),
	event("fault", { cause: words }),
	event("workspace_concluded", { outcome }),
);
const events = fc.array(anyEvent, { maxLength: 30, size: "max" });
const afterKill = (state) => runResultOf(IDENTITY, reduceRunState(state, { type: "host_lost" }, 0));

test("for any order of events, and a kill at any point, the stored run and the live one agree", async () => {
	await fc.assert(
		fc.property(events, (sequence) => {
			const { run, disk } = newRun();
			for (const one of sequence) {
				run.dispatch(one);
				expect(runResultOf(IDENTITY, disk.restore())).toEqual(run.hasEnded ? run.result : afterKill(run.state));
			}
		}),
		{ seed: 11, numRuns: 300 },
	);
});

test("however many of a child's last reports its host lived to read, the stored run is that of a host that read all", async () => {
	const timeless = ({ view, ...rest }) => ({ ...rest, view: { ...view, endedAt: 0, lastActivityAt: 0 } });
	// A child settles once, with its last report.
	const lastReports = fc
		.array(report, { size: "medium" })
		.map((all) => all.slice(0, all.findIndex((one) => one.type === "settled") + 1 || undefined));
	await fc.assert(
		fc.property(lastReports, fc.nat(), (reports, cut) => {
			const state = newState();
			const [whole, killed] = [newRun(state), newRun(state)];
			whole.play(...reports);
			killed.play(...reports.slice(0, cut % (reports.length + 1)));
			const restored = killed.disk.restore({ unread: { at: 1, lines: [], reports } });
			expect(timeless(runResultOf(IDENTITY, restored))).toEqual(timeless(afterKill(whole.run.state)));
		}),
		{ seed: 12, numRuns: 300 },
	);
});

test("a run completes only if that was its first cause, and the host had no fault", async () => {
	await fc.assert(
		fc.property(events, (sequence) => {
			const heard = sequence.slice(
				0,
				[...sequence, { type: "ended" }].findIndex((one) => one.type === "ended"),
			);
			const first = heard.find((one) => one.ending || one.type === "fault");
			const isSuccess = first?.ending?.status === "completed" && !heard.some((one) => one.type === "fault");
			expect(newRun().play(...sequence, "ended").result.status === "completed").toBe(isSuccess);
		}),
		{ seed: 13, numRuns: 300 },
	);
});
