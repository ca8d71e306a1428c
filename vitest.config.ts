import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

export default defineConfig({
	test: {
		// A test starts real pi processes, so these only end one that hangs.
		testTimeout: 180_000,
		hookTimeout: 60_000,
		maxWorkers: Math.min(availableParallelism(), 8),
		projects: [
			// Without isolation, pi's package is imported once a worker and not once a file.
			{ extends: true, test: { name: "unit", include: ["test/unit/**/*.test.ts"], isolate: false } },
			{
				extends: true,
				test: { name: "pi", include: ["test/**/*.test.ts"], exclude: ["test/unit/**", "test/projects/**"] },
			},
		],
	},
});
