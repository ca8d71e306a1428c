// What version 0.1 left behind when its host was killed: `fixtures/store/v1-host` is its agent dir and its repository.
import { execFileSync } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { afterEach, vi } from "vitest";
import { readAgentFile } from "../../src/agents/read.ts";
import { consentNeeded } from "../../src/plan/consent.ts";
import { isApproved } from "../../src/store/approvals.ts";
import { control, delegate, expect, parseLines, ROOT, test } from "../support/index.ts";

const FIXTURE = join(ROOT, "test/fixtures/store/v1-host");

afterEach(() => vi.unstubAllEnvs());

function install(box) {
	for (const name of readdirSync(join(FIXTURE, "agent"), { recursive: true })) {
		const path = join(FIXTURE, "agent", name);
		if (!statSync(path).isFile()) continue;
		const text = box
			.read(path)
			.replace(/(?<=[" ])\/(project|agent)\b/g, (_, which) => (which === "agent" ? box.agentDir : box.project));
		box.write(join(box.agentDir, name), text);
	}
	box.git("init", "-b", "main");
	execFileSync("git", ["fast-import", "--quiet"], {
		cwd: box.project,
		env: box.env,
		input: box.read(join(FIXTURE, "project.fast-export")),
	});
	box.git("reset", "--hard");
	box.write("file.txt", "one\ntwo\n");
	const { path, branch } = box
		.sessions()
		.map(box.record)
		.find((record) => record.worktree).worktree;
	box.git("worktree", "add", path, branch);
	return { args: ["--approve", "--session", join(box.agentDir, "sessions/host.jsonl")] };
}

test("its handles, owed results, cost, notes and unapplied work are all there", async ({ box }) => {
	const options = install(box);
	box.model.script({ more: [] });
	const host = await box.run(
		[
			control("list"),
			control("wait", "noter-1"),
			control("wait", "coder-1"),
			control("apply", "coder-1"),
			delegate({ sessionId: "noter-1", task: "more" }),
		],
		options,
	);

	const [list, noter, coder] = host.results("subagent_control").map((result) => result.text);
	expect(list).toMatch(
		/noter-1 \(completed, .*\$0.03\).*\ncoder-1 \(completed, .*worktree\).*\ncoder-2 \(interrupted.*\ncoder-3 \(interrupted/,
	);
	expect(noter).toMatch(/The check `test -f file.txt` passed.*Still plum\./s);
	expect(coder).toMatch(/not applied yet.*added.txt\nfile.txt.*Edited\./s);
	expect([box.read("file.txt"), box.read("added.txt")]).toEqual(["one\ntwo\nthree\n", "new\n"]);
	const reports = parseLines(box.read(options.args[2])).filter((entry) => entry.customType === "subagent-result");
	expect(reports.map(({ content, details }) => [content, details.turns])).toEqual([
		[expect.stringMatching(/coder-2 \(slow\): interrupted.*Partial output:\nHalf way there\./s), 1],
		[expect.stringMatching(/coder-3 \(queued\): interrupted.*send the whole task again/s), 0],
	]);
	expect(box.model.of("more")[0].system).toContain("- The word is plum.");
	expect(box.model.of("more")[0].text).toMatch(/Noted\..*Still plum\./s);
	expect(box.record(host.results()[0].sessionId)).toMatchObject({ turns: 4, usage: { input: 40 } });

	await box.run([control("undo", "coder-1")], options);
	expect([box.read("file.txt"), box.has("added.txt")]).toEqual(["one\ntwo\n", false]);

	const capped = await box.delegate({ task: "x" }, { ...options, env: { PI_SUBAGENT_MAX_COST_USD: "0.065" } });
	expect(capped.text).toContain("No new run can start");
});

test("its consent still covers the same commands, and no others", ({ box }) => {
	install(box);
	vi.stubEnv("PI_CODING_AGENT_DIR", box.agentDir);
	const path = join(box.project, ".pi/agents/noter.md");
	const file = {
		source: { path, dialect: "pi", scope: "project" },
		stem: "noter",
		size: statSync(path).size,
		version: "",
	};
	const { commands } = consentNeeded(readAgentFile(file, { names: [], complete: true }).agent, {});
	expect([commands, commands.slice(1)].map((some) => isApproved("/project/.pi/agents/noter.md", some))).toEqual([
		true,
		false,
	]);
});
