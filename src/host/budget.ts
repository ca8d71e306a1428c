/** Tracks the total cost of all subagents in the host's session, and checks it against `PI_SUBAGENT_MAX_COST_USD`. */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { resultNoteOf } from "../domain/note.ts";
import type { ModelSpending } from "../domain/usage.ts";
import type { Uplink } from "../protocol/messages.ts";
import { describeCostLimitReached } from "../runs/endings.ts";
import type { Run } from "../runs/run.ts";
import { readEnvSettings } from "../settings.ts";
import { COST_KEY_OF_HOST, SharedLimits } from "../store/shared-limits.ts";
import { errorMessage } from "../util/text.ts";
import { listSubagentSpending, recordSubagentSpending } from "./host-session.ts";

export class SubagentCostBudget {
	readonly limits: SharedLimits;
	/** True while a keeper has runs of this conversation, so that costs have to be exchanged with it. */
	isShared = false;
	readonly #pi: ExtensionAPI;
	readonly #uplink: Uplink | undefined;

	constructor(pi: ExtensionAPI, ctx: ExtensionContext, uplink: Uplink | undefined) {
		this.#pi = pi;
		this.#uplink = uplink;
		this.limits = new SharedLimits(ctx.sessionManager.getSessionId());
		for (const { costKey, usd } of listSubagentSpending(ctx.sessionManager.getEntries()))
			this.limits.addCost(costKey ?? COST_KEY_OF_HOST, usd);
	}

	/**
	 * Adds the cost of one model response to the budget and to pi's own session total, and returns `whyExhausted`. If the
	 * host's session cannot be written, the cost still counts against the limit, and the run's result warns that pi's total
	 * is too low.
	 */
	addSpending(run: Run, spending: ModelSpending): string | undefined {
		this.limits.addCost(COST_KEY_OF_HOST, spending.usage.cost.total);
		try {
			recordSubagentSpending(this.#pi, run.identity.handle, spending);
			this.#uplink?.flush();
		} catch (error) {
			const text = `pi's total lacks some of its cost. ${errorMessage(error)}`;
			run.dispatch({ type: "note", note: resultNoteOf(text, "billing") });
		}
		return this.whyExhausted();
	}

	/**
	 * Returns the reason that no more may be spent on subagents, or undefined while the limit is not reached. A child
	 * does not check the cost itself, and returns the limit that its own host has reported.
	 */
	whyExhausted(): string | undefined {
		if (this.#uplink) return this.#uplink.limit;
		const { maxCostUsd } = readEnvSettings();
		if (maxCostUsd > 0 && this.isShared) this.limits.exchangeCosts();
		return maxCostUsd > 0 && this.limits.totalCostUsd >= maxCostUsd ? describeCostLimitReached(maxCostUsd) : undefined;
	}
}
