import { expect, test } from "vitest";
import { listOwedResults } from "../../src/host/owed-results.ts";
import { RunRegistry } from "../../src/runs/registry.ts";

const view = (sessionId, rest) => ({ sessionId, handle: `${sessionId}-1`, status: "running", calledAt: 1, ...rest });
const listed = (registry) => registry.all().map(({ handle, status }) => `${handle} ${status}`);

test("a handle is never given twice, not even that of a pruned or an inherited session", () => {
	const known = [
		{ sessionId: "pruned", handle: "coder-1" },
		{ sessionId: "hosts", handle: "coder-2", isInherited: true },
	];
	const registry = new RunRegistry(known, ({ sessionId }) => (sessionId === "hosts" ? view("hosts") : undefined));
	expect([registry.handleFor("new", "team/Coder"), registry.handleFor("pruned", "coder")]).toEqual([
		"coder-3",
		"coder-1",
	]);
	expect([registry.all(), registry.resolve("Coder-2")]).toEqual([[], "hosts"]);
});

test("nested runs follow their parent, and end with it", async () => {
	const registry = new RunRegistry([], () => undefined);
	for (const id of "ab") registry.update(view(id));
	registry.updateNested(view("a"), view("c"));
	expect(listed(registry)).toEqual(["a-1 running", "a-1/c-1 running", "b-1 running"]);
	const ended = registry.whenEnded("c");
	registry.endNested("a");
	await ended;
	registry.updateNested(view("a", { status: "failed" }), view("c"));
	expect(registry.viewsInMemory()[1].status).toBe("interrupted");
});

test("a later call by another pi replaces the view of a run that ended here, and is not waited for", async () => {
	let stored = view("a", { status: "interrupted" });
	const registry = new RunRegistry([], () => stored);
	registry.update(view("a", { status: "failed" }));
	expect(listed(registry)).toEqual(["a-1 failed"]);
	stored = view("a", { calledAt: 2, elsewhere: "in another pi" });
	await registry.whenEnded("a");
	expect(listed(registry)).toEqual(["a-1 running"]);
});

const owed = (calledAt, isOwed = true) => ({
	type: "custom",
	customType: "subagent-owed",
	data: { sessionId: "s", calledAt, isOwed },
});
const sent = (calledAt) => ({
	type: "custom_message",
	customType: "subagent-result",
	details: { sessionId: "s", calledAt },
});

test.each([
	["a promise", [owed(1)], 1],
	["its message", [owed(1), sent(1)], 0],
	["a wait", [owed(1), owed(1, false)], 0],
	["the message of the call before", [owed(1), owed(2), sent(1)], 1],
	["entries of version 0.1", [owed(), owed(undefined, false), sent(), owed()], 1],
	["a message for a promise of version 0.1", [owed(), sent(5)], 0],
])("the results owed after %s", (_name, entries, count) => {
	expect(listOwedResults({ sessionManager: { getEntries: () => entries } })).toHaveLength(count);
});
