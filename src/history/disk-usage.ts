/** Measures what the stored sessions, worktrees and recorded changes take on disk. */
import { lstat, readdir } from "node:fs/promises";
import { join } from "node:path";
import { sessionStoreDirectory, worktreesDirectory } from "../store/locations.ts";
import { gitRootOrSelf, realPath } from "../util/paths.ts";
import { formatBytes } from "../util/text.ts";
import { ChangeArchive } from "../workspace/archive/archive.ts";
import { archivesDirectory } from "../workspace/archive/locations.ts";

export async function describeDiskUsage(cwd: string): Promise<string[]> {
	const own = ChangeArchive.forCheckout(realPath(gitRootOrSelf(cwd))).directory;
	const folders = [archivesDirectory(), own, sessionStoreDirectory(), worktreesDirectory()];
	const [archives, ownArchive, sessions, worktrees] = (await Promise.all(folders.map(bytesUnder))).map(formatBytes);
	return [
		`recorded changes: ${archives}, of which this project's archive is ${ownArchive}`,
		`sessions: ${sessions}. /agents prune <days> deletes old ones, with their recorded changes`,
		`worktrees: ${worktrees}. /agents clean removes those that are done with`,
	];
}

/** The bytes that the archives, sessions and worktrees of all projects take together. */
export async function totalStoredBytes(): Promise<number> {
	return sumOf(await Promise.all([archivesDirectory(), sessionStoreDirectory(), worktreesDirectory()].map(bytesUnder)));
}

const sumOf = (sizes: number[]): number => sizes.reduce((sum, bytes) => sum + bytes, 0);

/** What cannot be read, or is deleted meanwhile, counts as nothing. */
async function bytesUnder(path: string): Promise<number> {
	const stats = await lstat(path).catch(() => undefined);
	if (!stats?.isDirectory()) return stats?.size ?? 0;
	const names = await readdir(path).catch(() => []);
	return sumOf(await Promise.all(names.map((name) => bytesUnder(join(path, name)))));
}
