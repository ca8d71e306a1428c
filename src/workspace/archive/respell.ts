/** Fits the paths of changes to a directory whose file system takes several spellings for one name. */
import { tryOrLog } from "../../util/debug.ts";
import { joinRawPath, type RawPath, rawPathBasename, withNameOnDisk } from "../git/raw-paths.ts";
import type { FolderChange, PathBeforeAfter, TreeEntryChange } from "./change.ts";

/**
 * Gives each changed path the spelling that it has on disk. A change to `readme.md` then merges or conflicts with an
 * existing `README.md`, instead of overwriting it. A name that the changes themselves rename keeps both spellings.
 */
export function matchChangePathsToDiskSpelling(
	root: string,
	layers: TreeEntryChange[][],
	folders: FolderChange[],
): { layers: TreeEntryChange[][]; folders: FolderChange[] } {
	const named = new Set([...layers.flat(), ...folders].map(({ path }) => path));
	const respellPath = (path: RawPath): RawPath => {
		let [onDisk, respelt] = ["", ""];
		for (const name of path.split("/")) {
			const asked = joinRawPath(onDisk, name);
			onDisk = tryOrLog("looking at a file", () => withNameOnDisk(root, asked)) ?? asked;
			respelt = joinRawPath(respelt, named.has(onDisk) ? name : rawPathBasename(onDisk));
		}
		return respelt;
	};
	const respell = <Side>(change: PathBeforeAfter<Side>): PathBeforeAfter<Side> => ({
		...change,
		path: respellPath(change.path),
	});
	return { layers: layers.map((layer) => layer.map(respell)), folders: folders.map(respell) };
}
