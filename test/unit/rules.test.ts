import * as fc from "fast-check";
import { expect, test } from "vitest";
import { ANY_TOOL_OUTSIDE_CWD } from "../../src/domain/grant.ts";
import { judgeToolCallByRules as judgeCall } from "../../src/rules/rules.ts";

const judgeByRules = (given, tool, input, cwd) => judgeCall(given, { tool, input, cwd }, [cwd]);
const rules = (tool, ...pairs) => pairs.map(([pattern, effect]) => ({ tool, pattern, effect }));
const onlyGit = rules(
	"bash",
	[undefined, "deny"],
	["git *", "allow"],
	["make && make test", "allow"],
	["git push *", "ask"],
);
const noSudo = rules("bash", ["sudo *", "deny"], ["rm *", "deny"], ["rm -i *", "allow"]);

test.each([
	[onlyGit, "git", "allow"],
	[onlyGit, 'git commit -m "a message"', "allow"],
	[onlyGit, "make && make test", "allow"],
	[onlyGit, "git  push origin", "ask"],
	[onlyGit, 'git "push" origin', "ask"],
	[onlyGit, "gitk", "deny"],
	[onlyGit, "git diff | git apply -R|git status", "allow"],
	[onlyGit, "git log | git push origin", "ask"],
	[onlyGit, "git log | sh", "deny"],
	[onlyGit, "git log 2>&1 | git status 2>/dev/null", "allow"],
	[onlyGit, "git log 2>errors", "deny"],
	[onlyGit, "git log || git status", "deny"],
	[onlyGit, "git log |& git status", "deny"],
	[onlyGit, "git log |", "deny"],
	[onlyGit, "git log | git status > x", "deny"],
	[onlyGit, "git submodule foreach 'true | git clean -f'", "deny"],
	[[...onlyGit, ...rules("bash", ["git diff * | git apply *", "deny"])], "git diff x | git apply y", "deny"],
	[rules("bash", ["*", "deny"], ["git *", "allow"]), "git log | git status", "allow"],
	[rules("bash", ["*", "ask"], ["git *", "allow"]), "git log | head", "ask"],
	[onlyGit, "PAGER=evil git log", "deny"],
	[noSudo, "npm test 2>&1 | tail", "allow"],
	[noSudo, "rm -i x", "allow"],
	[noSudo, "rm -i x; true", "deny"],
	[noSudo, "X=1 sudo id", "deny"],
	[noSudo, "env -i /bin/rm x", "deny"],
	[noSudo, "git rm x && echo sudo is a word", "allow"],
	[noSudo, '"sudo" id', "deny"],
	[noSudo, "s\\udo id", "deny"],
	[noSudo, "echo $(sudo id)", "deny"],
	[noSudo, "if true; then sudo id; fi", "deny"],
])("command case %#", (given, command, effect) => {
	expect(judgeByRules(given, "bash", { command }, "/p"), command).toBe(effect);
});

test("no command with a metacharacter passes on its prefix", async () => {
	await fc.assert(
		fc.property(fc.string(), fc.constantFrom(...";&|<>()$`\\\n"), fc.string(), (before, character, after) => {
			expect(judgeByRules(onlyGit, "bash", { command: `git ${before}${character}${after}x` }, "/p")).toBe("deny");
		}),
		{ seed: 1 },
	);
});

test.each([
	["notes/a.md", "allow"],
	["/p/a.md", "allow"],
	["../a.md", "deny"],
	["a.ts", "deny"],
	["SECRET/a.md", "deny"],
	["x/../secret/a.md", "deny"],
])("writing %s is judged %s", (path, effect) => {
	expect(
		judgeByRules(
			rules("write", [undefined, "deny"], ["**/*.md", "allow"], ["secret/**", "deny"]),
			"write",
			{ path },
			"/p",
		),
	).toBe(effect);
});

test("rules on agents and on the outside", () => {
	const onlyScout = rules("subagent", [undefined, "deny"], ["Code Scout", "allow"]);
	expect(
		[{ agent: "code-scout" }, { agent: "coder" }, {}, { fork: true }].map((input) =>
			judgeByRules(onlyScout, "subagent", input, "/p"),
		),
	).toEqual(["allow", "deny", "deny", "deny"]);
	const inside = rules(ANY_TOOL_OUTSIDE_CWD, [undefined, "ask"], ["/shared/**", "allow"]);
	expect(["a", "/elsewhere/a", "/shared/a"].map((path) => judgeByRules(inside, "read", { path }, "/p"))).toEqual([
		"allow",
		"ask",
		"allow",
	]);
});

test("a ban on an agent holds for a resume, and bans take braces and classes", () => {
	const noCoder = rules("subagent", ["coder", "deny"]);
	expect(
		[{ sessionId: "s" }, { sessionId: "s", agent: "explore" }].map((input) =>
			judgeByRules(noCoder, "subagent", input, "/p"),
		),
	).toEqual(["deny", "allow"]);
	const banned = rules("read", ["**/*.{pem,key}", "deny"], ["**/*.[jt]s", "deny"], ["app/[id]/**", "deny"]);
	expect(["a/b.key", "b.ts", "app/[id]/x", "b.rs"].map((path) => judgeByRules(banned, "read", { path }, "/p"))).toEqual(
		["deny", "deny", "deny", "allow"],
	);
});
