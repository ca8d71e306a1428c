// What may import what, and what pi's start loads.

import { spawnSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { beforeEach } from "vitest";
import { bash, delegate, expect, ROOT, test, until } from "./support/index.ts";

beforeEach(({ box }) => box.useRealStart());

const SOURCE = join(ROOT, "src");
const PACKAGES = ["execa", "gray-matter", "zod", "tree-kill", "uuid"];
const sources = (folder = "") =>
	readdirSync(join(SOURCE, folder), { recursive: true })
		.filter((name) => name.endsWith(".ts"))
		.map((name) => join(SOURCE, folder, name));

/** The packages that these files load, by themselves or through others, when they are imported. */
function packagesLoadedBy(entries) {
	const [files, packages] = [new Set(entries), new Set()];
	for (const file of files) {
		for (const [, name] of readFileSync(file, "utf8").matchAll(/^import (?!type )[^;]*?"([^"]+)";/gm)) {
			if (name.startsWith(".")) files.add(join(dirname(file), name));
			else if (!name.startsWith("node:")) packages.add(name);
		}
	}
	return [...packages].sort();
}

test("the linter refuses a cycle of types, and a static, dynamic or sideways import against the layers", ({ box }) => {
	for (const name of ["biome.json", "biome.layers.jsonc", ".gitignore", "src"])
		cpSync(join(ROOT, name), join(box.project, name), { recursive: true });
	symlinkSync(join(ROOT, "node_modules"), join(box.project, "node_modules"));
	const faults = {
		"src/runs/a.ts": ['import type { B } from "./b.ts";\nexport type A = B[];', "noImportCycles"],
		"src/runs/b.ts": ['import type { A } from "./a.ts";\nexport type B = A[];', "noImportCycles"],
		"src/store/up.ts": ['import type { Run } from "../runs/run.ts";\nexport type A = Run;', "noRestrictedImports"],
		"src/ui/commands/side.ts": ['export const a = import("../../tools/control.ts");', "noRestrictedImports"],
		"src/host/bridge.ts": ['export { runJob } from "../bridge/job.ts";', "noRestrictedImports"],
	};
	for (const [path, [code]] of Object.entries(faults)) box.write(path, code);
	const biome = join(ROOT, "node_modules/@biomejs/biome/bin/biome");
	const { status, stdout } = spawnSync(process.execPath, [biome, "lint", "--reporter=github", "src"], {
		cwd: box.project,
		encoding: "utf8",
	});
	const found = [...stdout.matchAll(/^::error title=lint\/\w+\/(\w+),file=(?:.*\/)?(src\/[^,]+)/gm)].map(
		([, rule, path]) => [path, rule],
	);
	expect([status, Object.fromEntries(found)]).toEqual([
		1,
		Object.fromEntries(Object.entries(faults).map(([path, [, rule]]) => [path, rule])),
	]);
});

test("runs/ loads nothing of pi, and the bridge loads nothing else", () => {
	expect(packagesLoadedBy(sources("runs"))).toEqual(["p-limit", "zod"]);
	expect(packagesLoadedBy([join(SOURCE, "bridge/serve.ts")])).toEqual([
		"@earendil-works/pi-ai",
		"@earendil-works/pi-coding-agent",
	]);
});

test("a keeper imports at its start every module that it would otherwise load on first use", () => {
	const files = new Set([join(SOURCE, "keeper/main.ts")]);
	const importsOf = (file, pattern) =>
		[...readFileSync(file, "utf8").matchAll(pattern)].map(([, name]) => join(dirname(file), name));
	for (const file of files)
		for (const other of importsOf(file, /^(?:import|export) (?!type )[^;]*?"(\.[^"]+)";/gm)) files.add(other);
	const lazy = [...files].flatMap((file) => importsOf(file, /\(\) => import\("(\.[^"]+)"/g));
	expect([lazy.length > 2, lazy.filter((file) => !files.has(file))]).toEqual([true, []]);
});

test("timers that only put work in order are all in pi-workarounds.ts", () => {
	const withTimers = sources().filter((file) => /setImmediate|nextTick|delay\([01]\)/.test(readFileSync(file, "utf8")));
	expect(withTimers.map((file) => relative(SOURCE, file))).toEqual(["util/pi-workarounds.ts"]);
});

test("pi's start loads none of the packages, in a host or a child, and the host loads them while its model replies", async ({
	box,
}) => {
	const spy = box.write(
		"spy.cjs",
		`const log = "loaded-" + (process.env.PI_SUBAGENT_MARKS ? 1 : 0), { appendFileSync } = require("node:fs");
		require("node:module").registerHooks({ load: (url, context, next) => (appendFileSync(log, url + "\\n"), next(url, context)) });`,
	);
	const loaded = (depth) => PACKAGES.filter((name) => box.read(`loaded-${depth}`).includes(`/node_modules/${name}/`));
	// The first start fills the roster's cache.
	await box.run([]);
	const seen = {};
	const reply = () => {
		seen.atStart = loaded(0);
		return { ...bash("true"), beforeEnd: () => until(() => loaded(0).includes("execa")) };
	};
	await box.run([reply, delegate({ task: "work" })], { env: { NODE_OPTIONS: `--require ${spy}` } });
	expect([seen.atStart, loaded(1), loaded(0)]).toEqual([[], [], ["execa", "gray-matter", "zod", "uuid"]]);
});
