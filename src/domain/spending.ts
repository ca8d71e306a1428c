import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { ModelRef } from "./model.ts";
import { completeUsage, type Spending } from "./usage.ts";

/** A reply that failed or was aborted is no turn. */
export const isTurn = ({ stopReason }: AssistantMessage): boolean => stopReason !== "error" && stopReason !== "aborted";

/** The kind of the `usage` entries in which a host keeps what its subagents cost. */
export const SUBAGENT_USAGE = "subagent";

export const isSubagentUsage = (entry: SessionEntry): entry is Extract<SessionEntry, { type: "usage" }> =>
	entry.type === "usage" && entry.kind === SUBAGENT_USAGE;

/**
 * What an entry adds to pi's own total. Nested runs are among them, as `usage` entries.
 * @param model The one to charge for an entry that names none, such as a compaction.
 */
export function spendingOf(entry: SessionEntry, { provider, id }: ModelRef): Spending | undefined {
	const holder = entry.type === "message" ? entry.message : entry;
	const usage = completeUsage("usage" in holder ? holder.usage : undefined);
	if (usage.totalTokens === 0 && usage.cost.total === 0) return undefined;
	const source: Partial<Spending> = "provider" in holder && "model" in holder ? holder : {};
	return { provider: source.provider ?? provider, model: source.model ?? id, usage };
}
