/** Detects when HEAD, a branch or the stash of the user's repository moves, which `undo` does not revert. */
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { tryOrLog } from "../../util/debug.ts";
import { writeFileAtomically } from "../../util/files.ts";
import { oneLine, parseJsonObject } from "../../util/text.ts";
import { gitForRepository, type RepositoryPaths, statSignatureOfFiles } from "../git/repository.ts";

export const HEAD_REF = "HEAD";

/**
 * Resolves with the display names of the git refs (HEAD, branches, the stash) that have moved since the previous call
 * with the same `stateFile`. git is started only if the stat data of the repository's ref files has changed.
 */
export async function detectMovedRefs(repository: RepositoryPaths | undefined, stateFile: string): Promise<string[]> {
	const last = existsSync(stateFile) ? parseJsonObject(readFileSync(stateFile, "utf8")) : undefined;
	const stamp = repository ? tryOrLog("looking at refs", () => stampOfRefs(repository)) : "";
	if (last && last.stamp === stamp) return [];
	const refs = repository ? await readRefs(repository) : {};
	writeFileAtomically(stateFile, JSON.stringify({ stamp, refs }));
	const before: Record<string, unknown> = { ...(last?.refs ?? refs) };
	return Object.keys(repository ? { ...before, ...refs } : {}).filter((name) => before[name] !== refs[name]);
}

/** The commits made on HEAD of the checkout at `root` since `time`, oldest first, each as its short ID and subject. */
export async function listCommitsSince(root: string, time: number): Promise<string[]> {
	const log = [
		"log",
		"--walk-reflogs",
		"--no-show-signature",
		"--max-count=500",
		"--date=unix",
		"--format=%gd %h %gs",
		HEAD_REF,
	];
	const entries = await gitForRepository({ root }).lines(log, { accept: [128] });
	return entries.reverse().flatMap((entry) => {
		const [, seconds, id, subject = ""] =
			/^\S*@\{(\d+)\} (\w+) (?:commit|cherry-pick|revert)[^:]*: (.*)$/.exec(entry) ?? [];
		return Number(seconds) >= Math.floor(time / 1000) ? `${id} ${oneLine(subject, 60)}` : [];
	});
}

/**
 * A stat signature that changes when any ref moves. git updates a branch by renaming a file, which changes the
 * timestamps of the containing folder, so the folders are checked and not each branch's file.
 */
function stampOfRefs({ head, common }: RepositoryPaths): string {
	const heads = join(common, "refs", "heads");
	const entries =
		tryOrLog("listing branches", () => readdirSync(heads, { recursive: true, withFileTypes: true })) ?? [];
	const folders = entries.filter((entry) => entry.isDirectory()).map((entry) => join(entry.parentPath, entry.name));
	const others = ["packed-refs", "logs/refs/stash", "reftable/tables.list"].map((name) => join(common, name));
	return statSignatureOfFiles([head, heads, ...folders, ...others]);
}

async function readRefs(repository: RepositoryPaths): Promise<Record<string, string>> {
	const git = gitForRepository(repository);
	const tolerateDamage = { accept: [1, 128] };
	const [branches, commit, stash] = await Promise.all([
		git.lines(["for-each-ref", "--format=%(objectname) %(refname:lstrip=2)", "refs/heads"], tolerateDamage),
		git.text(["rev-parse", "--quiet", "--verify", HEAD_REF], tolerateDamage),
		git.text(["rev-list", "--walk-reflogs", "refs/stash", "--"], tolerateDamage),
	]);
	const named = branches
		.map((line) => line.split(" "))
		// Skip the branches of subagent worktrees, which other runs create and delete at any time.
		.filter(([, name]) => !/^pi-subagent[/-]/.test(name ?? ""))
		.map(([oid, name]) => [`the branch ${name}`, oid]);
	return {
		[HEAD_REF]: `${readFileSync(repository.head, "utf8")} ${commit}`,
		...Object.fromEntries(named),
		...(stash && { "the stash": stash }),
	};
}
