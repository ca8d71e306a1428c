/** Reads turns, tokens and cost from the entries of a pi session. */
import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { ModelRef } from "./model.ts";
import { type ModelSpending, normalizeUsage } from "./usage.ts";

/** Whether a model's reply counts as a turn. A reply that failed or was aborted does not count. */
export const countsAsTurn = ({ stopReason }: AssistantMessage): boolean =>
	stopReason !== "error" && stopReason !== "aborted";

/** The `kind` of the `usage` session entries in which a host records what its subagents cost. */
export const SUBAGENT_USAGE_KIND = "subagent";

export const isSubagentUsageEntry = (entry: SessionEntry): entry is Extract<SessionEntry, { type: "usage" }> =>
	entry.type === "usage" && entry.kind === SUBAGENT_USAGE_KIND;

/**
 * The tokens and cost that a session entry adds to pi's session total, or undefined if it adds nothing. The cost of
 * nested runs is included, because it is stored in `usage` entries.
 *
 * @param model The model to charge for an entry that names no model, such as a compaction.
 */
export function spendingOfSessionEntry(entry: SessionEntry, { provider, id }: ModelRef): ModelSpending | undefined {
	const holder = entry.type === "message" ? entry.message : entry;
	const usage = normalizeUsage("usage" in holder ? holder.usage : undefined);
	if (usage.totalTokens === 0 && usage.cost.total === 0) return undefined;
	const source: Partial<ModelSpending> = "provider" in holder && "model" in holder ? holder : {};
	return { provider: source.provider ?? provider, model: source.model ?? id, usage };
}
