// Random trees, edits and commands, through real git and without pi.
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { contents, sh } from "../support/files.ts";
import { arbitrariesOf, RUNS, testUndoAndApply } from "../support/properties.ts";
import { withProject } from "../support/recording.ts";

testUndoAndApply(arbitrariesOf(["a", "b", "caf\xe9", '-"x\n*'], []), withProject);

// `env`, `data` and `dir/key` are ignored, `huge` is over the size limit, and `lib` is a nested repository.
const RECORDED = ["a", "b", "dir/c", "lib/d"];
const UNARCHIVED = ["env", "data/e", "data/deep/f", "dir/key", "huge", "../outside", "lib/.git/g"];
const anyFile = fc.constantFrom(...RECORDED, ...UNARCHIVED, "new", "dir/new", "moved/d", "moved/key");
const target = fc.constantFrom(...RECORDED, "new", "dir/new", "data/new", "env", "moved/d");
const commandsOfAction = fc.oneof(
	{ weight: 2, arbitrary: fc.tuple(anyFile, target).map(([from, to]) => [`mv ${from} ${to}`]) },
	fc.tuple(anyFile, target).map(([from, to]) => [`mv ${from} ${to}`, `sed -i 1iedited ${to}`]),
	fc.tuple(anyFile, target).map(([from, to]) => [`cp ${from} ${to}`, `rm ${from}`]),
	fc.tuple(anyFile, target).map(([from, to]) => [`cat ${from} >> ${to}`, `rm ${from}`]),
	fc.tuple(anyFile, target).map(([from, to]) => [`cp ${from} ${to}`, `echo replaced > ${from}`]),
	fc
		.tuple(fc.constantFrom("lib", "dir", "data", "data/deep", "moved"), fc.constantFrom("moved", "dir", "data"))
		.map(([from, to]) => [`mv ${from} ${to}`]),
	target.map((path) => [`echo more >> ${path}`]),
);

test("no content that existed before a run is missing after its undo, unless the run itself destroyed it", async () => {
	const actions = fc.array(fc.tuple(commandsOfAction, fc.boolean(), fc.boolean()), {
		minLength: 1,
		maxLength: 4,
		size: "max",
	});
	let undone = 0;
	const property = fc.asyncProperty(actions, (script) =>
		withProject(
			async (project) => {
				const fill = [...RECORDED, ...UNARCHIVED].map((path) => `echo 'word:${path}' > ${path}`).join("; ");
				sh(
					project,
					`mkdir -p dir data/deep lib/.git; ${fill}; seq 1000 >> huge; printf '/env\\n/data/\\n/dir/key\\n' > .gitignore`,
				);
				const words = () => new Set(sh(project, "grep -rhoa --exclude-dir=home 'word:.*' .. || true").split("\n"));
				// Each flag says whether a command starts a new step.
				const steps = script.flatMap(([commands, ...breaks]) =>
					commands.map((text, index) => `${breaks[index] ? "\n" : ""}${text};`),
				);
				for (const step of steps.join("").split("\n").filter(Boolean)) await project.command(`${step} true`);
				const [after, survivors] = [contents(project.root), words()];
				// A recorded file's old version comes back, unless an oversized file has taken its path.
				const restored = steps.join().includes("huge") ? [] : RECORDED.map((path) => `word:${path}`);
				if ((await project.undo()).length > 0) return expect(contents(project.root)).toEqual(after);
				undone++;
				expect([...words()]).toEqual(expect.arrayContaining([...survivors, ...restored]));
			},
			{ files: 100, totalBytes: 1e6, fileBytes: 1000 },
		),
	);
	await fc.assert(property, { seed: 24, numRuns: RUNS });
	expect(undone).toBeGreaterThan(RUNS * 0.8);
});
