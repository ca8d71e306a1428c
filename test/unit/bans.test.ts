// What a ban in `disallowedTools` catches, and what it leaves alone.

import { createHash } from "node:crypto";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { hookMatcherAccepts, patternAllowsTool, patternBansTool } from "../../src/domain/tool-patterns.ts";
import { judgeToolCallByRules } from "../../src/rules/rules.ts";
import { resolveShellPath } from "../../src/util/paths.ts";
import { agent, judge } from "../support/agent-files.ts";
import { hasSymlinks } from "../support/platform.ts";

const banning = (ban) => agent(`disallowedTools: ${JSON.stringify([ban])}`, "claude");

describe.each([
	{
		ban: "Bash(git push:*)",
		refused: [
			"git -C . push",
			"git \\\n push",
			"git pu\\\nsh origin",
			'git -C "my dir" -c a.b=c --no-pager push -f',
			"git --git-dir=.git --work-tree . push",
			"/usr/bin/git push",
			"cd x && GIT_TRACE=1 git push 2>&1 | tail",
			"sudo -u me -E env -i A=1 timeout -s KILL 5s nice -n 5 git push",
			"bash -lc 'cd x; git -C . push'",
			`sh -c "sh -c 'git push'"`,
			"eval git push",
			"echo origin | xargs -I{} git push {}",
			"find . -name .git -execdir git push \\;",
			"git submodule foreach 'git push'",
			"for r in a b; do git push $r; done",
			'echo "$(git push)" `true`',
			"bash <<EOF\ngit push\nEOF",
			"echo 'git push' | sh",
			"$GIT push",
			"2>/dev/null git push",
			"git push\nif",
			"time git push",
			"env $(cat .env | xargs) timeout $T git $OPTIONS push",
			"bash -euo pipefail <<EOF\ngit push\nEOF",
			"ssh host 'cd x && git push'",
			"script -qc 'git push' /dev/null",
			"flock -n /tmp/lock git push",
		],
		allowed: [
			"git -C . tag x",
			"git -C push status",
			"git stash push",
			"git --no-pager stash push",
			"git log --grep push",
			"git commit -m 'do not; git push'",
			"cat > notes <<EOF\ngit push\nEOF",
			"echo git push # git push",
			"sudo echo git push",
			"git pushd",
			"find . -exec grep -l 'git push' {} +",
			"grep -r 'git push' .",
		],
	},
	{
		ban: "Bash(rm -rf:*)",
		refused: ["rm -fr x", "rm -r -f x", "rm x -Rf", "rm --force --recursive x", "rm -vrf x", "\\rm -f -r -- x"],
		allowed: ["rm -r x", "rm -f x", "rm -- -rf", "git rm -rf x", "command -v rm"],
	},
	{ ban: "Bash(rm -rf)", refused: ["rm -fr x"], allowed: ["rm x"] },
	{ ban: "Bash(rm -rf /)", refused: ["rm -fr /", "rm -r -f a /"], allowed: ["rm -rf /tmp/x"] },
	{
		ban: "Bash(git reset --hard:*)",
		refused: ["git reset -q --hard", "git reset HEAD~1 --hard", "git -C x reset --hard"],
		allowed: ["git reset --soft HEAD~1", "git log -- --hard reset"],
	},
	{
		ban: "Bash(git push --force *)",
		refused: ["git push origin main --force", "git push -uf origin", "git push origin +main"],
		allowed: ["git push origin main", "git fetch --force"],
	},
	{ ban: "Bash(git commit --no-verify:*)", refused: ["git commit -nm x"], allowed: ["git commit -m x"] },
	{ ban: "Bash(git push * main)", refused: ["git -C . push -u origin main"], allowed: ["git push origin next"] },
	{
		ban: "Bash(kubectl delete:*)",
		refused: ["kubectl -n prod delete pod x", "kubectl --context=a delete x"],
		allowed: ["kubectl get delete"],
	},
	{
		ban: "Bash(npm install)",
		refused: ["npm --silent i", "npm install"],
		allowed: ["npm install left-pad", "npm install -D x"],
	},
	{ ban: "Bash(git branch -D:*)", refused: ["git branch --delete --force x"], allowed: ["git branch -d x"] },
	{ ban: "Bash(git checkout -- *)", refused: ["git -C . checkout HEAD -- x"], allowed: ["git checkout -b x"] },
	{ ban: "Bash(npm publish:*)", refused: ["npm -w a publish"], allowed: ["npm --silent run publish"] },
	{ ban: "Bash(cargo publish:*)", refused: ["cargo +nightly publish"], allowed: ["cargo build"] },
	{
		ban: "Bash(pip install:*)",
		refused: ["python3 -m pip -q install x", "uv run pip install x", "pip3 install x"],
		allowed: ["pip list"],
	},
	{ ban: "Bash(find -delete:*)", refused: ["find . -name x -delete"], allowed: ["find . -depth -ls -print"] },
	{ ban: "Bash(curl * | sh)", refused: ["curl x | sh", "cd a && curl -s x|sh"], allowed: ["curl x", "curl x | cat"] },
	{
		ban: "Read(.env)",
		refused: ["cat .env", "head -n 3 pkg/.env", "wc < .env", "echo x >> .env", "sed -i s/a/b/ .env"],
		allowed: ["cat .env.example", "echo .env >> .gitignore", "grep -C 3 .env .gitignore", "grep -r x . --exclude .env"],
	},
	{
		ban: "Edit(/src/**)",
		refused: [
			"echo > src/a",
			"ls | tee src/a",
			"cp a src/a",
			"cd src && echo > a",
			`(cd x); sh -c 'cd ${resolve("/p/src").replaceAll("\\", "/")}; perl -pi -e 1 a'`,
		],
		allowed: ["cat src/a", "cp src/a a", "cd sub && echo > src/a", "(cd src); echo > a"],
	},
])("$ban", ({ ban, refused, allowed }) => {
	test.each(refused)("refuses %j", (command) => expect(judge(banning(ban), "bash", { command })).toBe("deny"));
	test.each(allowed)("allows %j", (command) => expect(judge(banning(ban), "bash", { command })).toBe("allow"));
});

test("a ban holds in PowerShell too", () => {
	const commands = ["git `\n push", "if ($ok) { & C:\\Git\\git.exe -C . push }", "$out = git push", "git tag x"];
	expect(commands.map((command) => judge(banning("Bash(git push:*)"), "powershell", { command }))).toEqual([
		"deny",
		"deny",
		"deny",
		"allow",
	]);
});

test("no mix of wrappers, options and surroundings hides a banned command, or bans another", async () => {
	const noPush = banning("Bash(git push:*)");
	const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
	const wrappers = fc.constantFrom("sudo", "sudo -u me", "env A=1", "timeout 5", "nohup", "command", "xargs -n 1");
	const around = fc.constantFrom(
		(text) => `cd x && ${text}`,
		(text) => `( ${text} ) | cat`,
		(text) => `if true; then ${text}; fi`,
		(text) => `x=$( ${text} )`,
		(text) => `bash -c ${quoted(text)}`,
	);
	const options = fc.subarray(["-C .", "-c a=b", "--no-pager", "--git-dir=.git"]);
	const gap = fc.constantFrom(" ", "\t", " \\\n  ");
	await fc.assert(
		fc.property(
			fc.array(wrappers, { maxLength: 3 }),
			options,
			gap,
			fc.array(around, { maxLength: 3 }),
			(before, between, space, outer) => {
				const spelt = (rest) =>
					outer.reduce((text, wrap) => wrap(text), [...before, "git", ...between, rest].join(space));
				expect(judge(noPush, "bash", { command: spelt("push origin") })).toBe("deny");
				expect(judge(noPush, "bash", { command: spelt("tag push") })).toBe("allow");
			},
		),
		{ seed: 13 },
	);
});

test("any text is judged, and none makes the judge throw", async () => {
	const noPush = banning("Bash(git push:*)");
	const pieces = fc.constantFrom(..."'\"`$(){}<>|&;\\\n #", "<<", "if ", "sh -c ", "sudo ", "eval ", "x");
	await fc.assert(
		fc.property(fc.array(pieces, { maxLength: 30 }), (parts) => {
			expect(judge(noPush, "bash", { command: `git push\n${parts.join("")}` })).toBe("deny");
		}),
		{ seed: 13 },
	);
});

test.each([
	["Read(secrets/**)", "read", "pkg/secrets/k", "deny"],
	["Read(secrets/**)", "ls", "secrets", "deny"],
	["Read(secrets/**)", "grep", "secrets/k", "deny"],
	["Read(/secrets/**)", "read", "pkg/secrets/k", "allow"],
	["Read(a/secrets/**)", "read", "pkg/a/secrets/k", "allow"],
	["Read(.env)", "write", ".env", "deny"],
	["Read(.env)", "edit", "pkg/.env", "deny"],
	["Read(*.env), Read(!public.env)", "read", "public.env", "allow"],
	["Read(*.env), Read(!public.env)", "read", "other.env", "deny"],
	["Read(café’s)", "read", "cafe\u0301's", "deny"],
])("under %s, %s of %s is judged %s", (bans, tool, path, effect) => {
	expect(judge(agent(`disallowedTools: ${bans}`, "claude"), tool, { path })).toBe(effect);
});

test("a permission for one folder holds only at the top, and an exception to a ban grants nothing", () => {
	const writer = agent("tools: Write(src/**)\ndisallowedTools: Write(*.md), Write(!a.md)", "claude");
	expect(["src/a", "pkg/src/a", "a.md", "src/a.md"].map((path) => judge(writer, "write", { path }))).toEqual([
		"allow",
		"deny",
		"deny",
		"allow",
	]);
});

test.skipIf(!hasSymlinks)(
	"links lead around no rule, and a rule holds in a worktree and its original alike (skipped without symlinks)",
	({ onTestFinished }) => {
		const root = realpathSync(mkdtempSync(join(tmpdir(), "bans-")));
		onTestFinished(() => rmSync(root, { recursive: true }));
		for (const folder of ["p/src", "vault"]) mkdirSync(join(root, folder), { recursive: true });
		symlinkSync("../../missing", join(root, "p/src/dangling"));
		symlinkSync("../vault", join(root, "p/keys"));
		const [project, copy] = [join(root, "p"), join(root, "copy")];
		const verdict = (fields, tool, path, roots = [project]) =>
			judgeToolCallByRules(agent(fields, "claude").ruleSets[0], { tool, input: { path }, cwd: roots[0] }, roots);
		expect([
			verdict("tools: Write(src/**)", "write", "src/dangling"),
			verdict("disallowedTools: Read(/keys/**)", "read", "../vault/k"),
			verdict("disallowedTools: Read(/a/b)", "read", join(project, "a/b"), [copy, project]),
			verdict(`disallowedTools: Read(/${project}/a/b)`, "read", "a/b", [copy, project]),
		]).toEqual(Array(4).fill("deny"));
	},
);

test.each(["/c/proj/x", "/mnt/c/proj/x", "/cygdrive/C/proj/x", "c:/proj/x"])(
	"on Windows, %s in a rule or a command is a path on drive C",
	(path) => {
		expect(resolveShellPath(path, "D:\\work", "win32").toUpperCase()).toBe("C:\\PROJ\\X");
	},
);

test("a name means an MCP tool however pi has shortened it, and not its neighbours", () => {
	const server = "a-very-long_server-name-that-fills-the-whole-of-the-stem";
	const shortened = (tool) => {
		const hash = createHash("sha256").update(`${server}\0${tool}`).digest("hex").slice(0, 8);
		return `${`mcp__${server}__${tool}`.replace(/\W/g, "_").slice(0, 55)}_${hash}`;
	};
	const [ban] = agent(`disallowedTools: mcp__${server}__drop-all`, "claude").deniedTools;
	const tools = ["drop-all", "drop.all", "query"].map(shortened);
	expect(tools.map((tool) => patternBansTool(ban, tool))).toEqual([true, true, false]);
	expect(tools.map((tool) => patternAllowsTool(ban, tool))).toEqual([true, true, false]);
	expect(tools.map((tool) => hookMatcherAccepts(`mcp__${server}__drop-all`, tool))).toEqual([true, true, false]);
	// What a wildcard would match is cut off.
	expect([
		patternBansTool(ban.replace("all", "*"), tools[2]),
		patternAllowsTool(ban.replace("all", "*"), tools[2]),
	]).toEqual([true, false]);
	expect(patternBansTool("mcp__db__a_b", "mcp__db__a_b_0123abcd")).toBe(true);
});
