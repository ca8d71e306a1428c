import { expect, test } from "vitest";
import { EarlyStartedChildren } from "../../src/runs/early-children.ts";
import { ConcurrencyQueue } from "../../src/runs/queue.ts";

const settle = () => new Promise(setImmediate);

function queueOf(slots) {
	const queue = new ConcurrencyQueue();
	queue.resize(slots);
	const held = new Map();
	const take = (name, signal) => queue.take(signal).then((release) => release && held.set(name, release));
	return { queue, held, take };
}

test("slots go in the order of the calls, and a second release frees no second slot", async () => {
	const { queue, held, take } = queueOf(2);
	for (const name of "abcd") void take(name);
	await settle();
	expect([[...held.keys()], queue.isFull]).toEqual([["a", "b"], true]);
	held.get("b")();
	held.get("b")();
	await settle();
	expect([...held.keys()]).toEqual(["a", "b", "c"]);
});

test("a call that is stopped while it waits returns at once, and takes no slot from those after it", async () => {
	const { held, take } = queueOf(1);
	const stop = new AbortController();
	await take("a");
	const [stopped, last] = [take("b", stop.signal), take("c")];
	stop.abort();
	expect(await stopped).toBeUndefined();
	held.get("a")();
	await last;
	expect([...held.keys()]).toEqual(["a", "c"]);
});

function earlyChildren(slots) {
	const [queue, live] = [new ConcurrencyQueue(), new Set()];
	const start = ({ sessionId }) => {
		live.add(sessionId);
		return { channel: { send() {} }, kill: async () => live.delete(sessionId) };
	};
	const launcher = { fingerprint: (launch) => JSON.stringify(launch), reserve: () => ({ start }) };
	const plan = (sessionId, rest) => ({
		launch: { sessionId, ...rest },
		settings: { earlyStart: true, maxConcurrency: slots },
	});
	return { early: new EarlyStartedChildren(launcher, queue), queue, live, plan };
}

test("early children fill the free slots, and the one whose call is last gives way", async () => {
	const { early, queue, live, plan } = earlyChildren(2);
	for (const id of "abc") early.start(id, Promise.resolve(plan(id)));
	expect(await Promise.all([..."abc"].map((id) => early.newSessionId(id)))).toEqual(["a", "b", undefined]);
	early.dropLatest();
	await queue.take();
	expect([...live]).toEqual(["a"]);
});

test("an early child serves only the launch that it was started for", async () => {
	const { early, queue, live, plan } = earlyChildren(2);
	for (const id of "ab") early.start(id, Promise.resolve(plan(id)));
	await early.newSessionId("b");
	expect([early.claim("a", plan("a")), early.claim("b", plan("b", { cwd: "/other" }))]).toEqual([
		expect.anything(),
		undefined,
	]);
	await early.dropAll();
	await settle();
	expect([[...live], queue.isFull]).toEqual([["a"], false]);
});

test("a call that is dropped while it is planned gets no child", async () => {
	const { early, queue, live, plan } = earlyChildren(1);
	const planning = Promise.withResolvers();
	early.start("a", planning.promise);
	await early.dropAll();
	planning.resolve(plan("a"));
	await settle();
	expect([live.size, queue.isFull]).toEqual([0, false]);
});
