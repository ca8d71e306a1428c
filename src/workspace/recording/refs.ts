/** Notices when HEAD, a branch or the stash moves. */
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { attempt } from "../../util/debug.ts";
import { replaceFile } from "../../util/files.ts";
import { parseRecord } from "../../util/text.ts";
import { gitOf, type Repository, stampOf } from "../git/repository.ts";

export const HEAD = "HEAD";

/** What has moved since the last call with the same `memoryFile`. git runs only if one of its files has changed. */
export async function movedRefs(repository: Repository | undefined, memoryFile: string): Promise<string[]> {
	const last = existsSync(memoryFile) ? parseRecord(readFileSync(memoryFile, "utf8")) : undefined;
	const stamp = repository ? attempt("looking at refs", () => stampOfRefs(repository)) : "";
	if (last && last.stamp === stamp) return [];
	const refs = repository ? await readRefs(repository) : {};
	replaceFile(memoryFile, JSON.stringify({ stamp, refs }));
	const before: Record<string, unknown> = { ...(last?.refs ?? refs) };
	return Object.keys(repository ? { ...before, ...refs } : {}).filter((name) => before[name] !== refs[name]);
}

/** git writes a ref by a rename, which changes its folder. */
function stampOfRefs({ head, common }: Repository): string {
	const heads = join(common, "refs", "heads");
	const entries = attempt("listing branches", () => readdirSync(heads, { recursive: true, withFileTypes: true })) ?? [];
	const folders = entries.filter((entry) => entry.isDirectory()).map((entry) => join(entry.parentPath, entry.name));
	const others = ["packed-refs", "logs/refs/stash", "reftable/tables.list"].map((name) => join(common, name));
	return stampOf([head, heads, ...folders, ...others]);
}

async function readRefs(repository: Repository): Promise<Record<string, string>> {
	const git = gitOf(repository);
	const damaged = { accept: [1, 128] };
	const [branches, commit, stash] = await Promise.all([
		git.lines(["for-each-ref", "--format=%(objectname) %(refname:lstrip=2)", "refs/heads"], damaged),
		git.text(["rev-parse", "--quiet", "--verify", HEAD], damaged),
		git.text(["rev-list", "--walk-reflogs", "refs/stash", "--"], damaged),
	]);
	const named = branches
		.map((line) => line.split(" "))
		// Those of worktrees come and go with other runs.
		.filter(([, name]) => !/^pi-subagent[/-]/.test(name ?? ""))
		.map(([oid, name]) => [`the branch ${name}`, oid]);
	return {
		[HEAD]: `${readFileSync(repository.head, "utf8")} ${commit}`,
		...Object.fromEntries(named),
		...(stash && { "the stash": stash }),
	};
}
