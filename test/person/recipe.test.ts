// The CI recipe is taken from docs/scripts.md, and run as it stands with the bundled reviewer.
import { execFile } from "node:child_process";
import { chmodSync, readFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { expect, PI, ROOT, test } from "../support/index.ts";

const [, RECIPE] = /## In CI.*?```sh\n(.*?)\n```/s.exec(readFileSync(join(ROOT, "docs/scripts.md"), "utf8"));

test("the CI recipe passes a good change, and fails a defect and a misspelt limit", async ({ box }) => {
	const pi = box.write(join(box.root, "bin/pi"), `#!/bin/sh\nexec "${process.execPath}" "${PI}" "$@"\n`);
	chmodSync(pi, 0o755);
	box.git("init", "-q");
	box.git("commit", "-qm", "base", "--allow-empty");
	const env = { ...box.env, PATH: dirname(pi) + delimiter + box.env.PATH, BASE: box.git("rev-parse", "HEAD") };
	box.write("a.txt", "THE CHANGE\n");
	box.git("add", "a.txt");
	box.git("commit", "-qm", "change");
	const run = (script) =>
		new Promise((done) => {
			const shell = execFile("sh", ["-c", script], { cwd: box.project, env }, (error, _, stderr) =>
				done({ code: error?.code ?? 0, stderr }),
			);
			shell.stdin.end();
		});

	// The scripted reviewer ends on the line that its own prompt prescribes.
	const review = ({ system }) => `No findings.\n\n${/`([^`\n]*PASS)`/.exec(system)[1]}`;
	box.model.script({ "Review this diff.": [review] });
	expect(await run(RECIPE)).toMatchObject({ code: 0 });
	expect(box.model.requests[0].last).toContain("+THE CHANGE");

	for (const [text, code] of [
		["**VERDICT: PASS**\n\n", 0],
		["VERDICT: FAIL\n", 1],
		["VERDICT: PASS\nBut I could not read it.\n", 1],
	]) {
		box.write("review.md", text);
		expect((await run(RECIPE.split("\n").at(-1))).code, text).toBe(code);
	}

	box.agent("loose", "maxCost: 1");
	expect(await run(RECIPE)).toMatchObject({ code: 1, stderr: expect.stringContaining('Did you mean "maxCostUsd"?') });
});
