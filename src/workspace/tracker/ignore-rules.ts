/**
 * Decides which files of a directory are ignored when changes are tracked. The decision is git's (`.gitignore` and the
 * other exclude files), whether or not the directory is a git repository.
 */
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { isInside, realPath } from "../../util/paths.ts";
import type { ChangeArchive } from "../archive/archive.ts";
import type { Git } from "../git/git.ts";
import {
	isAtOrUnderAnyPath,
	normalizePathToNfc,
	parentFolderOf,
	type RawPath,
	relativeRawPath,
} from "../git/raw-paths.ts";
import { gitForRepository, type RepositoryPaths } from "../git/repository.ts";

/** The entries of pi's agent directory that pi and this extension write to while a run is in progress. */
const RUNTIME_ENTRIES = [
	"sessions",
	"subagent-sessions",
	"subagent-worktrees",
	"subagent-changes",
	"subagent-roster.cache",
	"subagent-kept",
	"subagent-unseen",
	"subagent-providers",
	"subagent-projects",
];

/**
 * The paths under `root` that belong to pi's agent directory. They must not be recorded or copied, because the archives
 * and worktrees are stored there and would end up containing copies of themselves.
 */
export function agentDirPathsUnder(root: string): Set<RawPath> {
	const agentDir = realPath(getAgentDir());
	if (!isInside(agentDir, root)) return new Set();
	const path = relativeRawPath(agentDir, root);
	return new Set(path === "" ? RUNTIME_ENTRIES : [path]);
}

/**
 * Checks paths against a directory's git ignore rules. An instance caches the repository's list of tracked files, so
 * create a new one for each scan.
 */
export class GitIgnoreRules {
	readonly #archiveGit: Git;
	readonly #repositoryGit: Git | undefined;
	readonly #isAlsoIgnored: (path: RawPath) => boolean;
	#tracked: Promise<Set<RawPath>> | undefined;

	constructor(
		archive: ChangeArchive,
		root: string,
		repository: RepositoryPaths | undefined,
		isAlsoIgnored?: (path: RawPath) => boolean,
	) {
		this.#archiveGit = archive.gitWithWorkTree(root);
		this.#repositoryGit = repository && gitForRepository(repository, archive.signal);
		const agentDir = agentDirPathsUnder(root);
		this.#isAlsoIgnored = (path) => isAtOrUnderAnyPath(path, agentDir) || isAlsoIgnored?.(path) === true;
	}

	/**
	 * Resolves with those of `paths` that are ignored. A file that the user's repository tracks is never ignored, and
	 * neither is a folder that contains a tracked file.
	 */
	async ignoredAmong(paths: RawPath[]): Promise<Set<RawPath>> {
		if (paths.length === 0) return new Set();
		// The `./` prefix stops git from reading a file name that starts with a colon as pathspec magic.
		const input = paths.map((path) => `./${path}`);
		const git = this.#repositoryGit ?? this.#archiveGit;
		const matched = [
			...(await git.list(["check-ignore", "--no-index", "-z", "--stdin"], { input, accept: [1] })).map((path) =>
				path.slice(2),
			),
			...paths.filter(this.#isAlsoIgnored),
		];
		if (matched.length === 0) return new Set();
		this.#tracked ??= this.#listTracked();
		const tracked = await this.#tracked;
		// On macOS, git's index has a name with its accents composed, however they are stored on disk.
		return new Set(matched.filter((path) => !tracked.has(path) && !tracked.has(normalizePathToNfc(path))));
	}

	async #listTracked(): Promise<Set<RawPath>> {
		// git exits with 128 if the repository's index is damaged. No file then counts as tracked.
		const files = await this.#repositoryGit?.list(["ls-files", "--recurse-submodules", "-z"], { accept: [128] });
		const tracked = new Set(files);
		for (const path of tracked) tracked.add(parentFolderOf(path));
		return tracked;
	}
}
