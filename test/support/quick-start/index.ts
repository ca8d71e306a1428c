// The quick start: caches of compiled code and settings of V8 with which the tests' pi takes a third less processor time.
// pi and the extension are loaded from their real files, by their real loaders.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { bash, call, delegate } from "../model.ts";
import { createSandbox, ROOT } from "../sandbox.ts";

const here = import.meta.dirname;
const ownCode = readdirSync(here).map((name) => readFileSync(join(here, name), "utf8"));
const key = createHash("sha256")
	.update(JSON.stringify([ROOT, process.execPath, process.versions, ownCode]))
	.digest("hex");
/** `npm ci` removes it, so another pi gets another cache. */
const FOLDER = join(ROOT, "node_modules", ".cache", `quick-start-${key.slice(0, 16)}`);
const SNAPSHOT = join(FOLDER, "snapshot.blob");

/** A test's pi lives for a second or two, which is too short for V8's optimizers and its gentle garbage collection to pay. */
const V8_FLAGS = [
	...["--no-turbofan", "--no-wasm-tier-up", "--no-wasm-dynamic-tiering"],
	...["--semi-space-growth-factor=16", "--no-incremental-marking", "--no-parallel-scavenge"],
];

const variablesFor = (snapshot) => ({
	NODE_OPTIONS: `--snapshot-blob ${JSON.stringify(snapshot)} --require ${JSON.stringify(join(here, "preload.cjs"))}`,
	QUICK_START_FLAGS: V8_FLAGS.join(" "),
	QUICK_START_CACHE: FOLDER,
});
export const QUICK_START = variablesFor(SNAPSHOT);

/** vitest's global set-up. The snapshot gets its name last, so a set-up that was interrupted is done again. */
export async function setup() {
	if (existsSync(SNAPSHOT)) return;
	mkdirSync(FOLDER, { recursive: true });
	const draft = `${SNAPSHOT}.${process.pid}`;
	buildSnapshot(draft);
	await fillCompileCache(draft);
	renameSync(draft, SNAPSHOT);
}

/**
 * A snapshot brings the compiled code of Node's own modules, which a build such as conda-forge's would otherwise compile
 * in every process and thread. Its script is empty: one that has loaded `node:v8` makes Node abort in a worker thread.
 */
function buildSnapshot(path) {
	const script = join(FOLDER, "empty.cjs");
	writeFileSync(script, "");
	execFileSync(process.execPath, [...V8_FLAGS, "--snapshot-blob", path, "--build-snapshot", script], { env: {} });
}

/** Runs a host through the code that most tests run. */
async function fillCompileCache(snapshot) {
	const box = await createSandbox();
	try {
		const work = [call("write", { path: "file", content: "text" }), call("read", { path: "file" }), bash("true")];
		box.model.script({ go: [...work, delegate({ task: "work" })], work });
		const { code, stderr } = await box.start(["--mode", "json", "go"], {
			nodeArgs: ["--expose-internals", "--require", join(here, "fill-cache.cjs")],
			env: { ...variablesFor(snapshot), NODE_DISABLE_COMPILE_CACHE: "1" },
		}).exited;
		if (code !== 0) console.warn(`The compile cache could not be filled, so the tests will be slower.\n${stderr}`);
	} finally {
		box.close();
	}
}
