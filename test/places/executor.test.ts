// The executor's protocol against a real bash, and what comes back from it, without pi.
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import {
	existsSync,
	mkdirSync,
	mkdtempSync,
	readdirSync,
	readFileSync,
	rmSync,
	symlinkSync,
	writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { ExecutorConnection } from "../../src/bridge/executor/connection.ts";
import { captureScriptOutput, createExecutorCommandRunner } from "../../src/bridge/executor/executor-shell.ts";
import { createFrameReader } from "../../src/bridge/executor/frames.ts";
import { RemoteWorktreeMirror } from "../../src/bridge/executor/mirror.ts";
import { createExecutorFindTool, createExecutorGrepTool } from "../../src/bridge/executor/search.ts";
import { startTransportProcess } from "../../src/bridge/executor/transport.ts";
import { quoteForShell } from "../../src/util/posix.ts";
import { running } from "../support/processes.ts";
import { until } from "../support/sandbox.ts";

const UTILITIES = "bash git cat dd head rm mkdir mkfifo mktemp chmod grep cut sleep find xargs tee cp ln".split(" ");

/** @param isBare The far side has only bash, git and the file utilities. */
async function connect({ patience, isBare } = {}) {
	const top = mkdtempSync(join(tmpdir(), "executor-"));
	for (const name of ["bin", "far", "work"]) mkdirSync(join(top, name));
	for (const name of UTILITIES)
		symlinkSync(execFileSync("which", [name], { encoding: "utf8" }).trim(), join(top, "bin", name));
	const env = { PATH: isBare ? join(top, "bin") : process.env.PATH, TMPDIR: join(top, "far") };
	const carrier = startTransportProcess("bash", ["-c", "echo a banner; exec bash"], {
		cwd: top,
		env,
		extendEnv: false,
	});
	const connection = new ExecutorConnection(carrier, "It", "run", patience);
	const { root } = await connection.ready;
	onTestFinished(() => connection.close().then(() => rmSync(top, { recursive: true })));
	const far = { connection, toExecutorPath: (path) => path, shell: { path: "bash" }, assignments: "" };
	const run = async (command, options) => {
		const chunks = [];
		const { exitCode } = await createExecutorCommandRunner(far)(command, top, {
			onData: (data) => chunks.push(data),
			...options,
		});
		return [exitCode, Buffer.concat(chunks).toString()];
	};
	return { top, root, work: join(top, "work"), carrier, connection, far, run };
}

test("frames are read wherever the chunks are cut", async () => {
	const property = fc.property(fc.array(fc.uint8Array()), fc.integer({ min: 1, max: 40 }), (bodies, size) => {
		const stream = Buffer.concat(
			bodies.flatMap((body, id) => [Buffer.from(`noise<word<data ${id}\n`), body, Buffer.from(">word>\n")]),
		);
		const frames = [];
		const read = createFrameReader("word", ({ id, body }) => frames.push([id, [...body]]));
		for (let start = 0; start < stream.length; start += size) read(stream.subarray(start, start + size));
		expect(frames).toEqual(bodies.map((body, id) => [id, [...body]]));
	});
	await fc.assert(property, { seed: 16 });
});

test("bytes and text arrive as they are, also from calls that run at once", async () => {
	const { top, connection, run } = await connect({ isBare: true });
	const inputs = [0, 1, 70_000, 1_300_000].map((size) => randomBytes(size));
	const echoed = await Promise.all(inputs.map((input) => captureScriptOutput(connection, "cat", { input: [input] })));
	expect(echoed.map((bytes, index) => bytes.equals(inputs[index]))).toEqual([true, true, true, true]);
	for (const text of [
		...(await fc.sample(fc.string({ unit: "binary" }), { seed: 16, numRuns: 10 })),
		"\\c %s $(x) ' \n\t 7 ",
	])
		expect(await run(`printf %s ${quoteForShell(text.replaceAll("\0", ""))}`)).toEqual([0, text.replaceAll("\0", "")]);
	const bytes = inputs[2].filter((byte) => byte !== 0);
	for (const content of [inputs[2], bytes]) {
		writeFileSync(join(top, "file"), content);
		expect((await connection.runQuickScript("cat file")).equals(content)).toBe(true);
	}
	expect(await connection.runQuickScript("echo half; false")).toBeUndefined();
	expect(await run("echo a; echo b >/dev/stderr; read line; kill -INT $$")).toEqual([130, "a\nb\n"]);
	await expect(captureScriptOutput(connection, "echo half; cat /none")).rejects.toThrow(/^cat: \/none: No such file/);
});

test("a timeout ends a command's processes, and the end of the link ends all others and removes the folder", async () => {
	const { connection, root, run } = await connect();
	await expect(run("sleep 7306 & sleep 7306", { timeout: 0.3 })).rejects.toThrow("timeout:0.3");
	await until(() => running("sleep 7306").length === 0);
	expect(await run("env -i sleep 7306 & setsid sleep 7306 & mkdir -m 500 $TMPDIR/x; echo on")).toEqual([0, "on\n"]);
	await until(() => running("sleep 7306").length === 2);
	await connection.close();
	expect([running("sleep 7306"), existsSync(root)]).toEqual([[], false]);
});

test("when the link goes silent, each end gives up by itself", async () => {
	const { carrier, root, run } = await connect({ patience: 2 });
	const command = run("sleep 7307");
	await until(() => running("sleep 7307").length === 1);
	// No engine on loopback can be made to swallow bytes.
	vi.spyOn(carrier.stdin, "write").mockReturnValue(true);
	vi.spyOn(carrier.stdin, "destroy").mockReturnThis();
	await expect(command).rejects.toThrow("It broke off");
	await carrier.ended;
	expect([running("sleep 7307"), existsSync(root)]).toEqual([[], false]);
});

test.for([false, true])("grep and find agree with pi's, on a bare machine too (%s)", async (isBare) => {
	const { far, work, run } = await connect({ isBare });
	const files = {
		".gitignore": "out/\n",
		"src/a b.ts": "one\nTwo 12\nthree\n",
		"src/.c.js": "two\n",
		"out/d.ts": "two\n",
		"-e": "a.b\n",
	};
	for (const folder of ["src", "out"]) mkdirSync(join(work, folder));
	for (const [name, text] of Object.entries(files)) writeFileSync(join(work, name), text);
	await run("cd work && git init -q && git add .");
	const use = (tool) => async (input) => (await tool(work, far).execute("", input)).content[0].text;
	const [grep, find] = [use(createExecutorGrepTool), use(createExecutorFindTool)];

	expect((await grep({ pattern: "two", ignoreCase: true })).split("\n").sort()).toEqual([
		"src/.c.js:1: two",
		"src/a b.ts:2: Two 12",
	]);
	expect(await grep({ pattern: "\\d+", glob: "*.ts", context: 1 })).toBe(
		"src/a b.ts-1- one\nsrc/a b.ts:2: Two 12\nsrc/a b.ts-3- three",
	);
	expect(await grep({ pattern: "e", path: "src/a b.ts", limit: 1 })).toMatch(/^a b.ts:1: one\n\n\[1 matches limit/);
	expect(await grep({ pattern: ".", literal: true })).toBe("-e:1: a.b");
	await expect(grep({ pattern: "(" })).rejects.toThrow(/parenthesis|unclosed/);
	await expect(grep({ pattern: "x", path: "$(touch x)" })).rejects.toThrow("Path not found");
	expect([await find({ pattern: "*.{ts,js}" }), await find({ pattern: "src" })]).toEqual([
		"src/.c.js\nsrc/a b.ts",
		"src/",
	]);
});

test("what comes back cannot write outside the worktree, or in its .git", async () => {
	const { top, root, work, connection, run } = await connect();
	vi.stubEnv("PI_SUBAGENT_MARKS", crypto.randomUUID());
	vi.stubEnv("TMPDIR", top);
	onTestFinished(() => vi.unstubAllEnvs());
	const outside = join(top, "outside");
	const [, tree] = await run("mkdir outside; cd work; git init -q; echo 1 > a; git add a; git write-tree");
	const mirror = new RemoteWorktreeMirror(connection, root, work, {
		tree: tree.trim(),
		objects: join(work, ".git/objects"),
	});
	await mirror.send(join(root, "work"));
	const there = (command) => run(`cd ${root}/work && ${command}`).then(() => mirror.pullChanges());

	await there(`ln -s ${outside} link`);
	await there("rm link; mkdir link; echo 2 > link/file");
	expect(readFileSync(join(work, "link/file"), "utf8")).toBe("2\n");

	// The far side's git is replaced by one that names a tree of its own making.
	const blob = "$(echo x | git hash-object -w --stdin)";
	for (const name of ["..", ".git", ".GIT"]) {
		const evil = `printf '040000 tree %s\\t${name}\\n' $(printf '100644 blob %s\\tevil\\n' ${blob} | git mktree) | git mktree`;
		const [, hash] = await run(`export GIT_DIR=${root}/git; ${evil}`);
		const { run: honest } = ExecutorConnection.prototype;
		const spy = vi
			.spyOn(connection, "run")
			.mockImplementation((script, options) =>
				honest.call(connection, script.includes("write-tree") ? `echo ${hash}` : script, options),
			);
		await expect(mirror.pullChanges()).rejects.toThrow(/could not be brought back.*hasDot/s);
		spy.mockRestore();
	}
	expect([readdirSync(outside), existsSync(join(top, "evil")), existsSync(join(work, ".git/evil"))]).toEqual([
		[],
		false,
		false,
	]);
});
