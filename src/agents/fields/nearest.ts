import { requireLibrary } from "../../util/lazy.ts";

/** The candidate that takes the fewest edits to reach from `name`, if that is at most `most`. */
export function nearest(
	name: string,
	candidates: readonly string[],
	most = Number.POSITIVE_INFINITY,
): string | undefined {
	// Most comparisons fail on length alone, and then the library need not load.
	const plausible = candidates.filter((candidate) => Math.abs(candidate.length - name.length) <= most);
	if (plausible.length === 0) return undefined;
	const { distance } = requireLibrary<typeof import("fastest-levenshtein")>("fastest-levenshtein");
	const edits = (candidate: string): number => distance(name.toLowerCase(), candidate.toLowerCase());
	const best = plausible.reduce((a, b) => (edits(b) < edits(a) ? b : a));
	return edits(best) <= most ? best : undefined;
}
