/** Brings the agent's changes into the user's files: all of them, or none. */
import { lstatSync, readdirSync } from "node:fs";
import { join, posix, sep } from "node:path";
import type { Worktree } from "../../domain/worktree.ts";
import { withFileLock } from "../../util/file-lock.ts";
import { changedPaths, gitPath, mergeTrees, treeOf } from "./git.ts";
import { withSnapshot } from "./snapshot.ts";
import { writeTree } from "./write.ts";

/** Applies what lies between `applied` and `tip`. Returns the files in conflict, if there are any. */
export async function applyWork({ root, applied, tip }: Worktree): Promise<string[] | undefined> {
	const [base, work] = await Promise.all([treeOf(root, applied), treeOf(root, tip)]);
	// Two applies at once would each merge with files that the other is about to change.
	return withFileLock(await gitPath(root, "pi-subagent-apply"), () =>
		withSnapshot(root, [], async (current, index) => {
			const merged = await mergeTrees(root, base, current, work);
			const conflicts = merged.conflicts ?? (await ignoredInTheWay(root, current, merged.tree));
			if (merged.conflicts || conflicts.length > 0) return conflicts;
			await writeTree(root, index, current, merged.tree);
			return undefined;
		}),
	);
}

/** git takes an ignored file to be expendable, and would write over it. */
async function ignoredInTheWay(root: string, current: string, merged: string): Promise<string[]> {
	const added = await changedPaths(root, current, merged, "A");
	const deleted = new Set(await changedPaths(root, current, merged, "D"));
	const blocks = (path: string, needsDirectory: boolean): boolean => {
		if (path === ".") return false;
		if (blocks(posix.dirname(path), true)) return true;
		const stats = deleted.has(path) ? undefined : statIfAny(join(root, path));
		if (!stats?.isDirectory()) return stats !== undefined;
		return !needsDirectory && filesUnder(root, path).some((file) => !deleted.has(file));
	};
	return added.filter((path) => blocks(path, false));
}

function statIfAny(path: string): ReturnType<typeof lstatSync> {
	try {
		return lstatSync(path);
	} catch {
		return undefined;
	}
}

function filesUnder(root: string, directory: string): string[] {
	return readdirSync(join(root, directory), { recursive: true, withFileTypes: true })
		.filter((entry) => !entry.isDirectory())
		.map((entry) =>
			join(entry.parentPath, entry.name)
				.slice(root.length + 1)
				.replaceAll(sep, "/"),
		);
}
