// What travels to and from a `runOn` machine, and what happens when a step fails. The other machine is a bash on this
// one, started by a script that gives it a limit, other programs or other settings.
import { execFileSync, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { chmodSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { hasBusyBox } from "../support/engines.ts";
import { contents, outcomes } from "../support/files.ts";
import { bash, call, control, delegate, expect, test, together } from "../support/index.ts";
import { running } from "../support/processes.ts";

const which = (name) => execFileSync("which", [name], { encoding: "utf8" }).trim();

/** Defines an agent whose machine runs `preamble` before bash. Returns the machine's temporary directory. */
function machine(box, name, preamble, fields = "") {
	const temporary = join(box.root, `${name}-tmp`);
	mkdirSync(temporary);
	const script = box.write(join(box.root, `${name}.sh`), `export TMPDIR=${temporary}\n${preamble}\nexec "$@"\n`);
	box.agent(name, `runOn: bash ${script}\ntools: read, write, bash, grep, find, ls\n${fields}`);
	return temporary;
}

/** A folder of links to programs, for a machine's PATH. */
function programs(box, name, targets) {
	const folder = join(box.root, `${name}-bin`);
	mkdirSync(folder);
	for (const [program, target] of Object.entries(targets)) symlinkSync(target, join(folder, program));
	return folder;
}

/** A preamble that puts a git on the PATH which runs `after` when it has run `subcommand`, and still succeeds. */
function faultyGit(box, name, subcommand, after) {
	const script = `#!/bin/sh\n${which("git")} "$@" || exit\ncase "$*" in *"${subcommand}"*) ${after};; esac\n`;
	chmodSync(box.write(join(box.root, `${name}-bin/git`), script), 0o755);
	return `PATH=${box.root}/${name}-bin:$PATH`;
}

test("files that do not arrive whole fail the run before a model is called, and nothing is left there", async ({
	box,
}) => {
	box.git("init");
	box.write("zeros", Buffer.alloc(1_000_000));
	box.write("noise", randomBytes(150_000));
	const utilities = "bash cat dd head rm mkdir mkfifo chmod grep cut sleep xargs stat uniq".split(" ");
	const bare = programs(box, "gitless", Object.fromEntries(utilities.map((name) => [name, which(name)])));
	const folders = [
		machine(box, "limited", "ulimit -f 200"),
		machine(box, "tight", "ulimit -f 100"),
		machine(box, "gitless", `PATH=${bare}`),
		// A stand-in for a disk that loses data without an error.
		machine(box, "lossy", faultyGit(box, "lossy", "read-tree --reset", "truncate -s 10 zeros")),
	];
	const before = contents(box.project);
	const agents = ["limited", "tight", "gitless", "lossy"];
	const host = await box.run([
		together(...agents.map((agent) => delegate({ agent, task: "work" }))),
		control("apply", "limited-1"),
	]);
	expect(host.results().map(({ status, text }) => [status, text])).toEqual(
		[/file.size limit/i, /file-size limit/, /git is not installed there/, /the copy there differs/].map((cause) => [
			"failed",
			expect.stringMatching(new RegExp(`could not be sent.*${cause.source}`, "is")),
		]),
	);
	expect(box.model.requests).toEqual(host.requests());
	expect([contents(box.project), folders.flatMap((folder) => readdirSync(folder))]).toEqual([before, []]);
});

test("changes that cannot come back fail the run, leave the worktree whole, and stay there", async ({ box }) => {
	box.git("init");
	box.write("data", "the user's\n");
	// The host, and so the worktree, has a file-size limit of 4 MB, which the first machine lifts.
	const folders = [machine(box, "large", "ulimit -f unlimited"), machine(box, "locked", "ulimit -f unlimited")];
	box.model.script({
		large: [bash("echo 1 > first"), bash("echo 2 > a; head -c 5000000 /dev/zero > data")],
		locked: [bash("echo 1 > second"), bash("echo 2 > a; touch ../git/index.lock")],
	});
	const host = await box.run(
		[together(...["large", "locked"].map((agent) => delegate({ agent, task: agent }))), control("apply", "large-1")],
		{ prefix: ["prlimit", "--fsize=4000000:unlimited"] },
	);
	const kept = host.results().map(({ text }) => /left on the other machine, in (\S+)\./.exec(text)?.[1]);
	expect(host.results().map(({ status, files, text }) => [status, files, text])).toEqual(
		["first", "second"].map((file) => ["failed", [file], expect.stringContaining("could not be brought back")]),
	);
	expect(contents(box.project)).toEqual({ data: "644 the user's\n", first: "644 1\n" });
	expect(kept.map((folder, index) => [folder.startsWith(folders[index]), box.read(join(folder, "a"))])).toEqual(
		Array(2).fill([true, "2\n"]),
	);
	expect(readFileSync(join(kept[0], "data")).length).toBe(5_000_000);
});

test("permissions travel both ways, signals are delivered, and git's settings there do not matter", async ({ box }) => {
	box.git("init");
	for (const [name, mode] of Object.entries({ key: 0o600, "-tool": 0o750, plain: 0o644, replaced: 0o644 }))
		chmodSync(box.write(name, "1\n"), mode);
	box.agent("plain", "runOn: env");
	const settings = "GIT_DEFAULT_HASH=sha256 GIT_INDEX_FILE=/dev/null GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=core.fileMode";
	machine(box, "odd", `umask 0; trap '' INT QUIT HUP PIPE; export ${settings} GIT_CONFIG_VALUE_0=false`);
	const signals = bash(
		'ulimit -c 0; for name in INT QUIT HUP PIPE; do sh -c "kill -$name \\$$"; echo $?; done 2>/dev/null',
	);
	box.model.script({
		signals: [signals],
		work: [
			signals,
			bash("stat -c '%a %n' -- key -tool plain; echo 2 >> key; (umask 077; echo > made); echo > later; echo > usual"),
			bash("chmod 600 later"),
			bash(
				"rm replaced; unset GIT_INDEX_FILE; git init -q replaced; cd replaced; echo x > f; git add f; git -c user.name=A -c user.email=a@localhost commit -qm x",
			),
		],
	});
	const host = await box.run([
		together(delegate({ agent: "plain", task: "signals" }), delegate({ agent: "odd", task: "work" })),
		control("apply", "odd-1"),
	]);
	expect([box.model.outputs("signals")[0], ...box.model.outputs("work").slice(0, 2)]).toEqual([
		"130\n131\n129\n141\n",
		"130\n131\n129\n141\n",
		"600 key\n750 -tool\n644 plain\n",
	]);
	expect([outcomes(host)[0].isError, contents(box.project)]).toEqual([
		false,
		{
			...{ key: "600 1\n2\n", "-tool": "750 1\n", plain: "644 1\n", made: "600 \n", later: "600 \n", usual: "644 \n" },
			...{ replaced: "755 folder", "replaced/f": "644 x\n" },
		},
	]);
});

test.skipIf(!hasBusyBox())(
	"a machine with only bash, git and BusyBox serves every tool (skipped without busybox)",
	async ({ box }) => {
		box.git("init");
		box.write("src/a: b.ts", "one\nTwo 12\nthree");
		box.write("src/binary", "two\0");
		box.write(".gitignore", "out/\n");
		chmodSync(box.write("-e", "a.b\n"), 0o600);
		const applets = spawnSync("busybox", ["--list"], { encoding: "utf8" }).stdout.trim().split("\n");
		const links = {
			...Object.fromEntries(applets.map((name) => [name, which("busybox")])),
			bash: which("bash"),
			git: which("git"),
		};
		const temporary = machine(
			box,
			"small",
			`PATH=${programs(box, "small", links)}`,
			"hooks:\n  Stop:\n    - hooks: [{ type: command, command: 'echo >> .gitignore' }]",
		);
		const grep = (pattern, rest) => call("grep", { pattern, ...rest });
		box.model.script({
			work: [
				bash("mkdir out; echo two > out/d.ts; stat -c %a ./-e; setsid sleep 7308 >/dev/null 2>&1 &"),
				together(
					grep("two", { ignoreCase: true }),
					grep("(?:T)[\\w]+\\s\\d+", { glob: "*.ts", context: 1 }),
					grep(".", { literal: true }),
					grep("e$", { path: "src/a: b.ts" }),
					grep("two", { path: "out" }),
					call("find", { pattern: "*.ts" }),
					call("find", { pattern: "*.ts", path: "out" }),
					call("read", { path: "-e" }),
					grep("("),
				),
				call("write", { path: "new/large", content: "x".repeat(20_000) }),
			],
		});
		const result = await box.delegate({ agent: "small", task: "work" });
		expect(box.model.outputs("work").slice(0, -1)).toEqual([
			"600\n",
			"src/a: b.ts:2: Two 12",
			"src/a: b.ts-1- one\nsrc/a: b.ts:2: Two 12\nsrc/a: b.ts-3- three",
			"-e:1: a.b",
			"a: b.ts:1: one\na: b.ts:3: three",
			"d.ts:1: two",
			"src/a: b.ts",
			"d.ts",
			"a.b\n",
			expect.stringContaining("bad regex"),
		]);
		expect([result.status, result.files]).toEqual(["completed", [".gitignore", "new/large"]]);
		expect(result.text).toContain("saw other versions: .gitignore");
		expect([readdirSync(temporary), running("sleep 7308")]).toEqual([[], []]);
	},
);
