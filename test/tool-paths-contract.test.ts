// `resolveToolPath` and the executors' tools against what the installed pi's own tools touch, over many spellings.
// No case states pi's rules, so the same cases hold for every version of pi.
import {
	existsSync,
	lstatSync,
	mkdirSync,
	mkdtempSync,
	readdirSync,
	readFileSync,
	realpathSync,
	rmSync,
	symlinkSync,
	writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { pathToFileURL } from "node:url";
import * as pi from "@earendil-works/pi-coding-agent";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { ExecutorConnection } from "../src/bridge/executor/connection.ts";
import { createExecutorTools } from "../src/bridge/executor/tools.ts";
import { startTransportProcess } from "../src/bridge/executor/transport.ts";
import { resolveToolPath } from "../src/rules/tool-paths.ts";

const top = realpathSync(mkdtempSync(join(tmpdir(), "tool-paths-")));
// The apostrophe shows whether pi varies the working directory along with the argument.
const cwd = join(top, "o'neil");

/** Each case has a `path` argument, and the entries that exist. An entry that ends in `>` is a dangling symlink. */
const CASES = [
	["plain", ["plain"]],
	["missing", []],
	["./a/../plain/", ["plain"]],
	[" plain ", ["plain", " plain "]],
	["a\\b", ["a\\b", "a/b"]],
	["@types", ["@types", "types"]],
	["@types", ["types"]],
	["@types/g", ["@types/g"]],
	["@@x", ["@@x", "@x", "x"]],
	[`@${cwd}/plain`, ["plain"]],
	["~/x", ["../home/x", "~/x"]],
	["@~/x", ["../home/x", "@~/x"]],
	["~x", ["~x"]],
	["会議\u3000メモ", ["会議\u3000メモ", "会議 メモ"]],
	["会議\u3000メモ", ["会議 メモ"]],
	["会議 メモ", ["会議\u3000メモ"]],
	["a\u00a0b/c", ["a b/c"]],
	["Shot 1 PM.x", ["Shot 1\u202fPM.x"]],
	["Shot 1\u202fPM.x", ["Shot 1\u202fPM.x"]],
	["Bob's", ["Bob’s"]],
	["Bob's", ["Bob's", "Bob’s"]],
	["Bob's", ["Bob's>", "Bob’s"]],
	["Bob's", []],
	["Bob’s", ["Bob's"]],
	["Bob's/x", ["Bob’s/x"]],
	["caf\u00e9", ["cafe\u0301"]],
	["d'\u00e9cran\u00a01", ["d’e\u0301cran 1"]],
	[`${cwd}/Bob's`, ["Bob’s", "../o’neil/Bob’s"]],
	[pathToFileURL(join(cwd, "a b%")).href, ["a b%"]],
	[pathToFileURL(join(cwd, "caf\u00e9")).href, ["cafe\u0301"]],
];

const INPUTS = {
	read: {},
	write: { content: "changed" },
	edit: { edits: [{ oldText: "entry", newText: "changed" }] },
	ls: {},
	grep: { pattern: "entry" },
	find: { pattern: "entry*" },
};

/** Makes the entries under `root`: files, or for a search tool directories. Each holds a word that identifies it. */
function arrange(root, tool, entries) {
	for (const name of readdirSync(root)) rmSync(join(root, name), { recursive: true });
	mkdirSync(join(root, "o'neil"));
	for (const [index, entry] of entries.entries()) {
		const path = join(root, "o'neil", entry);
		const file = /ls|grep|find/.test(tool) && !entry.endsWith(">") ? join(path, `entry${index}`) : path;
		mkdirSync(dirname(file), { recursive: true });
		if (entry.endsWith(">")) symlinkSync("no/where", file.slice(0, -1));
		else writeFileSync(file, `entry${index}`);
	}
}

/** Runs a tool, and returns the path under `root` that it showed or changed, or undefined if the call failed. */
async function touchedBy(definition, root, path, entries) {
	const result = await definition.execute("id", { ...INPUTS[definition.name], path }).catch(() => undefined);
	if (!result) return undefined;
	if (!/write|edit/.test(definition.name)) return join("o'neil", entries[/entry(\d)/.exec(result.content[0].text)[1]]);
	const files = readdirSync(root, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
	const paths = files.map(({ parentPath, name }) => join(parentPath, name));
	return relative(
		root,
		paths.find((file) => readFileSync(file, "utf8").startsWith("changed")),
	);
}

const PI_TOOLS = {
	read: pi.createReadToolDefinition(cwd),
	write: pi.createWriteToolDefinition(cwd),
	edit: pi.createEditToolDefinition(cwd),
	ls: pi.createLsToolDefinition(cwd),
	grep: pi.createGrepToolDefinition(cwd),
	// A stand-in lists the directory that pi chose, because pi's own listing needs the `fd` program.
	find: pi.createFindToolDefinition(cwd, {
		operations: {
			exists: (path) => !!lstatSync(path, { throwIfNoEntry: false }),
			glob: (_, folder) => readdirSync(folder),
		},
	}),
};

const transport = startTransportProcess("bash", [], {
	cwd: tmpdir(),
	env: { PATH: process.env.PATH },
	extendEnv: false,
});
const connection = new ExecutorConnection(transport, "It", "run");
beforeAll(async () => {
	vi.stubEnv("HOME", join(top, "home"));
	vi.stubEnv("PI_CODING_AGENT_DIR", join(top, "agent"));
	vi.stubEnv("PI_OFFLINE", "1");
	await connection.ready;
});
afterAll(async () => {
	await connection.close();
	vi.unstubAllEnvs();
	rmSync(top, { recursive: true });
});

test.for(Object.keys(INPUTS))("resolveToolPath names the file that pi's %s touches", async (tool) => {
	let successes = 0;
	for (const [path, entries] of CASES) {
		arrange(top, tool, entries);
		const answer = await resolveToolPath(tool, path, cwd);
		const existed = existsSync(answer);
		const touched = await touchedBy(PI_TOOLS[tool], top, path, entries);
		// If pi's call fails, the answer must not be one of the files that exist.
		expect
			.soft(touched === undefined && !existed ? undefined : relative(top, answer), `${path} among ${entries}`)
			.toBe(touched);
		successes += Number(touched !== undefined);
	}
	expect(successes).toBeGreaterThan(CASES.length / 3);
});

test.for(Object.keys(INPUTS))("an executor's %s touches the file that pi's own does", async (tool) => {
	const executorShell = { connection, toExecutorPath: (path) => path, shell: { path: "bash" } };
	const { tools, hasEntry } = createExecutorTools(
		{ getSettings: () => ({}), getCommands: () => [] },
		cwd,
		executorShell,
	);
	const ours = tools.find(({ name }) => name === tool);
	for (const [path, entries] of CASES) {
		arrange(top, tool, entries);
		const answers = [await resolveToolPath(tool, path, cwd, hasEntry), await resolveToolPath(tool, path, cwd)];
		const expected = await touchedBy(PI_TOOLS[tool], top, path, entries);
		arrange(top, tool, entries);
		expect
			.soft([answers[0], await touchedBy(ours, top, path, entries)], `${path} among ${entries}`)
			.toEqual([answers[1], expected]);
	}
});
