import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

/** Files that take long for their size, since they wait for a timeout, start many children or install the package. */
const SLOW = /\/(install|runs\/(faults|workflows)|outcomes\/processes|places\/remote|guards\/permissions)\.test\.ts$/;

/** A slow file that started last would leave the other cores idle. Without earlier results, vitest goes by size alone. */
class SlowFirst extends BaseSequencer {
	override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
		const isSlow = ({ moduleId }: TestSpecification) => Number(SLOW.test(moduleId));
		return (await super.sort(files)).toSorted((a, b) => isSlow(b) - isSlow(a));
	}
}

export default defineConfig({
	test: {
		// A test starts real pi processes, so these only end one that hangs.
		testTimeout: 180_000,
		hookTimeout: 60_000,
		// One more than the cores, since some worker is usually waiting.
		maxWorkers: Math.min(availableParallelism() + 1, 8),
		sequence: { sequencer: SlowFirst },
		projects: [
			// Without isolation, pi's package is imported once a worker and not once a file.
			{ extends: true, test: { name: "unit", include: ["test/unit/**/*.test.ts"], isolate: false } },
			{
				extends: true,
				test: {
					name: "pi",
					isolate: false,
					include: ["test/**/*.test.ts"],
					exclude: ["test/unit/**", "test/projects/**"],
					globalSetup: "test/support/quick-start/index.ts",
				},
			},
		],
	},
});
