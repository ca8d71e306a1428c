/** Finds the most likely intended spelling of a mistyped name, for typo checks and "did you mean" messages. */
import { requireLazily } from "../../util/lazy.ts";

/** Returns the candidate with the smallest edit distance from `name`, or undefined if that exceeds `maxDistance`. */
export function findClosestSpelling(
	name: string,
	candidates: readonly string[],
	maxDistance = Number.POSITIVE_INFINITY,
): string | undefined {
	// Length alone rules out most candidates, and if none is left the Levenshtein library need not be loaded.
	const plausible = candidates.filter((candidate) => Math.abs(candidate.length - name.length) <= maxDistance);
	if (plausible.length === 0) return undefined;
	const { distance } = requireLazily<typeof import("fastest-levenshtein")>("fastest-levenshtein");
	const edits = (candidate: string): number => distance(name.toLowerCase(), candidate.toLowerCase());
	const best = plausible.reduce((a, b) => (edits(b) < edits(a) ? b : a));
	return edits(best) <= maxDistance ? best : undefined;
}

/** Whether `name` is `other` with two neighbouring letters swapped. That is one slip, but two edits by Levenshtein. */
export const hasSwappedLetters = (name: string, other: string): boolean =>
	[...name].some((letter, at) => name.slice(0, at) + name[at + 1] + letter + name.slice(at + 2) === other);
