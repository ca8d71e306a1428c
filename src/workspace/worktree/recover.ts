/** Reconstructs a worktree's record from its git branch and reflog, for a session whose stored record was lost. */
import { dirname } from "node:path";
import type { Worktree } from "../../domain/worktree.ts";
import { logDebugError } from "../../util/debug.ts";
import { realPath } from "../../util/paths.ts";
import { errorMessage } from "../../util/text.ts";
import { Git } from "../git/git.ts";
import { branchSuffixOf, WORKTREE_BRANCH_PREFIX } from "./registration.ts";

/**
 * Rebuilds the record of the worktree at `path`. git cannot tell which changes were applied, so all changes count as
 * unapplied, and every git-ignored file counts as the agent's.
 *
 * @param hostCwd The host's directory. Its checkout becomes the target of `apply` if it belongs to the worktree's
 * repository. Otherwise the repository's main checkout does.
 */
export async function recoverWorktree(path: string, sessionId: string, hostCwd: string): Promise<Worktree> {
	const git = new Git(path);
	try {
		const patterns = ["/", "-"].map(
			(separator) => `refs/heads/${WORKTREE_BRANCH_PREFIX}${separator}*${branchSuffixOf(sessionId)}`,
		);
		const [ref] = await git.lines(["for-each-ref", "--format=%(refname)", ...patterns]);
		if (!ref) throw new Error("its branch is gone");
		const history = await git.lines(["log", "--walk-reflogs", "--no-show-signature", "--format=%H", ref]);
		const [tip, start] = [history[0], history.at(-1)];
		if (!tip || !start) throw new Error("git has no log of its branch");
		const root = await checkoutOf(await commonDirectory(path), path, hostCwd);
		return { path, branch: ref.slice("refs/heads/".length), root, start, applied: start, tip };
	} catch (error) {
		throw new Error(
			`The session ${sessionId} has lost its record, and its worktree cannot be made out without it: ` +
				`${errorMessage(error)}. Its files are untouched in ${path}; copy what you need from there.`,
			{ cause: error },
		);
	}
}

const commonDirectory = async (cwd: string): Promise<string> => realPath(await new Git(cwd).commonDirectory());

async function checkoutOf(repository: string, worktree: string, hostCwd: string): Promise<string> {
	const hostRepository = await commonDirectory(hostCwd).catch((error: unknown) =>
		logDebugError(`looking at ${hostCwd}`, error),
	);
	const git = new Git(hostRepository === repository ? hostCwd : dirname(repository));
	const root = realPath(await git.text(["rev-parse", "--show-toplevel"]));
	if (root === realPath(worktree)) throw new Error("it is not known which checkout it copies");
	return root;
}
