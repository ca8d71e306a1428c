// A blank process without a host: what it has touched, and when it is given up.
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { warmUpModelRequest } from "../../src/bridge/warm-up/rehearsals.ts";
import { discardSpareProcess, ensureSpareProcess, takeBlankProcess } from "../../src/launch/blank.ts";
import * as hostCommand from "../../src/launch/host-command.ts";
import { expect, PI, ROOT, test, until } from "../support/index.ts";

/** Prints all that the process had touched when it had nothing more to do, and the files of pi that it loads later. */
const SPY = `
	const [fs, seen] = [require("node:fs"), new Set()];
	const watch = (object, names, describe) => names.forEach((name) => {
		const real = object[name];
		object[name] = Object.assign(function (...args) { seen.add(describe(args)); return real.apply(this, args); }, real);
	});
	const reads = ["readFile", "readdir", "stat", "lstat", "access", "open", "mkdir", "writeFile"];
	watch(fs, ["existsSync", ...reads, ...reads.map((name) => name + "Sync")], ([path]) => String(path));
	watch(fs.promises, reads, ([path]) => String(path));
	watch(require("node:net").Socket.prototype, ["connect"], () => "a connection");
	watch(require("node:child_process"), ["spawn", "spawnSync", "execSync", "execFileSync"], () => "a process");
	process.env = new Proxy({ ...process.env }, { get: (all, name) => (seen.add("$" + String(name)), all[name]) });
	require("node:module").syncBuiltinESMExports();
	process.once("beforeExit", () => {
		const preloaded = Object.keys(globalThis[Symbol.for("pi-subagent-isolation.preloaded")]);
		console.log(JSON.stringify({ preloaded, seen: [...seen] }));
		seen.clear();
		process.emit("message", { cwd: ".", args: ["--version"], variables: {} });
	});
	process.once("exit", () => console.log(JSON.stringify([...seen])));`;

test("pi contract: its library loads and rehearses without the project, the agent dir or a run's variables, and is what cli.js runs", async ({
	box,
}) => {
	box.useRealStart();
	box.preload(SPY);
	const { stdout, stderr } = await box.start([join(PI, "../index.js"), PI], {
		script: join(ROOT, "src/launch/load-pi.mjs"),
	}).exited;
	const [before, version, after] = stdout.trim().split("\n");
	const { preloaded, seen } = JSON.parse(before);
	const isOff = (thing) =>
		[box.project, box.agentDir, "a "].some((start) => thing.startsWith(start)) ||
		/^\$PI_(SUBAGENT_|CAN_DELEGATE|CURRENT_AGENT)/.test(thing);

	expect([stderr, preloaded, version]).toEqual(["", ["bridge", "setup"], expect.stringMatching(/^\d+\./)]);
	expect(seen).toContain(join(ROOT, "src/bridge/warm-up/rehearsal-models.json"));
	expect(seen.filter(isOff)).toEqual([]);
	expect(JSON.parse(after).filter((path) => /\.js$/.test(path) && !/cli(-runtime)?\.js$/.test(path))).toEqual([]);
});

test.for(["openai-completions", "anthropic-messages", "openai-responses", "google-generative-ai"])(
	"pi contract: %s takes its reply from the fetch that it is given",
	async (api) => expect(await warmUpModelRequest(api)).toBe("stop"),
);

test("the spare is given up when pi's files change and after three idle minutes, and a pi without a library has none", async ({
	box,
}) => {
	// pi's own files are shared with the other tests, and cannot be changed.
	const spy = vi.spyOn(hostCommand, "piCommand").mockReturnValue([process.execPath, box.write("pi/cli.js", "")]);
	onTestFinished(() => spy.mockRestore());
	vi.stubEnv("PI_CODING_AGENT_DIR", box.agentDir);
	onTestFinished(() => discardSpareProcess().finally(() => vi.unstubAllEnvs()));
	expect(takeBlankProcess()).toBeUndefined();

	box.write("pi/index.js", "");
	ensureSpareProcess();
	const old = await until(() => box.blanks()[0]);
	box.write("pi/index.js", "// updated");
	vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
	ensureSpareProcess();
	vi.advanceTimersByTime(3 * 60_000 - 1);
	await until(() => box.blanks().length === 1 && box.blanks()[0].pid !== old.pid);
	vi.advanceTimersByTime(1);
	vi.useRealTimers();
	await until(() => box.blanks().length === 0);
});
