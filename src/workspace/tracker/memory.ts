/** What a tracker knows from its last scan that its git index cannot hold. It is a cache, and may be deleted. */
import { existsSync, readFileSync } from "node:fs";
import { attempt } from "../../util/debug.ts";
import type { RawPath } from "../git/raw-paths.ts";
import type { Repository } from "../git/repository.ts";

const VERSION = 1;
/** A stamp that equals no other. */
export const UNJUDGED = "?";

export interface Memory {
	version: number;
	id: string;
	root: string;
	repository?: Repository;
	/** Those of the ignore rules and of the repository's index, when `ignored` was judged. */
	stamps: { rules: string; tracked: string };
	/** The rules have changed since the index was last cleared of what they ignore. */
	mayKnowIgnored: boolean;
	/** The permissions that most files have, with the executable bits on, and the modes of the files that differ. */
	usual: number;
	modes: [RawPath, number][];
	/** Each with its permissions and its signature. The top is "". */
	folders: [RawPath, number, string][];
	ignored: RawPath[];
	/** What tells each of the ignored paths from all others, wherever it is moved. */
	identities: [string, RawPath][];
	/** Each `.git`, of which only the coming and going is noticed. */
	gitDirectories: RawPath[];
	/** New folders that were passed over because of a limit. */
	excess: RawPath[];
	/** Files that are too large or cannot be read, with their signatures. */
	skipped: [RawPath, string][];
	/** git compares times by the second, so it would miss a `chmod` of these. */
	recent: RawPath[];
}

export function blankMemory(root: string): Memory {
	const lists = {
		modes: [],
		folders: [],
		ignored: [],
		excess: [],
		gitDirectories: [],
		identities: [],
		skipped: [],
		recent: [],
	};
	return {
		version: VERSION,
		id: "",
		root,
		stamps: { rules: UNJUDGED, tracked: UNJUDGED },
		mayKnowIgnored: false,
		usual: 0,
		...lists,
	};
}

export function readMemory(path: string): Memory | undefined {
	if (!existsSync(path)) return undefined;
	const memory = attempt(`reading ${path}`, (): Memory => JSON.parse(readFileSync(path, "utf8")));
	return memory?.version === VERSION ? memory : undefined;
}
