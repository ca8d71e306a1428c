/** Token counts and costs, and the arithmetic for adding them up. */

import type { z } from "zod";
import { isRecord } from "../util/text.ts";
import type { modelSpendingSchema, tokenUsageSchema, usageTallySchema } from "./schemas.ts";

const TOKEN_KINDS = ["input", "output", "cacheRead", "cacheWrite"] as const;
type ByKind = Record<(typeof TOKEN_KINDS)[number], number>;

/** The token counts and costs from pi's `Usage` type that can be summed over responses. */
export type TokenUsage = z.infer<typeof tokenUsageSchema>;

/** The turns, tokens and cost of one or more calls. The tokens and cost include those of nested runs. */
export type UsageTally = z.infer<typeof usageTallySchema>;

/** The tokens and cost of one response, with the model that they are charged to. */
export type ModelSpending = z.infer<typeof modelSpendingSchema>;

/** Builds a `TokenUsage` field by field. `figure` computes each field, given a function that reads that field. */
function usageFrom(figure: (pick: (usage: unknown) => number) => number): TokenUsage {
	const byKind = (part: (usage: unknown) => unknown): ByKind =>
		Object.fromEntries(TOKEN_KINDS.map((kind) => [kind, figure((usage) => numberAt(part(usage), kind))])) as ByKind;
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

/**
 * Fills in a usage object with 0 for each missing or invalid number. A provider from an extension may omit a number,
 * and the resulting NaN would disable every cost limit.
 */
export const normalizeUsage = (usage: unknown): TokenUsage => usageFrom((pick) => pick(usage));

export const EMPTY_USAGE_TALLY: UsageTally = { turns: 0, usage: normalizeUsage({}) };

export function addUsageTallies(first: UsageTally, second: UsageTally): UsageTally {
	return { turns: first.turns + second.turns, usage: usageFrom((pick) => pick(first.usage) + pick(second.usage)) };
}
