// Fields that limit an agent, in the ways in which people write and miswrite them.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { agent, markdown, read, readPath } from "../../support/agent-files.ts";
import { useDisk } from "../../support/disk.ts";
import { ROOT } from "../../support/sandbox.ts";

const disk = useDisk();

test.each([
	["worktree: true", { worktree: true }],
	["worktree: yes\nisolation: none", { worktree: true }],
	["worktree: false\nisolation: worktree", { worktree: true }],
	["worktree: false", { worktree: false }],
	["fallbackModels: b, c\nmodel: a", { models: ["a", "b", "c"] }],
	["model: [a, b]\nfallback_model: b", { models: ["a", "b"] }],
	["fallback-models:\n  - b", { models: ["inherit", "b"] }],
	...[
		"[ -f out.txt ]",
		"[ ! -e a ] && [ -s b ]",
		'[[ "$(cat a, b)" == 1 ]]',
		"[ $(wc -l < a) -gt 2 ] || exit 1",
		"{ make; make test; }",
	].map((check) => [`check: ${check} # why`, { check }]),
	["setup: [ -d node_modules ] || npm ci", { setup: "[ -d node_modules ] || npm ci" }],
])("%j", (fields, expected) => {
	expect(agent(fields)).toMatchObject({ ...expected, notes: [], unhonoured: [] });
});

test.each([
	"check: [ make ]",
	"check: [npm test, npm run lint]",
	"check: [-f a]",
	"hooks:\n  Stop:\n    command: [ -f a ] && b",
])("%j is refused, with advice to quote it", (fields) => {
	expect(read(markdown(fields))).toMatchObject({ kind: "broken", cause: expect.stringContaining("quote it") });
});

test("the user's entry turns a file's worktree off under either name, and a project's cannot", () => {
	disk.markdown("home/agent/agents/a.md", "worktree: true");
	disk.markdown("home/agent/agents/b.md", "isolation: worktree");
	disk.write("home/agent/subagent-isolation.json", { a: { isolation: "none" } });
	disk.write("project/.pi/subagent-isolation.json", { b: { worktree: false } });
	expect([disk.agent("a").worktree, disk.agent("b").worktree]).toEqual([false, true]);
});

test.each([
	...Object.entries({
		check: "checks chekc check_command",
		maxCostUsd: "maxCost max_cost_us maxBudgetUsd budget costLimit",
		maxTurns: "max_turn maxTruns max-iterations maxSteps",
		timeoutMs: "timeout timeLimit timeout_seconds",
		toolBudget: "maxToolCalls",
		isolation: "isolaton",
		worktree: "worktrees useWorktree",
		hooks: "hook",
	}).flatMap(([meant, keys]) => keys.split(" ").map((key) => [key, "pi", `Did you mean "${meant}"?`])),
	["checks", "claude", 'Did you mean "check"?'],
	["maxTurns", "opencode", 'Did you mean "steps"?'],
	["check", "opencode", 'Set "check" in subagent-isolation.json.'],
])("%s in a %s file: %s", (key, dialect, advice) => {
	expect(agent(`${key}: 1`, dialect).notes).toEqual([expect.stringMatching(`"${key}" .* sets no limit. ${advice}`)]);
});

test.each([
	["netwrok", "network"],
	["sandobx", "sandbox"],
	["writeable", "writable"],
	["writabel", "writable"],
	["denyTools", "disallowedTools"],
	["forbidden_tools", "disallowedTools"],
])("%s would lose a restriction, so its file is refused", (key, meant) => {
	expect(read(markdown(`${key}: x`)).cause).toContain(`did you mean "${meant}"?`);
});

test.each(["books", "checklist", "maxTokens", "cost", "version", "workflow"])("%s is no misspelt limit", (key) => {
	expect(agent(`${key}: 1`)).toMatchObject({ notes: [], unhonoured: [key] });
});

const CORPUS = join(ROOT, "..", "shared", "agent-corpus");
test.skipIf(!existsSync(CORPUS))("no published agent has one (skipped without ../shared/agent-corpus)", () => {
	const agents = ["claude", "codex", "copilot", "opencode"].flatMap((dialect) =>
		readdirSync(join(CORPUS, dialect), { recursive: true })
			.filter((name) => /\.(md|toml)$/.test(name))
			.flatMap((name) => readPath(join(CORPUS, dialect, name), dialect, name).agent ?? []),
	);
	expect(agents.length).toBeGreaterThan(300);
	expect(agents.flatMap(({ notes }) => notes)).toEqual([]);
});
