/** Which of a directory's files count. Those are the ones that git would show, with or without a repository. */
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { isInside, realPath } from "../../util/paths.ts";
import type { Archive } from "../archive/archive.ts";
import type { Git } from "../git/git.ts";
import { isAtOrUnder, parentOf, type RawPath, rawPath } from "../git/raw-paths.ts";
import { gitOf, type Repository } from "../git/repository.ts";

/** What pi and this extension write in the agent dir while a run is going. */
const BUSY_NAMES = ["sessions", "subagent-sessions", "subagent-worktrees", "subagent-changes", "subagent-roster.cache"];

/** The parts of the agent dir that lie in `root`. Copied or recorded, they would hold their own copies. */
export function agentDirPaths(root: string): Set<RawPath> {
	const agentDir = realPath(getAgentDir());
	if (!isInside(agentDir, root)) return new Set();
	const path = rawPath(agentDir, root);
	return new Set(path === "" ? BUSY_NAMES : [path]);
}

/** The rules as they stand during one scan. */
export class IgnoreRules {
	readonly #plain: Git;
	readonly #repository: Git | undefined;
	readonly #isAlsoIgnored: (path: RawPath) => boolean;
	#tracked: Promise<Set<RawPath>> | undefined;

	constructor(
		archive: Archive,
		root: string,
		repository: Repository | undefined,
		isAlsoIgnored?: (path: RawPath) => boolean,
	) {
		this.#plain = archive.gitIn(root);
		this.#repository = repository && gitOf(repository, archive.signal);
		const agentDir = agentDirPaths(root);
		this.#isAlsoIgnored = (path) => isAtOrUnder(path, agentDir) || isAlsoIgnored?.(path) === true;
	}

	/** A file that the repository tracks is not ignored, and neither is a folder that holds one. */
	async ignoredAmong(paths: RawPath[]): Promise<Set<RawPath>> {
		if (paths.length === 0) return new Set();
		// The `./` keeps a name that starts with a colon from being read as pathspec magic.
		const input = paths.map((path) => `./${path}`);
		const git = this.#repository ?? this.#plain;
		const matched = [
			...(await git.list(["check-ignore", "--no-index", "-z", "--stdin"], { input, accept: [1] })).map((path) =>
				path.slice(2),
			),
			...paths.filter(this.#isAlsoIgnored),
		];
		if (matched.length === 0) return new Set();
		this.#tracked ??= this.#listTracked();
		const tracked = await this.#tracked;
		return new Set(matched.filter((path) => !tracked.has(path)));
	}

	async #listTracked(): Promise<Set<RawPath>> {
		// A damaged index tracks nothing.
		const files = await this.#repository?.list(["ls-files", "--recurse-submodules", "-z"], { accept: [128] });
		const tracked = new Set(files);
		for (const path of tracked) tracked.add(parentOf(path));
		return tracked;
	}
}
