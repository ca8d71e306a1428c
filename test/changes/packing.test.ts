// The archive stays small when a large file keeps changing, and loses nothing by that.
import { createCipheriv, createHash } from "node:crypto";
import { appendFileSync, chmodSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { describeDiskUsage } from "../../src/history/disk-usage.ts";
import { finishPacking } from "../../src/workspace/archive/packing.ts";
import { summarizeRecordedChanges } from "../../src/workspace/recording/conclude.ts";
import { pruneArchives } from "../../src/workspace/recording/prune-archives.ts";
import { sh } from "../support/files.ts";
import { withProject } from "../support/recording.ts";

/** The same bytes in every run, which no compression can shrink. */
const noise = (bytes) => createCipheriv("aes-128-ctr", Buffer.alloc(16), Buffer.alloc(16)).update(Buffer.alloc(bytes));
const hashOf = (path) => createHash("sha1").update(readFileSync(path)).digest("hex");
const megabytesOf = (project) => Number.parseInt(sh(project, `du -sb ${project.timeline.archive.directory}`), 10) / 1e6;

test("twelve appends to a 10 MB file keep under 35 MB, also after a prune, and can be undone and applied", () =>
	withProject(async (project) => {
		const path = join(project.root, "data.db");
		writeFileSync(path, noise(10e6));
		const before = hashOf(path);
		for (let line = 0; line < 12; line++) await project.step(() => appendFileSync(path, `line ${line}\n`));
		const after = hashOf(path);
		await finishPacking();
		expect(megabytesOf(project)).toBeLessThan(35);
		expect((await describeDiskUsage(project.root))[0]).toMatch(
			/: ([123]\d MB), of which this project's archive is \1$/,
		);
		await pruneArchives({ sessionIds: () => ["session"], isInUse: () => false });
		expect(megabytesOf(project)).toBeLessThan(15);

		expect([await project.undo(), hashOf(path)]).toEqual([[], before]);
		expect([await project.apply(), hashOf(path)]).toEqual([[], after]);
		await finishPacking();
	}));

test("a large project's first snapshot is one pack, and not a pack or a loose object for each file", () =>
	withProject(async (project) => {
		for (let index = 0; index < 600; index++) writeFileSync(join(project.root, `${index}.py`), `print(${index})\n`);
		await project.step(() => appendFileSync(join(project.root, "0.py"), "pass\n"));
		const counts = await project.timeline.archive.git.text(["count-objects", "-v"]);
		expect(counts).toMatch(/^count: \d\n.*\nin-pack: 600\npacks: 1\n/);
	}));

test.for([
	[
		"as it writes",
		'"$real" "$@" & until ls objects/pack/tmp_* || ! kill -0 $!; do :; done >/dev/null 2>&1; kill -9 $!; wait',
	],
	[
		"between a pack and its index",
		'ls objects/pack/* >kept; "$real" "$@"; ls objects/pack/*.idx | grep -vFf kept | xargs rm',
	],
	["before the old copies are deleted", '"$real" "$@"'],
])("a packing that is killed %s loses nothing, and the next one goes on", ([, script]) =>
	withProject(async (project) => {
		const [path, bin] = [join(project.root, "data.db"), join(project.root, "..", "bin")];
		writeFileSync(path, noise(6.1e6));
		const before = hashOf(path);
		const append = () => project.step(() => appendFileSync(path, "line\n")).then(finishPacking);
		await append();
		// A stand-in for git that stops at the chosen moment of a packing, and leaves its files as a kill would.
		mkdirSync(bin);
		const real = sh(project, "command -v git").trim();
		writeFileSync(
			join(bin, "git"),
			`#!/bin/bash\nreal=${real}\n[[ "$*" == *pack-objects* ]] || exec "$real" "$@"\ntouch ${bin}/killed; exec 4<&0; ${script.replace('"$@" &', '"$@" <&4 &')}\nexit 137\n`,
		);
		chmodSync(join(bin, "git"), 0o755);
		const { PATH } = process.env;
		vi.stubEnv("PATH", `${bin}:${PATH}`);
		for (const _ of [1, 2]) await append();
		vi.stubEnv("PATH", PATH);
		expect(sh(project, `ls ${bin}`)).toContain("killed");

		expect([await project.undo(), hashOf(path)]).toEqual([[], before]);
		await finishPacking();
		expect(sh(project, `find ${project.timeline.archive.directory}/objects/?? -size +1M`)).toBe("");
		expect([await project.apply(), readFileSync(path).subarray(6.1e6).toString()]).toEqual([[], "line\n".repeat(3)]);
		await finishPacking();
	}),
);

test("a result says when the archive has passed 1 GB", () =>
	withProject(async (project) => {
		await project.command("echo new > file");
		const run = { sessionId: "session", facts: project.facts, fileStem: join(project.root, "..", "changes") };
		const notes = async () => (await summarizeRecordedChanges(run)).notes.map(({ text }) => text);
		expect(await notes()).toEqual([]);
		// A sparse file stands in for a gigabyte of versions.
		sh(project, `truncate -s 1100000000 ${project.timeline.archive.directory}/objects/pack/tmp_pack_x`);
		expect(await notes()).toEqual([expect.stringContaining("recorded changes take 1.1 GB")]);
	}));
