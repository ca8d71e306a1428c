/** What a tracker knows from its last scan that its git index cannot hold. It is a cache, and may be deleted. */
import { constants, readFileSync, type Stats } from "node:fs";
import { attempt } from "../../util/debug.ts";
import { EMPTY_TREE } from "../archive/archive.ts";
import { isLink } from "../archive/change.ts";
import { type RawPath, signatureOf } from "../git/raw-paths.ts";

const VERSION = 1;

export interface Memory {
	version: number;
	id: string;
	root: string;
	tree: string;
	/** The signature of the index when it was `tree`. Another means that a scan was cut short. */
	index: string;
	/** Those of the ignore rules and of the repository's index, when `ignored` was judged. */
	stamps: { rules: string; tracked: string };
	/** The permissions that most files have, with the executable bits on, and the modes of the files that differ. */
	usual: number;
	modes: [RawPath, number][];
	/** Each with its permissions and its signature. The top is "". */
	folders: [RawPath, number, string][];
	ignored: RawPath[];
	/** New folders that were passed over because of a limit. */
	excess: RawPath[];
	/** Files that are too large or cannot be read, with their signatures. */
	skipped: [RawPath, string][];
	/** git compares times by the second, so it would miss a `chmod` of these. */
	recent: RawPath[];
}

export function blankMemory(root: string): Memory {
	const lists = { modes: [], folders: [], ignored: [], excess: [], skipped: [], recent: [] };
	return {
		version: VERSION,
		id: "",
		root,
		tree: EMPTY_TREE,
		index: "",
		stamps: { rules: "?", tracked: "?" },
		usual: 0,
		...lists,
	};
}

export function readMemory(path: string): Memory | undefined {
	const memory = attempt(`reading ${path}`, (): Memory => JSON.parse(readFileSync(path, "utf8")));
	return memory?.version === VERSION ? memory : undefined;
}

/** The mode of a file that has the usual permissions. */
export function usualMode(usual: number, mode: number): number {
	return isLink(mode) ? mode : constants.S_IFREG | (mode & 0o100 ? usual : usual & 0o666);
}

export function commonestPermissions(files: Iterable<Stats>): number {
	const groups = [...Map.groupBy(files, ({ mode }) => mode & 0o666)];
	const [plain = 0o644] = groups.sort(([, one], [, other]) => other.length - one.length)[0] ?? [];
	return plain | 0o100 | ((plain & 0o044) >> 2);
}

/** Empty for a folder that changed so lately that another change could get the same time. */
export function folderSignature(stats: Stats, lookedAt: number): string {
	const resolutionMs = stats.ctimeMs % 1000 === 0 ? 2000 : 20;
	return lookedAt - stats.ctimeMs > resolutionMs ? signatureOf(stats) : "";
}
