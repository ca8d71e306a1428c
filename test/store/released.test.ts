// What earlier releases stored. Each folder of `fixtures/store` has an agent dir and its repository: `v1-host` is of a
// host of version 0.1 that was killed, and `v1-changes` has recorded changes. `6de35f7-changes` has those of a
// plain folder, as that release wrote them.

import { createHash } from "node:crypto";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { afterEach, vi } from "vitest";
import { readAgentFile } from "../../src/agents/reading/read.ts";
import { consentsNeeded } from "../../src/plan/consent.ts";
import { areCommandsApproved } from "../../src/store/approvals.ts";
import { KNOWN } from "../support/agent-files.ts";
import { contents, sh } from "../support/files.ts";
import { test as inProcess } from "../support/in-process.ts";
import { control, delegate, expect, parseLines, ROOT, test } from "../support/index.ts";

const FIXTURES = join(ROOT, "test/fixtures/store");

afterEach(() => vi.unstubAllEnvs());

function copyWithPaths(box, from, to) {
	for (const name of readdirSync(from, { recursive: true })) {
		const path = join(from, name);
		if (!statSync(path).isFile()) continue;
		const text = box
			.read(path)
			.replace(/(?<=[" ])\/(project|agent)\b/g, (_, which) => (which === "agent" ? box.agentDir : box.project));
		box.write(join(to, name), text);
	}
}

function unpack(box, fixture) {
	copyWithPaths(box, join(FIXTURES, fixture, "agent"), box.agentDir);
	box.git("init", "-b", "main");
	sh(box, `git fast-import --quiet < '${join(FIXTURES, fixture, "project.fast-export")}'`);
	box.git("reset", "--hard");
}

function install(box) {
	unpack(box, "v1-host");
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
	const { commands } = consentsNeeded(readAgentFile(file, KNOWN).agent, {}, [])[0];
	expect(
		[commands, commands.slice(1)].map((some) => areCommandsApproved("/project/.pi/agents/noter.md", some)),
	).toEqual([true, false]);
});

test("an ignored file that its agent edited in a worktree is still named", async ({ box }) => {
	const options = install(box);
	const record = box
		.sessions()
		.map(box.record)
		.find(({ worktree }) => worktree);
	const { path } = record.worktree;
	box.write(".git/info/exclude", ".env\n");
	box.write(join(path, ".env"), "edited\n");
	sh(box, "printf .env > $(git rev-parse --git-path pi-subagent-included)", path);
	box.write(box.sessionPath(record.sessionId, "run.json"), {
		...record,
		worktree: { ...record.worktree, ignored: [".env"] },
	});
	const host = await box.run([control("discard", "coder-1")], options);
	expect(host.results("subagent_control")[0].text).toContain("does not hold these ignored files: .env");
});

function unpackArchive(box, fixture) {
	const key = createHash("sha256").update(box.project).digest("hex").slice(0, 16);
	const archive = join(box.agentDir, "subagent-changes", `${key}.git`);
	copyWithPaths(box, join(FIXTURES, fixture, "archive"), archive);
	sh(box, `mkdir -p refs objects/pack; git unpack-objects -q < '${join(FIXTURES, fixture, "archive.pack")}'`, archive);
}

inProcess(
	"the commands, edits and moved ignored files that release 6de35f7 recorded can still be undone",
	async ({ box }) => {
		copyWithPaths(box, join(FIXTURES, "6de35f7-changes/agent"), box.agentDir);
		unpackArchive(box, "6de35f7-changes");
		sh(box, "mkdir conf; echo KEY=1 > conf/.env; printf 'one\\ntwo\\n' > file.txt; echo x > written");
		const [applied, undone] = box.sessions();
		await box.run([control("undo", applied), control("apply", undone)]);
		expect(contents(box.project)).toEqual({ ".env": "644 KEY=1\n", "file.txt": "644 one\n", regret: "644 undone\n" });
	},
);

inProcess("recorded changes can still be undone and brought back, and a worktree's applied", async ({ box }) => {
	unpack(box, "v1-changes");
	unpackArchive(box, "v1-changes");
	const [applied, undone, apart] = box.sessions();
	await box.run([control("undo", applied), control("apply", undone), control("apply", apart)]);
	expect(contents(box.project)).toEqual({
		"file.txt": "644 one\ntwo\n",
		new: "755 folder",
		"new/file": "644 undone\n",
		"notes.txt": "600 only copy\n",
	});
});
