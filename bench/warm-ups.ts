// What each way of warming a process gains: a copy of the package without it, beside the package as it is.
import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { bash, delegate } from "../test/support/model.ts";
import { ROOT } from "../test/support/sandbox.ts";
import { ANSWER, forgetDelegations, median, overheads, PAUSE_MS, sandboxFor, TASK } from "./measure.ts";
import { OURS } from "./peers.ts";

const CALL = delegate({ agent: "coder", task: TASK });
const CALLS = {
	"later, whole": CALL,
	"later, to an agent that may delegate": delegate({ agent: "lead", task: TASK }),
	"later, in a worktree": delegate({ agent: "coder", worktree: true, task: TASK }),
	"first, written": { ...CALL, writeMs: 3000 },
	"first, written, to Anthropic's API": {
		...delegate({ agent: "coder", model: "claude/opus", task: TASK }),
		writeMs: 3000,
	},
	"first, whole": CALL,
	"first, whole, after another tool": CALL,
	"first, whole, where it has delegated": CALL,
};

const WARM_UP = "bridge/warm-up/warm-up.ts";
/** Each warm-up: the call that it is for, its file, and the code whose removal turns it off. */
const WARM_UPS = {
	"The spare compiles pi's code in full": ["later, whole", "launch/load-pi.mjs", 'setFlagsFromString("--no-lazy");'],
	"The spare keeps compiled code on disk": ["first, whole", "launch/load-pi.mjs", "enableCompileCache();"],
	"The spare loads the child's code": ["later, whole", "preload.ts", /await preloadModule\("bridge".*/],
	"The spare loads the host's code": [
		"later, to an agent that may delegate",
		"preload.ts",
		/await preloadModule\("setup".*/,
	],
	"The spare rehearses a session": ["later, whole", "preload.ts", /await \(await .*warmUpPiSession\(\);/],
	"An early child rehearses a model request": [
		"first, written, to Anthropic's API",
		WARM_UP,
		/if .* warmUpModelRequest.*/,
	],
	"An early child rehearses a connection": ["first, written", WARM_UP, /if .* warmUpHttpClient.*/],
	"The spare starts at the first prompt": [
		"first, whole, where it has delegated",
		"tools/early-start.ts",
		/if \(isTopHost\) afterFirst.*/,
	],
	"The host loads its code during a reply": [
		"first, whole, after another tool",
		"tools/early-start.ts",
		/preloadHostModules\(\).*/,
	],
	"The host loads the code for worktrees": [
		"later, in a worktree",
		"host/workspaces.ts",
		/if .* setTimeout\(preload.*/,
	],
};

async function copyWithout([, file, code]) {
	const box = await sandboxFor(OURS);
	const copy = join(box.root, "package");
	for (const name of ["src", "agents", "package.json"]) cpSync(join(ROOT, name), join(copy, name), { recursive: true });
	symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));
	if (file) {
		const source = readFileSync(join(copy, "src", file), "utf8");
		const without = source.replace(code, "");
		if (without === source) throw new Error(`src/${file} no longer has ${code}`);
		writeFileSync(join(copy, "src", file), without);
	}
	box.settings({ packages: [copy] });
	box.agent("lead", "canDelegate: true");
	box.git("init");
	box.git("commit", "--allow-empty", "-m", "start");
	// One call fills the caches of compiled code.
	await overheads(box, [CALLS["later, in a worktree"]]);
	return box;
}

async function timeCallsOfKind(box, kind) {
	const totalsOf = async (...given) => (await overheads(box, ...given)).map(({ total }) => total);
	if (kind.endsWith("has delegated")) return totalsOf([CALL], ANSWER, PAUSE_MS);
	forgetDelegations(box);
	if (kind.endsWith("another tool")) return totalsOf([bash("true"), CALL]);
	if (kind.startsWith("first")) return totalsOf([CALLS[kind]]);
	// Only a session's first worktree has to load the code for worktrees.
	const later = Array(kind === "later, in a worktree" ? 1 : 2).fill(CALLS[kind]);
	return (await totalsOf([CALL, ...later])).slice(1);
}

export async function warmUps(rounds) {
	const kinds = [...new Set(Object.values(WARM_UPS).map(([kind]) => kind))];
	const variants = [...kinds.map((kind) => [kind, [kind]]), ...Object.entries(WARM_UPS)];
	const subjects = [];
	try {
		for (const [name, change] of variants)
			subjects.push({ name, kind: change[0], box: await copyWithout(change), times: [] });
		for (let round = 0; round < rounds; round++)
			for (const { box, kind, times } of subjects) times.push(...(await timeCallsOfKind(box, kind)));
	} finally {
		for (const { box } of subjects) box.close();
	}
	const rows = subjects.slice(kinds.length).map(({ name, kind, times }) => {
		const [without, all] = [times, subjects[kinds.indexOf(kind)].times].map(median);
		return `| ${name} | ${kind} | ${without.toFixed(0)} ms | ${all.toFixed(0)} ms | ${(100 * (1 - all / without)).toFixed(0)}% |`;
	});
	return ["| Warm-up | Call | Without it | With it | Gain |", "|---|---|---|---|---|", ...rows].join("\n");
}
