/** Follows ignored files and folders, whose bytes are not kept, when a command moves them or a folder above them. */
import { attempt } from "../../util/debug.ts";
import type { Move } from "../archive/change.ts";
import { type RawPath, statAt } from "../git/raw-paths.ts";
import type { Memory } from "./memory.ts";

/** The system gives the inode of a deleted file to the next, but not its time of birth. */
function identityOf(root: string, path: RawPath): string | undefined {
	const stats = attempt("looking at an ignored path", () => statAt(root, path));
	return stats?.birthtimeMs ? `${stats.ino} ${stats.birthtimeMs}` : undefined;
}

export function identitiesOf(root: string, paths: RawPath[]): Memory["identities"] {
	return paths.flatMap((path) => {
		const identity = identityOf(root, path);
		return identity ? [[identity, path]] : [];
	});
}

export class IgnoredMoves {
	readonly found: Move[] = [];
	readonly #root: string;
	readonly #departed: Map<string, RawPath>;

	constructor({ root, identities }: Memory, isWatching: boolean) {
		this.#root = root;
		this.#departed = new Map(
			isWatching ? identities.filter(([identity, path]) => identityOf(root, path) !== identity) : [],
		);
	}

	hasArrivedAt(to: RawPath): boolean {
		const from = this.#departed.size > 0 ? this.#departed.get(identityOf(this.#root, to) ?? "") : undefined;
		if (from !== undefined) this.found.push({ from, to });
		return from !== undefined;
	}
}
