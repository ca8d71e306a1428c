/** Tracks the total cost of all subagents in the host's session, and checks it against `PI_SUBAGENT_MAX_COST_USD`. */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { resultNoteOf } from "../domain/note.ts";
import type { ModelSpending } from "../domain/usage.ts";
import type { Uplink } from "../protocol/messages.ts";
import { describeCostLimitReached } from "../runs/endings.ts";
import type { Run } from "../runs/run.ts";
import { readEnvSettings } from "../settings.ts";
import { errorMessage } from "../util/text.ts";
import { recordSubagentSpending, totalSubagentCostUsd } from "./host-session.ts";

export class SubagentCostBudget {
	readonly #pi: ExtensionAPI;
	readonly #uplink: Uplink | undefined;
	#spentUsd: number;

	constructor(pi: ExtensionAPI, ctx: ExtensionContext, uplink: Uplink | undefined) {
		this.#pi = pi;
		this.#uplink = uplink;
		this.#spentUsd = totalSubagentCostUsd(ctx);
	}

	/**
	 * Adds the cost of one model response to the budget and to pi's own session total. If the host's session cannot be
	 * written, the cost still counts against the limit, and the run's result warns that pi's total is too low.
	 */
	addSpending(run: Run, spending: ModelSpending): void {
		this.#spentUsd += spending.usage.cost.total;
		try {
			recordSubagentSpending(this.#pi, run.identity.handle, spending);
			this.#uplink?.flush();
		} catch (error) {
			const text = `pi's total lacks some of its cost. ${errorMessage(error)}`;
			run.dispatch({ type: "note", note: resultNoteOf(text, "billing") });
		}
	}

	/**
	 * Returns the reason that no more may be spent on subagents, or undefined while the limit is not reached. A child
	 * does not check the cost itself, and returns the limit that its own host has reported.
	 */
	whyExhausted(): string | undefined {
		if (this.#uplink) return this.#uplink.limit;
		const { maxCostUsd } = readEnvSettings();
		return maxCostUsd > 0 && this.#spentUsd >= maxCostUsd ? describeCostLimitReached(maxCostUsd) : undefined;
	}
}
