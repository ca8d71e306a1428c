// What a test file imports: `test`, with a fresh sandbox as `box`, and the script's vocabulary.
import { randomUUID } from "node:crypto";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test as base, expect } from "vitest";
import { delegate } from "./model.ts";
import { QUICK_START } from "./quick-start/index.ts";
import { createSandbox, until } from "./sandbox.ts";

export * from "./model.ts";
export * from "./sandbox.ts";
export { expect };

export const test = base.extend({
	// biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's dependencies from this pattern
	box: async ({}, use) => {
		const box = await createSandbox({ mustSeeProcesses: true });
		// To save time, pi starts from caches, and starts no spare process and no child ahead of its call.
		Object.assign(box.env, QUICK_START, { PI_SUBAGENT_EARLY_START: "false" });
		/** Gives the hosts the spare and the early children that a user's have. */
		box.useWarmStart = () => void delete box.env.PI_SUBAGENT_EARLY_START;
		/** Leaves out all that saves time, so that pi starts exactly as it does for a user. */
		box.useRealStart = () => {
			box.useWarmStart();
			for (const name of Object.keys(QUICK_START)) delete box.env[name];
		};
		/** Has every Node process that starts from here on run this CommonJS code first. */
		box.preload = (code) => {
			const path = box.write(join(box.root, `preload-${randomUUID()}.cjs`), code);
			box.env.NODE_OPTIONS = `${box.env.NODE_OPTIONS ?? ""} --require ${JSON.stringify(path)}`;
		};
		/** Gives pi a temporary folder that no other test writes to, but for the loader's cache, which takes seconds to fill. */
		box.useOwnTemporaryFolder = () => {
			const [shared, own] = [join(box.env.TMPDIR, "jiti"), join(box.root, "tmp")];
			for (const folder of [shared, own]) mkdirSync(folder, { recursive: true });
			symlinkSync(shared, join(own, "jiti"));
			box.env.TMPDIR = own;
			return own;
		};
		let prompts = 0;

		/** Starts a JSON-mode host whose model gives these replies. */
		box.begin = (replies, { args = [], ...options } = {}) => {
			const prompt = `host prompt ${++prompts}.`;
			box.model.script({ [prompt]: replies });
			return Object.assign(box.start(["--mode", "json", ...args, "--", prompt], options), {
				requests: () => box.model.of(prompt),
			});
		};
		/** Runs such a host to its end, which must be clean: no error of an extension, and no process left. */
		box.run = async (replies, options = {}) => {
			const host = await box.begin(replies, options).exited;
			expect(host.stderr).toBe("");
			expect(host.code).toBe(0);
			if (!options.leavesProcesses) expect(box.processes()).toEqual([]);
			return host;
		};
		/** The result of one call, from a host of its own. */
		box.delegate = async (args, options) => (await box.run([delegate(args)], options)).results()[0];
		/** The output of a command, from a host without a terminal. */
		box.print = (command, { args = [], ...options } = {}) => box.start([...args, "-p", command], options).exited;
		box.rpc = (options) => startRpc(box, options);

		await use(box);
		box.close();
	},
});

/** A host that stays, and has a UI that the test answers for. */
function startRpc(box, { args = [], ...options } = {}) {
	const host = box.start(["--mode", "rpc", ...args], { ...options, stdin: "pipe" });
	const write = (message) => host.process.stdin.write(`${JSON.stringify(message)}\n`);
	const count = (type) => host.events.filter((event) => event.type === type).length;
	const requests = (...methods) =>
		host.events.filter((event) => event.type === "extension_ui_request" && methods.includes(event.method));
	let commands = 0;
	let answered = 0;

	host.send = async (type, rest = {}) => {
		const id = String(++commands);
		write({ id, type, ...rest });
		return (
			await until(
				() => host.events.find((event) => event.type === "response" && event.id === id),
				() => `${type}: ${host.stderr}`,
			)
		).data;
	};
	host.say = (message) => host.send("prompt", { message });
	/** Sends a prompt and waits until the host has settled. */
	host.turn = async (message) => {
		const before = count("agent_settled");
		await host.say(message);
		await until(() => count("agent_settled") > before);
	};
	host.notices = () => requests("notify").map((event) => event.message);
	host.questions = () => requests("select", "confirm", "input");
	host.nextQuestion = () => until(() => host.questions()[answered]);
	host.answer = async (value) => {
		const question = await host.nextQuestion();
		answered++;
		write({
			type: "extension_ui_response",
			id: question.id,
			...(typeof value === "boolean" ? { confirmed: value } : { value }),
		});
		return question;
	};
	host.cost = async () => (await host.send("get_session_stats")).cost;
	host.quit = async () => {
		host.process.stdin.end();
		await host.exited;
		expect(host.events.filter((event) => event.type === "extension_error")).toEqual([]);
		expect(host.stderr).toBe("");
		expect(box.processes()).toEqual([]);
	};
	return host;
}
