import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

/** Files that take long for their size, since they wait for a timeout, start many children or install the package. */
const SLOW =
	/\/(install|pass|properties|runs\/(faults|workflows)|outcomes\/processes|places\/remote|guards\/permissions)\.test\.ts$/;

/** A slow file that started last would leave the other cores idle. Without earlier results, vitest goes by size alone. */
class SlowFirst extends BaseSequencer {
	override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
		const isSlow = ({ moduleId }: TestSpecification) => Number(SLOW.test(moduleId));
		return (await super.sort(files)).toSorted((a, b) => isSlow(b) - isSlow(a));
	}
}

/**
 * The tests of the operating system's side: those that drive bubblewrap, sshd, Slurm, tmux or FUSE,
 * those that kill or suspend processes and wait out real time limits, and the longest of those that drive git.
 */
const SYSTEM = [
	...["places/*", "ui/{person,terminal}", "changes/folding"],
	...["runs/{faults,keeper,sharing}", "outcomes/{killed-host,platforms,processes}"],
	...["changes/{packing,undo}", "worktree/{nothing-lost,worktree}"],
].map((files) => `test/${files}.test.ts`);

/** The tests that do not fit in the time of `.ci/run`: the properties of undo and apply, an agent's own git, and installing. */
const LONG = ["changes/{properties,folding-properties}", "worktree/git-effects", "install"].map(
	(files) => `test/${files}.test.ts`,
);

// Without isolation, pi's package is imported once a worker and not once a file.
const project = (name: string, include: string[], more = {}) => ({
	extends: true as const,
	test: { name, include, isolate: false, ...more },
});
const quickStart = { globalSetup: "test/support/quick-start/index.ts" };
const unit = project("unit", ["test/unit/**/*.test.ts"]);
const portable = project("portable", ["test/portable/*.test.ts"]);
const system = project("system", SYSTEM, quickStart);
const pi = project("pi", ["test/**/*.test.ts"], {
	...quickStart,
	exclude: ["test/{unit,portable,projects}/**", ...SYSTEM, ...LONG],
});

/** @param mode The part of the suite that an npm script asks for with `--mode`. */
function projectsOf(mode: string) {
	if (mode === "unit") return [unit];
	if (mode === "portable") return [unit, portable];
	if (mode === "long") return [project("long", LONG, quickStart)];
	if (process.platform === "linux") return mode === "system" ? [system, portable] : [unit, pi];
	console.log("Skipped, since they need Linux: all tests outside test/unit and test/portable.");
	return [unit, portable];
}

export default defineConfig(({ mode }) => ({
	test: {
		// A test starts real pi processes, so these only end one that hangs.
		testTimeout: 180_000,
		hookTimeout: 60_000,
		// One more than the cores, since some worker is usually waiting.
		maxWorkers: Math.min(availableParallelism() + 1, 8),
		sequence: { sequencer: SlowFirst },
		projects: projectsOf(mode),
	},
}));
