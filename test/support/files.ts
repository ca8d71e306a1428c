// Checkouts to work in, and ways to compare them.
import { execSync } from "node:child_process";
import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";

export const LINES = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";
export const AS_AGENT = "git -c user.name=A -c user.email=a@localhost";

export const sh = (box, command, cwd = box.project) =>
	execSync(command, { cwd, env: box.env, shell: "bash", encoding: "utf8", stdio: "pipe" });

/** With a commit, a stash, and staged, unstaged and untracked work. */
export function dirtyRepository(box) {
	box.git("init", "-b", "main");
	for (const name of [
		"shared.txt",
		"staged.txt",
		"unstaged.txt",
		"old name.txt",
		"doomed.txt",
		"run.sh",
		"sub/inner.txt",
	])
		box.write(name, `${name}\n${LINES}`);
	box.write(".gitignore", ".env\nnode_modules/\n*.log\n");
	box.git("add", ".");
	box.git("commit", "-m", "base");
	sh(box, "echo stash >> doomed.txt");
	box.git("stash");
	sh(
		box,
		"echo staged >> staged.txt && git add staged.txt && echo unstaged >> unstaged.txt && echo untracked > untracked.txt",
	);
}

/** Every name, byte, mode and link under a directory, but for `.git`. */
export function contents(directory, under = "") {
	const at = (name) => Buffer.concat([Buffer.from(`${directory}/`), Buffer.from(name, "latin1")]);
	const names = readdirSync(at(under), "latin1").filter((name) => name !== ".git");
	const entries = names.flatMap((name) => {
		const [path, stats] = [under + name, lstatSync(at(under + name))];
		const mode = (stats.mode & 0o7777).toString(8);
		if (stats.isSymbolicLink()) return [[path, `-> ${readlinkSync(at(path), "latin1")}`]];
		if (stats.isFile()) return [[path, `${mode} ${readFileSync(at(path), "latin1")}`]];
		return [[path, `${mode} folder`], ...(stats.isDirectory() ? Object.entries(contents(directory, `${path}/`)) : [])];
	});
	return Object.fromEntries(entries);
}

export const gitState = (box) => [
	readFileSync(join(box.project, ".git/index"), "hex"),
	box.git("stash", "list"),
	box.git("rev-parse", "HEAD"),
	box.git("symbolic-ref", "HEAD"),
];

export const kilobytes = (box, path) => Number.parseInt(sh(box, `du -sk '${path}'`), 10);

/** The results of a host's `subagent_control` calls. */
export const outcomes = (host) => host.results("subagent_control");
