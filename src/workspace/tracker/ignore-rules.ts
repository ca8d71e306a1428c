/** Which of a directory's files count. Those are the ones that git would show, with or without a repository. */
import { existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { debug } from "../../util/debug.ts";
import { isInside, realPath } from "../../util/paths.ts";
import type { Archive } from "../archive/archive.ts";
import { Git } from "../git/git.ts";
import { isAtOrUnder, parentOf, type RawPath, rawPath, signatureOf } from "../git/raw-paths.ts";

/** What pi and this extension write in the agent dir while a run is going. */
const BUSY_NAMES = ["sessions", "subagent-sessions", "subagent-worktrees", "subagent-changes", "subagent-roster.cache"];

/** The parts of the agent dir that lie in `root`. Copied or recorded, they would hold their own copies. */
export function agentDirPaths(root: string): Set<RawPath> {
	const agentDir = realPath(getAgentDir());
	if (!isInside(agentDir, root)) return new Set();
	const path = rawPath(agentDir, root);
	return new Set(path === "" ? BUSY_NAMES : [path]);
}

/** The repository at the top of a directory. */
export interface Repository {
	git: Git;
	index: string;
	head: string;
	common: string;
	/** The files besides `.gitignore` that hold rules. */
	ruleFiles: string[];
}

/** Undefined if there is none, or git cannot use it. */
export async function findRepositoryAt(root: string, signal?: AbortSignal): Promise<Repository | undefined> {
	if (!existsSync(join(root, ".git"))) return undefined;
	// Without this, git would pass over a damaged repository and use one further up.
	const git = new Git(root, signal, { GIT_DIR: join(root, ".git"), GIT_WORK_TREE: root });
	try {
		const [[own = "", common = ""], configured] = await Promise.all([
			git.lines(["rev-parse", "--git-dir", "--git-common-dir"]),
			git.text(["config", "--type=path", "core.excludesFile"], { accept: [1] }),
		]);
		const global = configured || join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "git", "ignore");
		return {
			git,
			index: resolve(root, own, "index"),
			head: resolve(root, own, "HEAD"),
			common: resolve(root, common),
			ruleFiles: [resolve(root, common, "info", "exclude"), resolve(root, global)],
		};
	} catch (error) {
		debug(`opening the repository of ${root}`, error);
		return undefined;
	}
}

/** Differs after a change to any of the files. */
export const stampOf = (files: string[]): string =>
	files.map((file) => signatureOf(existsSync(file) ? statSync(file) : undefined)).join();

/** The rules as they stand during one scan. */
export class IgnoreRules {
	readonly #plain: Git;
	readonly #repository: Repository | undefined;
	readonly #agentDir: Set<RawPath>;
	#tracked: Promise<Set<RawPath>> | undefined;

	constructor(archive: Archive, root: string, repository: Repository | undefined) {
		this.#plain = archive.gitIn(root);
		this.#repository = repository;
		this.#agentDir = agentDirPaths(root);
	}

	/** A file that the repository tracks is not ignored, and neither is a folder that holds one. */
	async ignoredAmong(paths: RawPath[]): Promise<Set<RawPath>> {
		if (paths.length === 0) return new Set();
		// The `./` keeps a name that starts with a colon from being read as pathspec magic.
		const input = paths.map((path) => `./${path}`);
		const git = this.#repository?.git ?? this.#plain;
		const matched = [
			...(await git.list(["check-ignore", "--no-index", "-z", "--stdin"], { input, accept: [1] })).map((path) =>
				path.slice(2),
			),
			...paths.filter((path) => isAtOrUnder(path, this.#agentDir)),
		];
		if (matched.length === 0) return new Set();
		this.#tracked ??= this.#listTracked();
		const tracked = await this.#tracked;
		return new Set(matched.filter((path) => !tracked.has(path)));
	}

	async #listTracked(): Promise<Set<RawPath>> {
		// A damaged index tracks nothing.
		const files = await this.#repository?.git.list(["ls-files", "--recurse-submodules", "-z"], { accept: [128] });
		const tracked = new Set(files);
		for (const path of tracked) tracked.add(parentOf(path));
		return tracked;
	}
}
