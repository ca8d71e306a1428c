/** Finds the changes of a run that are in a commit on HEAD already, so that `undo` can warn that the commit stays. */

import { existsSync } from "node:fs";
import { join } from "node:path";
import { logDebugError } from "../../util/debug.ts";
import { gitModeOf, type TreeEntryChange } from "../archive/change.ts";
import { mergeChanges } from "../archive/merge.ts";
import type { Git } from "../git/git.ts";
import { type RawPath, rawToText } from "../git/raw-paths.ts";
import { gitForRepository } from "../git/repository.ts";
import { changeLayersOf, createPathFormatter, type StepHistory } from "../recording/history.ts";

/** How many changed files are compared with HEAD. Each costs several git commands. */
const MAX_MERGED_FILES = 20;

/** Lists, for display relative to `base`, the files whose recorded changes a later commit on HEAD has. */
export async function listCommittedFiles(histories: StepHistory[], base: string): Promise<string[]> {
	const files: string[] = [];
	for (const history of histories.filter(({ timeline }) => existsSync(join(timeline.root, ".git")))) {
		const paths = await committedPathsOf(history).catch((error: unknown) => logDebugError("reading commits", error));
		files.push(...(paths ?? []).map(createPathFormatter(history.timeline.root, base)));
	}
	return files;
}

async function committedPathsOf(history: StepHistory): Promise<RawPath[]> {
	const { timeline, steps } = history;
	const net = changeLayersOf(steps).flat();
	if (net.length === 0) return [];
	const git = gitForRepository(timeline);
	// A step is timed at its end, and the command may have made its commit some time before that.
	const since = `--max-age=${Math.floor((steps[0]?.at ?? 0) / 1000) - 3600}`;
	const log = ["log", since, "--format=", "--name-only", "--no-renames", "--no-show-signature", "-z", "HEAD"];
	const inCommits = new Set(await git.list(log, { accept: [128] }));
	const candidates = net.filter(({ path }) => inCommits.has(path));
	const committed: RawPath[] = [];
	for (const change of candidates.slice(0, MAX_MERGED_FILES))
		if (await isInHead(git, history, change)) committed.push(change.path);
	return [...new Set(committed)];
}

async function isInHead(git: Git, { timeline: { archive } }: StepHistory, change: TreeEntryChange): Promise<boolean> {
	const name = `HEAD:${rawToText(change.path)}`;
	const exists = (await git.resolve(name)) !== undefined;
	if (!exists || !change.after) return !exists && !change.after;
	if (change.before?.oid === change.after.oid) {
		// Only the mode has changed, so HEAD has the same content whether or not the change was committed.
		const [modeInHead] = (await git.text(["ls-tree", "HEAD", "--", `:(literal)${rawToText(change.path)}`])).split(" ");
		return modeInHead === gitModeOf(change.after.mode) && modeInHead !== gitModeOf(change.before.mode);
	}
	const input = await git.raw(["cat-file", "--filters", name]);
	const inHead = { ...change.after, oid: await archive.git.text(["hash-object", "-w", "--stdin"], { input }) };
	const { changes, conflicts } = await mergeChanges(archive, [change], new Map([[change.path, inHead]]));
	return changes.length + conflicts.length === 0;
}
