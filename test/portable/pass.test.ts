// A short pass through real pi that runs on Linux, macOS and Windows. It needs only Node, git and pi's shell, and each
// command is a single program.
import { deepStrictEqual as equal, match, ok } from "node:assert";
import { once } from "node:events";
import { readdirSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { delimiter, join, sep } from "node:path";
import { test } from "vitest";
import { bash, call, control, delegate } from "../support/model.ts";
import { isWindows } from "../support/platform.ts";
import { createSandbox, until } from "../support/sandbox.ts";

/** Stays connected to the test until it is ended. With `detach`, it leaves such a process behind and exits. */
const STAY = `const [port, role] = process.argv.slice(2);
if (role === "detach") {
	const options = { detached: true, stdio: ["ignore", "pipe", "ignore"] };
	require("child_process").spawn(process.execPath, [__filename, port], options).stdout.once("data", () => process.exit());
} else require("net").connect(port, "127.0.0.1", () => console.log("staying")).on("close", () => process.exit());`;

async function runInSandbox(steps) {
	const box = await createSandbox();
	// A process's connection closes when it ends, on every system, so no listing of processes is needed.
	const [connections, server] = [[], createServer((socket) => connections.push(socket.on("error", () => {}).resume()))];
	await once(server.listen(0, "127.0.0.1"), "listening");
	box.write("stay.cjs", STAY);
	const stayers = {
		command: (role = "") => bash(`node stay.cjs ${server.address().port} ${role}`),
		started: (count) => until(() => connections.length >= count, `${count} processes start`),
		ended: (count) =>
			until(() => connections.filter(({ closed }) => closed).length === count, `${count} processes end`),
	};
	const begin = (replies, options) => {
		box.model.script({ host: replies });
		return box.start(["--mode", "json", "host"], options);
	};
	const run = async (replies, options) => {
		const host = await begin(replies, options).exited;
		equal([host.code, host.stderr], [0, ""]);
		return host;
	};
	try {
		await steps({ ...box, begin, run }, stayers);
	} finally {
		for (const socket of connections) socket.destroy();
		server.close();
		box.close();
	}
}

const coder = (task, more) => delegate({ agent: "coder", task, ...more });
const lookThen = (look, reply) => async () => {
	await look();
	return reply;
};

const scenario = (name, steps) => test(name, () => runInSandbox(steps));

scenario("a run's edits, deletions and change of case are recorded and undone, and it resumes", async (box) => {
	for (const name of ["button.ts", "gone.txt"]) box.write(name, "1\r\n");
	box.write(
		"edit.cjs",
		'const fs = require("fs"); fs.renameSync("button.ts", "t"); fs.renameSync("t", "Button.ts"); fs.rmSync("gone.txt");',
	);
	const before = readdirSync(box.project);
	const write = call("write", { path: join("my folder", "caf\u00e9.txt"), content: "new" });
	box.model.script({
		work: [write, bash("node edit.cjs"), "edited"],
		again: [({ text }) => String(text.includes("edited"))],
	});
	const host = await box.run([coder("work"), control("undo", "coder-1"), coder("again", { sessionId: "coder-1" })]);
	const [first, resumed] = host.results();
	equal(first.files.toSorted(), ["Button.ts", "button.ts", "gone.txt", "my folder/caf\u00e9.txt"]);
	equal([readdirSync(box.project), box.read("button.ts"), resumed.output], [before, "1\r\n", "true"]);
});

scenario("a stop ends a background run's command, and what an earlier one left", async (box, stayers) => {
	box.model.script({ work: [stayers.command("detach"), stayers.command()] });
	const stop = lookThen(() => stayers.started(2), control("stop", "coder-1"));
	const host = await box.run([coder("work", { background: true }), stop, lookThen(() => stayers.ended(2), "done")]);
	match(host.results("subagent_control")[0].text, /was stopped/);
});

scenario("a finished background run reports once, and leaves no process", async (box, stayers) => {
	// On macOS, `sleep` hides its environment, so only its process group tells whose it is.
	const sleep = isWindows ? [] : [bash("sleep 777 >/dev/null 2>&1 & echo $! > pid")];
	box.model.script({ work: [stayers.command("detach"), ...sleep, "finished"] });
	const host = await box.run([coder("work", { background: true })]);
	equal(
		host.reports().map((report) => /finished/.test(JSON.stringify(report))),
		[true],
	);
	await stayers.ended(1);
	if (!isWindows) await until(() => hasEnded(Number(box.read("pid"))));
});

scenario("a timeout ends a run and its command", async (box, stayers) => {
	// Only a silent command times out, so the time that pi takes to start on a slow machine has to fit within it.
	const env = { PI_SUBAGENT_ACTIVITY_TIMEOUT_MS: isWindows ? "30000" : "10000" };
	box.model.script({ work: [stayers.command()] });
	const host = await box.run([coder("work"), lookThen(() => stayers.ended(1), "done")], { env });
	equal(host.results()[0].status, "timed_out");
});

scenario("a killed host leaves no process, and its run resumes", async (box, stayers) => {
	box.model.script({ work: [stayers.command("detach"), stayers.command()], again: ["resumed"] });
	const killed = box.begin([coder("work")]);
	await stayers.started(2);
	killed.process.kill("SIGKILL");
	await stayers.ended(2);
	const host = await box.run([delegate({ sessionId: box.sessions()[0], task: "again" })]);
	equal(host.results()[0].output, "resumed");
});

scenario("a worktree has linked packages and long paths, and is applied and discarded", async (box, stayers) => {
	// Only Git for Windows has `core.longpaths`, and the git that is built for Wine does not.
	const hasLongPaths = !isWindows || box.git("version").includes("windows");
	if (!hasLongPaths) console.log("skipped: the path of over 260 characters, since this is not Git for Windows");
	const deep = join(...Array(hasLongPaths ? 5 : 1).fill("d".repeat(45)), "file.txt");
	box.write(deep, "1");
	box.write("packages/own/index.js", 'module.exports = "user";');
	box.write("node_modules/.keep", "");
	const isLinked = tryJunction(join(box.project, "packages/own"), join(box.project, "node_modules/own"));
	box.write("show.cjs", `console.log(require("${isLinked ? "own" : "./packages/own"}"));`);
	box.write(".gitignore", "node_modules\n");
	for (const args of [["init"], ["-c", "core.longpaths=true", "add", "."], ["commit", "-m", "base"]]) box.git(...args);
	const writes = [deep, "packages/own/index.js"].map((path) =>
		call("write", { path, content: 'module.exports = "agent";' }),
	);
	box.model.script({ work: [...writes, bash("node show.cjs"), stayers.command("detach")] });
	const apply = lookThen(() => equal(box.read(deep), "1"), control("apply", "coder-1"));
	const host = await box.run([coder("work", { worktree: true }), apply, control("discard", "coder-1")]);
	const [{ files, worktree, text }] = host.results();
	equal(files, [deep.replaceAll(sep, "/"), "packages/own/index.js"], text);
	equal(
		host.results("subagent_control").filter(({ isError }) => isError),
		[],
	);
	equal(
		[box.model.outputs("work")[2].trim(), box.read(deep), box.has(worktree.path)],
		["agent", 'module.exports = "agent";', false],
	);
});

scenario("a ban holds for a path in the system's own spelling", async (box) => {
	const files = [join(box.root, "x", "f"), join(box.home, "priv", "f"), join(box.project, "dot", "f")];
	for (const file of [...files, "open"]) box.write(file, "CONTENT");
	const bans = [isWindows ? join(box.root, "x") : `/${join(box.root, "x")}`, join("~", "priv"), `.${sep}dot`];
	box.agent("coder", `disallowedTools: ${bans.map((path) => `Read(${path}${sep}**)`).join(", ")}`);
	const inGitBash = files[0].replaceAll(sep, "/").replace(/^(\w):/, (_, drive) => `/${drive.toLowerCase()}`);
	const commands = [`cat "${inGitBash}"`, `cd "${inGitBash.slice(0, -4)}" && cd x && cat f`].map(bash);
	box.model.script({ work: [...commands, ...[...files, "open"].map((path) => call("read", { path }))] });
	await box.run([coder("work")]);
	equal(
		box.model.outputs("work").map((text) => /is banned|CONTENT/.exec(text)?.[0] ?? text),
		[...Array(5).fill("is banned"), "CONTENT"],
	);
});

scenario("a script gets the answer and an exit code, and is told when git is missing", async (box) => {
	box.model.script({ work: ["the answer"] });
	const { code, stdout } = await box.start(["-p", "--subagent", "coder", "work"]).exited;
	equal([code, stdout.trim()], [0, "the answer"]);
	const hasGit = (folder) => box.has(join(folder, isWindows ? "git.exe" : "git"));
	const PATH = box.env.PATH.split(delimiter)
		.filter((folder) => !hasGit(folder))
		.join(delimiter);
	const refused = await box.start(["-p", "--subagent", "coder --worktree", "work"], { env: { PATH } }).exited;
	ok(refused.code === 2 && refused.stderr.includes("git is not installed"), refused.stderr);
});

function hasEnded(pid) {
	try {
		return !process.kill(pid, 0);
	} catch {
		return true;
	}
}

/** Wine 8 has no junctions. There the linked package is left out, and this says so. */
function tryJunction(target, path) {
	try {
		symlinkSync(target, path, "junction");
		return true;
	} catch (error) {
		if (error.code !== "ENOTSUP") throw error;
		console.log("skipped: the linked package, since this system has no junctions");
		return false;
	}
}
