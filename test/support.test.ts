// What the other tests rest on: that a check which cannot look fails, and that the quick start runs today's code.
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { hasBubblewrap, jobStates } from "./support/engines.ts";
import { expect, ROOT, test, until } from "./support/index.ts";
import { isAlive, processIds, running } from "./support/processes.ts";

const support = (name) => JSON.stringify(join(ROOT, "test/support", name));

test("every look at processes finds one that runs, and none once it has ended", async ({ box }) => {
	const script = box.write("stay.cjs", 'process.title = "stay 7308"; setInterval(() => {}, 1000);');
	const { process: started, exited } = box.start([], { script });
	const { pid } = started;
	const look = () => [
		box.processes().map((one) => one.pid),
		running("stay 7308"),
		isAlive(pid),
		processIds().includes(pid),
	];
	await until(() => running("stay 7308").length > 0);
	expect(look()).toEqual([[pid], [pid], true, true]);
	started.kill();
	await exited;
	expect(look()).toEqual([[], [], false, false]);
});

test.skipIf(!hasBubblewrap()).for([
	["no /proc", ["--tmpfs", "/proc"]],
	["the /proc of another namespace", ["--unshare-pid"]],
])("with %s a test's look at processes fails, and the demo's sandbox works (skipped without bwrap)", ([, flags]) => {
	const code = `import { createSandbox } from ${support("sandbox.ts")};
		import { isAlive, processIds, running } from ${support("processes.ts")};
		const [ofTest, ofDemo] = [await createSandbox({ mustSeeProcesses: true }), await createSandbox()];
		const looks = [ofTest.processes, ofTest.children, ofTest.blanks, ofTest.busy, ofTest.running, isAlive, processIds, running];
		const outcome = (look) => { try { return look(); } catch (error) { return error.message; } };
		console.log(JSON.stringify([looks.map(outcome), ofDemo.processes()]));
		for (const box of [ofTest, ofDemo]) box.close();`;
	const node = [process.execPath, "--input-type=module", "--eval", code];
	const { status, stdout, stderr } = spawnSync("bwrap", ["--dev-bind", "/", "/", ...flags, ...node], {
		encoding: "utf8",
		// conda-forge's Node finds its libraries through /proc/self/exe.
		env: { ...process.env, LD_LIBRARY_PATH: join(process.execPath, "../../lib") },
	});
	expect(status, stderr).toBe(0);
	expect(JSON.parse(stdout)).toEqual([Array(8).fill(expect.stringContaining("Cannot look at processes")), []]);
});

test("a test's sandbox is one that must see processes", ({ box }) => expect(box.mustSeeProcesses).toBe(true));

test("an squeue that fails or is missing does not pass for an empty queue", () => {
	const answer = (...command) => spawnSync(command[0], command.slice(1), { encoding: "utf8" });
	expect([jobStates(answer("printf", "R\\nPD\\n")), jobStates(answer("true"))]).toEqual([["R", "PD"], []]);
	for (const command of ["false", "no-such-squeue"])
		expect(() => jobStates(answer(command))).toThrow("Cannot look at Slurm's jobs");
});

test("the quick start runs a module and an extension as they are now, even after an edit of the same length", async ({
	box,
}) => {
	box.settings({ packages: [] });
	for (const word of ["old", "new"]) {
		const module = box.write("module.mjs", `console.error("module ${word}");`);
		const extension = box.write(
			"extension.ts",
			`import "${module}"; export default () => console.error("extension ${word}");`,
		);
		const { stderr } = await box.begin([], { args: ["-e", extension] }).exited;
		expect(stderr).toBe(`module ${word}\nextension ${word}\n`);
	}
});
