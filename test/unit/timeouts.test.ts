import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { enforceRunTimeouts } from "../../src/runs/timeouts.ts";
import { newRun } from "../support/states.ts";

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

function watched(activityTimeoutMs, hardTimeoutMs) {
	const { run, play } = newRun();
	let suspended = 0;
	enforceRunTimeouts(run, { activityTimeoutMs, hardTimeoutMs }, () => Date.now() + suspended);
	return {
		play,
		/** The clock moves on, and no timer fires meanwhile. */
		suspend: (milliseconds) => (suspended += milliseconds),
		/** Lets time pass, and returns the variable that the run timed out by, if it did. */
		after(milliseconds) {
			vi.advanceTimersByTime(milliseconds);
			return run.state.facts.ending?.cause.match(/PI_SUBAGENT_(\w+)_TIMEOUT_MS/)[1];
		},
	};
}

test("silence ends a run at its limit, and activity starts the count again", () => {
	const run = watched(10_000, 0);
	expect(run.after(9000)).toBeUndefined();
	run.play("activity");
	expect([run.after(9900), run.after(700), vi.getTimerCount()]).toEqual([undefined, "ACTIVITY", 0]);
});

test("a declared wait is no silence, but counts toward the longest run", () => {
	const run = watched(1000, 60_000);
	run.play({ type: "waiting", reason: "approval" });
	expect([run.after(59_000), run.after(1000)]).toEqual([undefined, "HARD"]);
});

test("silence counts from the end of a wait", () => {
	const run = watched(1000, 0);
	run.play({ type: "waiting", reason: "a hook" });
	run.after(5000);
	run.play({ type: "waiting" });
	expect([run.after(900), run.after(100)]).toEqual([undefined, "ACTIVITY"]);
});

test.each([
	["ACTIVITY", 10_000, 0],
	["HARD", 0, 10_000],
])("suspended time does not count toward the %s timeout", (name, ...limits) => {
	const run = watched(...limits);
	run.after(5000);
	run.suspend(3_600_000);
	expect([run.after(4500), run.after(1500)]).toEqual([undefined, name]);
});

test("with both off there is no timer", () => {
	watched(0, 0);
	expect(vi.getTimerCount()).toBe(0);
});
