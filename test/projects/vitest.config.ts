// The tests of `npm run test:projects`. They build real projects, which takes too long for `npm test`.
import { defineConfig } from "vitest/config";

export default defineConfig({
	test: {
		include: ["test/projects/*.test.ts"],
		testTimeout: 600_000,
		hookTimeout: 60_000,
		globalSetup: "test/support/quick-start/index.ts",
		maxWorkers: 3,
	},
});
