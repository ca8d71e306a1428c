/** The user's repository at the top of a directory, and the files of it whose changes matter here. */
import { existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { debug } from "../../util/debug.ts";
import { Git } from "./git.ts";
import { signatureOf } from "./raw-paths.ts";

export interface Repository {
	root: string;
	index: string;
	head: string;
	common: string;
	/** The files besides `.gitignore` that hold rules. */
	ruleFiles: string[];
}

/** Left to itself, git would pass over a damaged repository and use one further up. */
export function gitOf({ root }: Pick<Repository, "root">, signal?: AbortSignal): Git {
	return new Git(root, signal, { GIT_DIR: join(root, ".git"), GIT_WORK_TREE: root });
}

/** Undefined if there is none, or git cannot use it. */
export async function findRepositoryAt(root: string, signal?: AbortSignal): Promise<Repository | undefined> {
	if (!existsSync(join(root, ".git"))) return undefined;
	const git = gitOf({ root }, signal);
	try {
		const [[own = "", common = ""], configured] = await Promise.all([
			git.lines(["rev-parse", "--git-dir", "--git-common-dir"]),
			git.text(["config", "--type=path", "core.excludesFile"], { accept: [1] }),
		]);
		const global = configured || join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "git", "ignore");
		return {
			root,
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
