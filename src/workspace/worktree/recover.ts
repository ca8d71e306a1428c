/** Finds out from git what a lost record said about a worktree. */
import { dirname } from "node:path";
import type { Worktree } from "../../domain/worktree.ts";
import { debug } from "../../util/debug.ts";
import { realPath } from "../../util/paths.ts";
import { errorMessage } from "../../util/text.ts";
import { git, gitLines, gitList } from "./git.ts";
import { includedFiles } from "./include.ts";
import { branchName } from "./worktree.ts";

/**
 * What was applied is not known, so all of the work counts as unapplied, and every ignored file as work.
 *
 * @param hostCwd The work is taken to be for this checkout if it is of the same repository, and else for the main one.
 */
export async function recoverWorktree(path: string, sessionId: string, hostCwd: string): Promise<Worktree> {
	try {
		const pattern = `refs/heads/${branchName("", sessionId).replace("/", "/*")}`;
		const [ref] = await gitLines(path, ["for-each-ref", "--format=%(refname)", pattern]);
		if (!ref) throw new Error("its branch is gone");
		const history = await gitLines(path, ["log", "--walk-reflogs", "--no-show-signature", "--format=%H", ref]);
		const [tip, start] = [history[0], history.at(-1)];
		if (!tip || !start) throw new Error("git has no log of its branch");
		const root = await checkoutOf(await commonDirectory(path), path, hostCwd);
		const included = new Set(await includedFiles(path));
		const ignored = (
			await gitList(path, ["ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z"])
		).filter((file) => !included.has(file));
		return { path, branch: ref.slice("refs/heads/".length), root, start, applied: start, tip, ignored };
	} catch (error) {
		throw new Error(
			`The session ${sessionId} has lost its record, and its worktree cannot be made out without it: ` +
				`${errorMessage(error)}. Its files are untouched in ${path}; copy what you need from there.`,
			{ cause: error },
		);
	}
}

const commonDirectory = async (cwd: string): Promise<string> =>
	realPath(await git(cwd, ["rev-parse", "--path-format=absolute", "--git-common-dir"]));

async function checkoutOf(repository: string, worktree: string, hostCwd: string): Promise<string> {
	const hosts = await commonDirectory(hostCwd).catch((error: unknown) => debug(`looking at ${hostCwd}`, error));
	const root = realPath(
		await git(hosts === repository ? hostCwd : dirname(repository), ["rev-parse", "--show-toplevel"]),
	);
	if (root === realPath(worktree)) throw new Error("it is not known which checkout it copies");
	return root;
}
