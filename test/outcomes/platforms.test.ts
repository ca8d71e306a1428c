// What differs on macOS and Windows, as far as Linux can show it. `test/portable` runs on those systems.

import { spawn } from "node:child_process";
import { mkdirSync, readlinkSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { PiProcess } from "../../src/launch/pi-process.ts";
import { prepareSandboxCommand } from "../../src/launch/sandbox.ts";
import { newChildProcessMarks, spawnWithProcessMarks } from "../../src/launch/spawn.ts";
import { removeScratchDirectory, scratchDirectory } from "../../src/processes/marks.ts";
import { endRunProcesses } from "../../src/processes/sweep.ts";
import { Git } from "../../src/workspace/git/git.ts";
import { executeFileCopy } from "../../src/workspace/worktree/copy-files.ts";
import { bash, control, delegate, expect, test, until } from "../support/index.ts";
import { isAlive } from "../support/processes.ts";

/** A stand-in for macOS: processes are listed by `ps`, which shows no environment, as for Apple's own programs. */
const AS_MACOS = `Object.defineProperty(process, "platform", { value: "darwin" });
	const processes = require("node:child_process"), { spawnSync } = processes;
	processes.spawnSync = (file, args, ...rest) => spawnSync(file, file === "/bin/ps" ? args.filter((arg) => arg !== "-E") : args, ...rest);
	require("node:module").syncBuiltinESMExports();`;
const ORPHAN = bash("sleep 777 >/dev/null 2>&1 &");

test("as on macOS, an orphan without a visible mark ends with a finished run, a stop, and a killed host or child", async ({
	box,
}) => {
	box.preload(AS_MACOS);
	box.model.script({ finishes: [ORPHAN], stays: [ORPHAN, bash("sleep 300")] });
	const isBusy = () => until(() => box.running("sleep 777").length === 1 && box.running("sleep 300").length === 1);
	const stop = () => isBusy().then(() => control("stop", "coder-2"));
	await box.run([
		delegate({ agent: "coder", task: "finishes" }),
		delegate({ agent: "coder", task: "stays", background: true }),
		stop,
	]);

	for (const victim of ["host", "child"]) {
		const host = box.begin([delegate({ task: "stays" })]);
		await isBusy();
		process.kill(victim === "host" ? host.process.pid : box.children()[0].pid, "SIGKILL");
		await until(
			() => box.processes().length === 0,
			() => JSON.stringify(box.processes()),
		);
	}
});

test("a stranger's process group that has the ID of a noted one is left alone", async () => {
	const marks = newChildProcessMarks();
	const { pid } = spawn("sleep", ["7241"], { detached: true, stdio: "ignore" });
	const note = join(scratchDirectory(marks), `group-${pid}`);
	mkdirSync(scratchDirectory(marks));
	onTestFinished(() => removeScratchDirectory(marks));
	const isAliveAfterSweep = async (notedAt) => {
		writeFileSync(note, "");
		utimesSync(note, notedAt / 1000, notedAt / 1000);
		await endRunProcesses({ marks, root: () => undefined });
		return isAlive(pid);
	};
	expect([await isAliveAfterSweep(Date.now() - 60_000), await isAliveAfterSweep(Date.now())]).toEqual([true, false]);
});

test("a finished run's result names a process that may not be signalled", async ({ box }) => {
	// A stand-in for a process of another user, which tests that run as root cannot have.
	box.preload(`const { kill } = process, fs = require("node:fs");
		process.kill = (pid, signal) => {
			if (fs.existsSync("ids") && fs.readFileSync("ids", "utf8").split(/\\s/).includes(String(pid)))
				throw Object.assign(new Error("kill EPERM"), { code: "EPERM" });
			return kill(pid, signal);
		};`);
	box.model.script({ work: [bash("sleep 777 >/dev/null 2>&1 & echo $! -$$ > ids")] });
	const { status, text } = await box.delegate({ task: "work" }, { leavesProcesses: true });
	const [{ pid }] = box.running("sleep 777");
	expect([status, text]).toEqual(["completed", expect.stringMatching(`Warning: .*could not be ended.*: ${pid}\n`)]);
});

test("as on Windows without its optional package, a child ends and its exit says what may be left", async () => {
	const spawned = spawnWithProcessMarks(
		[process.execPath, "-e", "setInterval(() => {}, 1000)"],
		newChildProcessMarks(),
	);
	const platform = vi.spyOn(process, "platform", "get").mockReturnValue("win32");
	const child = new PiProcess(spawned);
	platform.mockRestore();
	expect(child.mayLeaveProcesses()).toBe(true);
	expect(await child.kill()).toMatchObject({
		signal: "SIGTERM",
		survivors: expect.stringMatching(/may still be running.*koffi/),
	});
});

test("as on Windows, a worktree's link to a folder gets a junction's absolute target, and a failed link is reported", async ({
	box,
}) => {
	box.write("packages/own/index.js", "");
	const at = (name) => join(box.project, "node_modules", name);
	const links = ["own", "missing/own"].map((name) => ({ target: "../packages/own", at: at(name) }));
	const platform = vi.spyOn(process, "platform", "get").mockReturnValue("win32");
	onTestFinished(() => platform.mockRestore());
	const { failed } = await executeFileCopy({ folders: [at("")], files: [], links }, new AbortController().signal);
	expect([readlinkSync(at("own")), failed]).toEqual([join(box.project, "packages/own"), [at("missing/own")]]);
});

test("as on macOS, the sandbox runtime is told to open localhost only for a file that names it", ({ box }) => {
	const platform = vi.spyOn(process, "platform", "get").mockReturnValue("darwin");
	onTestFinished(() => platform.mockRestore());
	const opensLocalhost = (network) => {
		const paths = { scratch: box.root, cwd: box.project, writable: [], readable: [], readOnly: [] };
		const { options } = prepareSandboxCommand("true", { ...paths, network, claims: [] });
		return JSON.parse(options.env.PI_SUBAGENT_SANDBOX_ORDER).config.network.allowLocalBinding;
	};
	expect([[], ["localhost"]].map(opensLocalhost)).toEqual([false, true]);
});

test("git runs with the long paths that Windows needs, whatever the repository sets", async ({ box }) => {
	box.git("init");
	box.git("config", "core.longpaths", "false");
	expect(await new Git(box.project).text(["config", "core.longpaths"])).toBe("true");
});
