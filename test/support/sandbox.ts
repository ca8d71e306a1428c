// A scratch home, agent directory and project, and real pi started in them with nothing of this machine's set-up.
import { execFileSync, spawn } from "node:child_process";
import {
	existsSync,
	mkdirSync,
	mkdtempSync,
	readdirSync,
	readFileSync,
	realpathSync,
	rmSync,
	writeFileSync,
} from "node:fs";
import { tmpdir, userInfo } from "node:os";
import { dirname, join, resolve } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { startModel } from "./model.ts";
import { canSeeProcesses, processesOf } from "./processes.ts";

export const ROOT = resolve(import.meta.dirname, "..", "..");
export const PI_PACKAGE = join(ROOT, "node_modules", "@earendil-works", "pi-coding-agent");
export const PI = join(PI_PACKAGE, "dist", "bundle", "cli.js");
/** Shared, because Node and pi keep their compile caches there. */
const TEMPORARY = join(realpathSync.native(tmpdir()), `pi-subagent-sandboxes-${userInfo().uid}`);

export const parseLines = (text) =>
	text
		.split("\n")
		.filter((line) => line.startsWith("{"))
		.map((line) => JSON.parse(line));

export async function until(condition, what = condition.toString(), pauseMs = 30) {
	for (
		const deadline = Date.now() + Number(process.env.UNTIL_MS ?? 120_000);
		Date.now() < deadline;
		await delay(pauseMs)
	) {
		const value = await condition();
		if (value) return value;
	}
	throw new Error(`Never happened: ${typeof what === "function" ? what() : what}`);
}

export function providerConfig(url, ids, rest = {}) {
	const cost = { input: 1000, output: 0, cacheRead: 0, cacheWrite: 0 };
	const models = ids.map((id) => ({
		id,
		name: id,
		reasoning: true,
		input: ["text", "image"],
		contextWindow: 100_000_000,
		maxTokens: 32_000,
		cost,
	}));
	return { baseUrl: `${url}/v1`, api: "openai-completions", apiKey: "scripted", models, ...rest };
}

/** Windows programs need these to start, and pi finds Git Bash by `ProgramFiles`. `NODE_OPTIONS` is for Wine. */
const windowsVariables = (home) => ({
	...Object.fromEntries(
		["SystemRoot", "ComSpec", "PATHEXT", "ProgramFiles", "NODE_OPTIONS"].map((name) => [name, process.env[name]]),
	),
	...{ USERPROFILE: home, TEMP: TEMPORARY, TMP: TEMPORARY },
});

/** @param mustSeeProcesses False for the demo and the benchmark, which check nothing by them and run without /proc too. */
export async function createSandbox({ packages = [ROOT], mustSeeProcesses = false } = {}) {
	mkdirSync(TEMPORARY, { recursive: true });
	const root = mkdtempSync(join(TEMPORARY, "box-"));
	const [home, project] = [join(root, "home"), join(root, "project")];
	const agentDir = join(home, "agent");
	const model = await startModel();
	const env = {
		PATH: process.env.PATH,
		HOME: home,
		TMPDIR: TEMPORARY,
		PI_CODING_AGENT_DIR: agentDir,
		PI_OFFLINE: "1",
		LANG: "C.UTF-8",
		...(process.platform === "win32" && windowsVariables(home)),
	};
	mkdirSync(project);

	const box = {
		...{ root, home, project, agentDir, model, env, mustSeeProcesses },
		write(path, content) {
			const full = resolve(project, path);
			mkdirSync(dirname(full), { recursive: true });
			writeFileSync(full, typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content));
			return full;
		},
		read: (path) => readFileSync(resolve(project, path), "utf8"),
		has: (path) => existsSync(resolve(project, path)),
		agent: (name, fields = "", { body = `You are ${name}.`, folder = join(agentDir, "agents") } = {}) =>
			box.write(join(folder, `${name}.md`), `---\nname: ${name}\ndescription: The ${name}.\n${fields}\n---\n${body}\n`),
		settings: (more) =>
			box.write(join(agentDir, "settings.json"), {
				defaultProvider: "scripted",
				defaultModel: "main",
				packages,
				retry: { maxRetries: 1, baseDelayMs: 1 },
				quietStartup: true,
				...more,
			}),
		providers: (more) =>
			box.write(join(agentDir, "models.json"), {
				providers: {
					scripted: providerConfig(model.url, ["main", "second", "claude-sonnet-4-5", "claude-sonnet-4-6"]),
					claude: providerConfig(model.url, ["opus"], { api: "anthropic-messages", baseUrl: model.url }),
					...more,
				},
			}),
		git: (...args) =>
			execFileSync("git", ["-c", "user.name=T", "-c", "user.email=t@localhost", ...args], {
				cwd: project,
				env,
				encoding: "utf8",
				stdio: "pipe",
			}).trimEnd(),
		sessionPath: (id, file = "") => join(agentDir, "subagent-sessions", id, file),
		sessions: () => (existsSync(box.sessionPath("")) ? readdirSync(box.sessionPath("")).sort() : []),
		/** For a look while pi runs: a session's folder exists a moment before its files do. */
		recorded: () => box.sessions().filter((id) => box.has(box.sessionPath(id, "run.json"))),
		record: (id) => JSON.parse(box.read(box.sessionPath(id, "run.json"))),
		start: (args, options) => startPi(box, args, options),

		/** The live processes that were started in this sandbox, by whomever. */
		processes: () => (mustSeeProcesses || canSeeProcesses() ? processesOf(agentDir) : []),
		children: () => box.processes().filter((one) => one.isChild),
		keepers: () => box.processes().filter((one) => one.isKeeper),
		blanks: () => box.processes().filter((one) => one.isBlank),
		/** All but the spare, which a host that lives on may have by now. */
		busy: () => box.processes().filter((one) => !one.isBlank),
		running: (command) => box.processes().filter((one) => one.command === command),

		close() {
			for (const { pid } of canSeeProcesses() ? box.processes() : []) {
				try {
					process.kill(pid, "SIGKILL");
				} catch {
					// It ended after the listing.
				}
			}
			model.close();
			rmSync(root, { recursive: true, force: true, maxRetries: 5 });
		},
	};
	box.settings();
	box.providers();
	return box;
}

function startPi(
	box,
	args,
	{ env, cwd = box.project, stdin = "ignore", script = PI, prefix = [], nodeArgs = [] } = {},
) {
	const [command, ...rest] = [...prefix, process.execPath, ...nodeArgs, script, ...args];
	const child = spawn(command, rest, {
		cwd,
		env: { ...box.env, ...env },
		stdio: [stdin, "pipe", "pipe"],
	});
	const host = { process: child, stdout: "", stderr: "", events: [] };
	let line = "";
	child.stdout.setEncoding("utf8").on("data", (text) => {
		host.stdout += text;
		const end = text.lastIndexOf("\n");
		if (end !== -1 && args.includes("--mode")) host.events.push(...parseLines(line + text.slice(0, end)));
		line = end === -1 ? line + text : text.slice(end + 1);
	});
	child.stderr.setEncoding("utf8").on("data", (text) => (host.stderr += text));
	host.exited = new Promise((done) => child.on("close", (code) => done(Object.assign(host, { code }))));

	return Object.assign(host, readersOf(host.events));
}

/** Reads a host's tool results, and the background results that its model was sent, from its events so far. */
export const readersOf = (events) => ({
	results: (tool = "subagent") =>
		events
			.filter((event) => event.type === "tool_execution_end" && event.toolName === tool)
			.sort((a, b) => a.toolCallId.localeCompare(b.toolCallId, "en", { numeric: true }))
			.map(({ result, isError }) => ({
				...result.structuredContent,
				text: result.content.map((part) => part.text).join("\n"),
				details: result.details,
				isError,
			})),
	reports: () =>
		events
			.filter((event) => event.type === "message_end" && event.message.customType === "subagent-result")
			.map((event) => event.message.content),
});
