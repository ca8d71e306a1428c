// Moving through the conversation with pi's `/tree`.
import { contents } from "../support/files.ts";
import { bash, call, control, delegate, expect, gate, test, until } from "../support/in-process.ts";

/** Moves to an entry and answers the one question that this asks. */
async function move(host, id, answer) {
	const moved = host.navigate(id);
	const question = await host.answer(answer);
	await moved;
	return question;
}

test("going back undoes only the calls that were passed, and returning brings back exactly those", async ({ box }) => {
	box.git("init");
	const names = () => Object.keys(contents(box.project));
	const undo = call("subagent_control", { action: "undo", sessionId: "coder-1", paths: ["dropped"] });
	const apply = call("subagent_control", { action: "apply", sessionId: "coder-2", paths: ["apart"] });
	box.model.script({
		one: [delegate({ agent: "coder", task: "first" })],
		two: [
			delegate({ sessionId: "coder-1", task: "second" }),
			undo,
			delegate({ agent: "coder", worktree: true, task: "third" }),
			apply,
			bash("touch host"),
		],
		...{ first: [bash("touch first")], second: [bash("touch second dropped")], third: [bash("touch apart waiting")] },
	});
	const host = box.rpc();
	await host.turn("one");
	const middle = await host.leaf();
	await host.turn("two");
	const end = await host.leaf();
	await host.quit();

	const reopened = box.rpc({ args: ["-c"] });
	const { title, message } = await move(reopened, middle, true);
	expect([title, message]).toEqual([
		"Undo 2 runs that you went back past?",
		expect.stringMatching(/^The host's own edits stay.*\ncoder-1, 1 file.*second\ncoder-2, 1 file.*apart$/),
	]);
	expect(names()).toEqual(["first", "host"]);
	expect((await move(reopened, end, true)).title).toBe("Bring back the changes of 2 runs?");
	expect(names()).toEqual(["apart", "first", "host", "second"]);
	await move(reopened, middle, false);
	await reopened.navigate(end);
	expect([names(), reopened.questions().length]).toEqual([["apart", "first", "host", "second"], 3]);

	box.write("apart", "the user's own\n");
	const moved = reopened.navigate(middle);
	await reopened.answer(true);
	expect((await reopened.answer("Go on without those files")).title).toMatch(
		/coder-2 were not undone.\nThese conflict.*: apart/,
	);
	await moved;
	expect(names()).toEqual(["apart", "first", "host"]);
	await reopened.quit();
});

test("a background result waits for the branch that started it, and a run that is going can be stopped and undone", async ({
	box,
}) => {
	const held = gate("slow answer");
	box.model.script({
		...{ hello: [], elsewhere: [control("wait")], slow: [held], endless: [bash("touch made; sleep 7654")] },
		one: [delegate({ agent: "coder", background: true, task: "slow" })],
		two: [delegate({ agent: "coder", background: true, task: "endless" })],
	});
	const host = box.rpc();
	await host.turn("hello");
	const start = await host.leaf();
	await host.turn("one");
	const first = await host.leaf();
	await move(host, start, false);
	held.open();
	await until(() => box.record(box.sessions()[0]).status === "completed");
	await host.turn("elsewhere");
	expect([host.reports(), host.results("subagent_control")[0].text]).toEqual([
		[],
		expect.stringContaining("No background run is going"),
	]);

	const other = await host.leaf();
	await host.turn("two");
	await until(() => box.running("sleep 7654").length > 0);
	expect((await move(host, other, true)).title).toBe("Stop and undo 1 run that you went back past?");
	expect([box.has("made"), box.running("sleep 7654"), host.reports()]).toEqual([false, [], []]);
	await host.navigate(first);
	await host.quit();
	expect(host.reports()).toEqual([expect.stringContaining("slow answer")]);
});
