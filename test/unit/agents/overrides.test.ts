import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test, vi } from "vitest";
import { loadOverrides } from "../../../src/agents/overrides.ts";

const folder = mkdtempSync(join(tmpdir(), "overrides-"));
const path = join(folder, "subagent-isolation.json");
afterAll(() => {
	vi.unstubAllEnvs();
	rmSync(folder, { recursive: true });
});

function load(content) {
	vi.stubEnv("PI_CODING_AGENT_DIR", folder);
	writeFileSync(path, content);
	return loadOverrides({ cwd: folder, trusted: false, approved: false });
}

test("an entry is a model, a list or an object, and a bad one costs only itself", () => {
	const { byAgent, problems } = load(
		JSON.stringify({
			$schema: "x",
			One: "a, b",
			two: ["c"],
			three: { Model: "d", thinking: "None" },
			level: { thinking: "lots" },
			typo: { modle: "e" },
		}),
	);
	expect(Object.fromEntries(byAgent)).toEqual({
		one: { models: ["a", "b"] },
		two: { models: ["c"] },
		three: { models: ["d"], thinking: "off" },
	});
	expect(problems).toEqual([
		{
			agent: "level",
			text: `"level" in ${path} was ignored: "thinking" must be one of off, minimal, low, medium, high, xhigh, max, but it is "lots"`,
		},
		{ agent: "typo", text: `"typo" in ${path} was ignored: expected "model" or "thinking", but found "modle"` },
	]);
});

test.each([
	["[]", "it must be an object that maps agent names to models"],
	['{\n"a" "b" }', `JSON5: invalid character '\\"' at 2:5`],
	[Buffer.from("{}", "utf16le"), "the file is binary, or UTF-16 without a byte-order mark; save it as UTF-8"],
])("a broken file is ignored, with its cause (%#)", (content, cause) => {
	expect(load(content).problems).toEqual([{ text: `${path} was ignored: ${cause}` }]);
});
