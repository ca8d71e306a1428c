import { afterEach, expect, test, vi } from "vitest";
import { readEnvSettings } from "../../src/settings.ts";

afterEach(() => vi.unstubAllEnvs());

test.each([
	...["-1", "1.5", "1e3", "10s", "2147483648"].map((value) => ["PI_SUBAGENT_ACTIVITY_TIMEOUT_MS", value]),
	["PI_SUBAGENT_MAX_CONCURRENCY", "0"],
	["PI_SUBAGENT_DEPTH", "deep"],
	["PI_SUBAGENT_MAX_COST_USD", "1,50"],
	["PI_CAN_DELEGATE", "maybe"],
	["PI_SUBAGENT_SOURCES", "pi,emacs"],
])("%s=%s is refused by name", (name, value) => {
	vi.stubEnv(name, value);
	expect(readEnvSettings).toThrow(new RegExp(`^${name} must be .*"${value}"`));
});

test("a subagent runs half as many children as the host, and at least one", () => {
	const limit = (depth, concurrency) => {
		vi.stubEnv("PI_SUBAGENT_DEPTH", depth);
		vi.stubEnv("PI_SUBAGENT_MAX_CONCURRENCY", concurrency);
		return readEnvSettings().maxConcurrency;
	};
	expect([limit("0", ""), limit("1", ""), limit("1", "1")]).toEqual([8, 4, 1]);
});
