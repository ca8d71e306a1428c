import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

export default defineConfig({
	test: {
		include: ["test/**/*.test.ts"],
		// A test starts real pi processes, so these only end one that hangs.
		testTimeout: 180_000,
		hookTimeout: 60_000,
		maxWorkers: Math.min(availableParallelism(), 8),
	},
});
