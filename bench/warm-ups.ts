// What each way of warming a process gains: a copy of the package without it, beside the package as it is.
import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { delegate } from "../test/support/model.ts";
import { ROOT } from "../test/support/sandbox.ts";
import { ANSWER, forgetDelegations, median, overheads, PAUSE_MS, sandboxFor, TASK } from "./measure.ts";
import { OURS } from "./peers.ts";

const CALLS = {
	"later, whole": delegate({ agent: "coder", task: TASK }),
	"first, written": { ...delegate({ agent: "coder", task: TASK }), writeMs: 3000 },
	"first, whole": delegate({ agent: "coder", task: TASK }),
	"a worktree's": delegate({ agent: "coder", worktree: true, task: TASK }),
};

/** Each warm-up: the call that it is for, its file, and the code whose removal turns it off. */
const WARM_UPS = {
	"The spare compiles pi's code in full": ["later, whole", "launch/load-pi.mjs", 'setFlagsFromString("--no-lazy");'],
	"It loads this extension and rehearses a session": [
		"later, whole",
		"launch/load-pi.mjs",
		'join(here, "..", "preload.ts")',
	],
	"An early child rehearses": ["first, written", "runs/early-children.ts", 'child.channel.send({ type: "prepare" });'],
	"The spare starts at the first prompt": [
		"first, whole",
		"tools/early-start.ts",
		"!hasLatelyDelegatedIn(ctx.cwd)",
		"true",
	],
	"The host loads the code for worktrees": [
		"a worktree's",
		"host/workspaces.ts",
		"setTimeout(preload, PRELOAD_AFTER_MS).unref()",
		"{}",
	],
};

async function copyWithout([, file, code, replacement = ""]) {
	const box = await sandboxFor(OURS);
	const copy = join(box.root, "package");
	for (const name of ["src", "agents", "package.json"]) cpSync(join(ROOT, name), join(copy, name), { recursive: true });
	symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));
	if (file) {
		const source = readFileSync(join(copy, "src", file), "utf8");
		if (!source.includes(code)) throw new Error(`src/${file} no longer has ${code}`);
		writeFileSync(join(copy, "src", file), source.replace(code, replacement));
	}
	box.settings({ packages: [copy] });
	box.git("init");
	box.git("commit", "--allow-empty", "-m", "start");
	// One call fills the caches of compiled code.
	await overheads(box, [CALLS["later, whole"]]);
	return box;
}

export async function warmUps(rounds) {
	const kinds = [...new Set(Object.values(WARM_UPS).map(([kind]) => kind))];
	const variants = [...kinds.map((kind) => [kind, [kind]]), ...Object.entries(WARM_UPS)];
	const subjects = [];
	try {
		for (const [name, change] of variants)
			subjects.push({ name, kind: change[0], box: await copyWithout(change), times: [] });
		for (let round = 0; round < rounds; round++)
			for (const { box, kind, times } of subjects) {
				if (kind === "first, written") forgetDelegations(box);
				const calls = kind.startsWith("first")
					? [CALLS[kind]]
					: [CALLS["later, whole"], ...Array(kind === "a worktree's" ? 1 : 2).fill(CALLS[kind])];
				const measured = await overheads(box, calls, ANSWER, kind === "first, whole" ? PAUSE_MS : 0);
				times.push(...measured.slice(calls.length > 1 ? 1 : 0).map(({ total }) => total));
			}
	} finally {
		for (const { box } of subjects) box.close();
	}
	const rows = subjects.slice(kinds.length).map(({ name, kind, times }) => {
		const [without, all] = [times, subjects[kinds.indexOf(kind)].times].map(median);
		return `| ${name} | ${kind} | ${without.toFixed(0)} ms | ${all.toFixed(0)} ms | ${(100 * (1 - all / without)).toFixed(0)}% |`;
	});
	return ["| Warm-up | Call | Without it | With it | Gain |", "|---|---|---|---|---|", ...rows].join("\n");
}
