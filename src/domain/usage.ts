import { isRecord } from "../util/text.ts";

const KINDS = ["input", "output", "cacheRead", "cacheWrite"] as const;
type ByKind = Record<(typeof KINDS)[number], number>;

/** The figures of pi's `Usage` that add up. */
export type Usage = ByKind & { totalTokens: number; cost: ByKind & { total: number } };

/** What some calls have used, nested runs included. */
export interface Tally {
	turns: number;
	usage: Usage;
}

export interface Spending {
	provider: string;
	model: string;
	usage: Usage;
}

function usageFrom(figure: (pick: (usage: unknown) => number) => number): Usage {
	const byKind = (part: (usage: unknown) => unknown): ByKind =>
		Object.fromEntries(KINDS.map((kind) => [kind, figure((usage) => numberAt(part(usage), kind))])) as ByKind;
	const costOf = (usage: unknown): unknown => (isRecord(usage) ? usage.cost : undefined);
	return {
		...byKind((usage) => usage),
		totalTokens: figure((usage) => numberAt(usage, "totalTokens")),
		cost: { ...byKind(costOf), total: figure((usage) => numberAt(costOf(usage), "total")) },
	};
}

function numberAt(holder: unknown, key: string): number {
	const value = isRecord(holder) ? holder[key] : undefined;
	return typeof value === "number" && Number.isFinite(value) ? value : 0;
}

/** A provider from an extension may leave a figure out. It counts as nothing, since NaN would turn every cap off. */
export const completeUsage = (usage: unknown): Usage => usageFrom((pick) => pick(usage));

export const NO_TALLY: Tally = { turns: 0, usage: completeUsage({}) };

export function addTallies(first: Tally, second: Tally): Tally {
	return { turns: first.turns + second.turns, usage: usageFrom((pick) => pick(first.usage) + pick(second.usage)) };
}
