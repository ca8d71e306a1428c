// A worktree's own environment: its venv, its variables, and what is said when something still leads to the checkout.
// The venvs are real. Their editable install is written here as pip writes it, since pip would need the network;
// `npm run test:projects` uses pip and uv themselves.
import { chmodSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { contents, sh } from "../support/files.ts";
import { bash, call, control, delegate, expect, test } from "../support/in-process.ts";

const BREAK = "echo 'VALUE = 2' > src/lib.py";

function pythonProject(box, ignored = "") {
	box.write("src/lib.py", "VALUE = 1\n");
	box.write(".gitignore", ignored);
	sh(box, "git init -q && git add . && git -c user.name=T -c user.email=t@localhost commit -qm base");
}

/** A venv with an editable install of the project, and a script `value` that prints what it imports. */
function makeVenv(box, path) {
	const venv = path.startsWith("/") ? path : join(box.project, path);
	const packages = sh(box, `python3 -m venv --without-pip '${venv}' && echo '${venv}'/lib/*/site-packages`).trim();
	box.write(join(packages, "__editable__.lib.pth"), `${box.project}/src\n`);
	const script = `#!${venv}/bin/python\nimport lib, sys\nprint(lib.VALUE, sys.prefix)\nsys.exit(lib.VALUE - 1)\n`;
	chmodSync(box.write(join(venv, "bin/value"), script), 0o755);
	return { venv, packages, active: { VIRTUAL_ENV: venv, PATH: `${venv}/bin:${box.env.PATH}` } };
}

const outputOf = (box, task) => box.model.of(task)[1].last;

test("venvs of any name come along and import the worktree's code, also in a worktree that is made again", async ({
	box,
}) => {
	pythonProject(box, ".direnv/\n");
	const names = ["not-ignored", ".direnv/python-3", "tools/self-ignored", "linked-env"];
	const outside = makeVenv(box, join(box.root, "elsewhere"));
	symlinkSync(outside.venv, join(box.project, "linked-env"));
	const [{ packages }] = names.slice(0, 3).map((name) => makeVenv(box, name));
	box.write("tools/self-ignored/.gitignore", "*\n");
	// uv can link a venv's files to its cache.
	const cached = box.write(join(box.root, "cache/x.pth"), `${box.project}/src\n`);
	rmSync(join(packages, "__editable__.lib.pth"));
	symlinkSync(cached, join(packages, "x.pth"));
	const everything = () => [box.project, outside.venv, join(box.root, "cache")].map((folder) => contents(folder));
	const before = everything();
	const values = `for venv in ${names.join(" ")}; do $venv/bin/value; echo >> $(echo $venv/lib/*/*/*.pth); done`;
	box.model.script({ work: [bash(`${BREAK}; ${values}`)], again: [bash(values)] });

	const { worktree, sessionId, files, text } = await box.delegate({ worktree: true, task: "work" });
	const expected = names.map((name) => `2 ${worktree.path}/${name}\n`).join("");
	expect([outputOf(box, "work"), files]).toEqual([expected, ["src/lib.py"]]);
	expect(text).toMatch(/^Ran on/);
	rmSync(worktree.path, { recursive: true });
	await box.delegate({ sessionId, task: "again" });
	expect(box.model.of("again").at(-1).last).toBe(expected);
	expect(everything()).toEqual(before);
});

test("an active venv outside the checkout is copied, also for a nested worktree, and a check fails there", async ({
	box,
}) => {
	pythonProject(box);
	const { venv, active } = makeVenv(box, join(box.root, "poetry"));
	const before = [contents(box.project), contents(venv)];
	box.agent("lead", "isolation: worktree\ncheck: value");
	box.model.script({
		top: [bash(BREAK), delegate({ worktree: true, task: "nested" })],
		nested: [bash("echo 'VALUE = 3' > src/lib.py; value; touch $VIRTUAL_ENV/installed")],
	});

	const result = await box.pi.delegate({ agent: "lead", task: "top" }, { env: active });
	expect([result.status, result.files]).toEqual(["failed", ["src/lib.py"]]);
	expect(result.text).toContain(`2 ${result.worktree.path}/.venv-`);
	expect(outputOf(box, "nested")).toMatch(/^3 \S+subagent-worktrees\S+\/.venv-\w+\n$/);
	expect(outputOf(box, "nested")).not.toContain(result.worktree.path);
	expect([contents(box.project), contents(venv)]).toEqual(before);
});

test.for(["active", "listed"])(
	"a check fails in the copy of a venv inside the checkout that is %s",
	async (how, { box }) => {
		if (how === "listed") box.write(".worktreeinclude", ".venv/\n");
		pythonProject(box, ".venv/\n");
		const { active } = makeVenv(box, ".venv");
		const before = contents(box.project);
		box.agent("checked", `isolation: worktree\ncheck: ${how === "active" ? "value" : ".venv/bin/value"}`);
		box.model.script({ work: [bash(BREAK)] });

		const result = await box.pi.delegate({ agent: "checked", task: "work" }, { env: how === "active" ? active : {} });
		expect([result.status, result.files, contents(box.project)]).toEqual(["failed", ["src/lib.py"], before]);
		expect(result.text).toContain(`2 ${result.worktree.path}/.venv`);
	},
);

test("caches are not work and are not named, unless the agent wrote a file there itself", async ({ box }) => {
	pythonProject(box, "dist/\n");
	// Like pytest, this writes the `.gitignore` only in a folder that it makes.
	const tools = `mkdir .pytest_cache .own && echo '*' | tee .pytest_cache/.gitignore > .own/.gitignore
		mkdir -p target src/__pycache__ dist/__pycache__; echo 'Signature: 8a477f597d28d172789f06886806bc55' > target/CACHEDIR.TAG
		for folder in .pytest_cache target src/__pycache__ dist/__pycache__; do printf "\\0$PWD" > $folder/data; done`;
	sh(box, tools);
	box.model.script({
		work: [bash(`${tools}; ${BREAK}; rm -r .own`)],
		note: [bash(tools), call("write", { path: "target/notes.md", content: "x" })],
	});
	const host = await box.run([
		delegate({ worktree: true, task: "work" }),
		control("apply", "general-purpose-1"),
		delegate({ worktree: true, task: "note" }),
	]);
	const [work, note] = host.results();
	expect([work.files, box.read("src/lib.py")]).toEqual([["src/lib.py"], "VALUE = 2\n"]);
	expect(work.text).toMatch(/^The worktree lacks these ignored paths: dist, .own\. .*\nRan on/);
	expect(note.text).toMatch(/only in the worktree: .own, target\/notes.md\n/);
});

test("a venv that the checkout has on PATH is not the one that a remote agent runs", async ({ box }) => {
	pythonProject(box, ".venv/\n");
	box.agent("far", "runOn: env");
	box.model.script({ work: [bash("echo $PATH; value")] });
	await box.delegate({ agent: "far", task: "work" }, { env: makeVenv(box, ".venv").active });
	expect(outputOf(box, "work")).toMatch(/^\/[^:]+\/work\/.venv\/bin:.*value: command not found/s);
});

test("what still leads to the checkout is named, and a check then claims no pass", async ({ box }) => {
	box.write("go.mod", `replace example.com/lib => ${box.project}/src\n`);
	pythonProject(box);
	// A stand-in for a conda environment: a prefix that is no venv, with an editable install of the checkout.
	const conda = join(box.root, "conda");
	const install = box.write(join(conda, "lib/python3.12/site-packages/lib.pth"), `${box.project}/src\n`);
	box.model.script({ link: [bash(`ln -s ${box.project}/src linked`)], mend: [bash("echo > go.mod")] });
	const run = (task, env) => box.delegate({ worktree: true, task, check: "true" }, { env });

	const leaky = await run("link", { CONDA_PREFIX: conda });
	expect(box.model.of("link")[0].system).toContain(`These lead to the user's checkout: ${install}, go.mod.`);
	expect(leaky.text).toContain(`these lead there: ${install}, go.mod, linked\n`);
	expect([leaky.text.includes("passed"), leaky.details.evidence]).toEqual([
		false,
		{ isGood: false, text: expect.stringContaining("proves nothing") },
	]);
	expect((await run("mend")).text).toMatch(/^The check `true` passed.\nRan on/);
});
