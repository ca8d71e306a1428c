/** Works out how a directory's present files take some changes, without writing any. */
import { readdirSync } from "node:fs";
import { childOf, foldersAbove, onDisk, type RawPath } from "../git/raw-paths.ts";
import type { Archive } from "./archive.ts";
import { type Change, type Entry, endToEnd, type FolderChange, isRealChange } from "./change.ts";
import { mergeChanges, THEIRS } from "./merge.ts";
import { readFiles, statInside } from "./read.ts";
import type { Update } from "./write.ts";

export interface Wanted {
	/** Merged one after another. */
	layers: Change[][];
	folders: FolderChange[];
	/** Files of the directory that a changed one may have been renamed to. */
	newcomers?: RawPath[];
	/** Files of the directory that are not to be read. A new file at such a path is a conflict. */
	secrets?: Set<RawPath>;
	/** The name of the changes' side in a conflict. */
	label?: string;
}

export interface PlannedUpdate extends Update {
	/** If there are any, the changes put markers in them or set a version aside. */
	conflicts: RawPath[];
	/** Files that take a change in the place of one that was renamed. */
	followed: RawPath[];
}

export async function planUpdate(archive: Archive, root: string, wanted: Wanted): Promise<PlannedUpdate> {
	const { layers, folders, newcomers = [], secrets, label = THEIRS } = wanted;
	const byPath = Map.groupBy(layers.flat(), ({ path }) => path);
	const reading = await readFiles(
		archive,
		root,
		[...byPath.keys(), ...newcomers].filter((path) => !secrets?.has(path)),
	);
	const files = new Map(reading.files);
	const steps: Change[][] = [];
	const conflicts: RawPath[][] = [];
	for (const layer of layers) {
		const paths = [...layer.map(({ path }) => path), ...newcomers];
		const ours = new Map(paths.flatMap((path) => present(path, files.get(path))));
		const merged = await mergeChanges(archive, layer, ours, label);
		for (const { path, after } of merged.changes) after ? files.set(path, after) : files.delete(path);
		steps.push(merged.changes);
		conflicts.push(merged.conflicts);
	}
	const placed = avoidObstacles(root, endToEnd(steps.flat()).filter(isRealChange), label);
	// The file is not one of the changes', or the changes only create it and it gets other bytes than theirs.
	const isFollowed = ({ path, before, after }: Change): boolean => {
		const own = byPath.get(path);
		return own
			? !before && own.every((change) => !change.before && change.after?.oid !== after?.oid)
			: before !== undefined;
	};
	return {
		root,
		folders,
		reading,
		changes: placed.changes,
		followed: placed.changes.filter(isFollowed).map(({ path }) => path),
		conflicts: [...new Set([...conflicts.flat(), ...placed.blocked])],
	};
}

const present = (path: RawPath, entry: Entry | undefined): [RawPath, Entry][] => (entry ? [[path, entry]] : []);

/** A new file cannot go where a folder with files is, or under a file or a link. It goes beside that. */
function avoidObstacles(root: string, changes: Change[], label: string): { changes: Change[]; blocked: RawPath[] } {
	const removed = new Set(changes.filter(({ after }) => !after).map(({ path }) => path));
	const keepsFiles = (path: RawPath): boolean => {
		const stats = statInside(root, path);
		if (!stats?.isDirectory()) return stats !== undefined && !removed.has(path);
		return readdirSync(onDisk(root, path), "latin1").some((name) => keepsFiles(childOf(path, name)));
	};
	const written = new Set(changes.filter(({ after }) => after).map(({ path }) => path));
	const willBeFile = (path: RawPath): boolean =>
		statInside(root, path)?.isDirectory()
			? written.has(path) && !keepsFiles(path)
			: written.has(path) || keepsFiles(path);
	const obstacleOf = (path: RawPath): RawPath | undefined =>
		foldersAbove(path).find(willBeFile) ?? [path].find(keepsFiles);

	const blocked = new Set<RawPath>();
	const placed = changes.map((change) => {
		const obstacle = change.before ? undefined : obstacleOf(change.path);
		if (obstacle === undefined) return change;
		blocked.add(obstacle);
		let aside = `${obstacle}~${label}`;
		while (statInside(root, aside)) aside += `~${label}`;
		return { ...change, path: aside + change.path.slice(obstacle.length) };
	});
	return { changes: placed, blocked: [...blocked] };
}
