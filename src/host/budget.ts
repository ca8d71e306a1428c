/** The cap on what all subagents of the host's session may cost. */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { noteOf } from "../domain/note.ts";
import type { Spending } from "../domain/usage.ts";
import type { Uplink } from "../protocol/messages.ts";
import { sessionCap } from "../runs/endings.ts";
import type { Run } from "../runs/run.ts";
import { readSettings } from "../settings.ts";
import { errorMessage } from "../util/text.ts";
import { recordSpending, spentOnSubagents } from "./host-session.ts";

export class Budget {
	readonly #pi: ExtensionAPI;
	readonly #uplink: Uplink | undefined;
	#spentUsd: number;

	constructor(pi: ExtensionAPI, ctx: ExtensionContext, uplink: Uplink | undefined) {
		this.#pi = pi;
		this.#uplink = uplink;
		this.#spentUsd = spentOnSubagents(ctx);
	}

	/** If the host's session cannot be written, the run's result says so, and the cap still counts the cost. */
	add(run: Run, spending: Spending): void {
		this.#spentUsd += spending.usage.cost.total;
		try {
			recordSpending(this.#pi, run.identity.handle, spending);
			this.#uplink?.flush();
		} catch (error) {
			const text = `pi's total lacks some of its cost. ${errorMessage(error)}`;
			run.dispatch({ type: "note", note: noteOf(text, "billing") });
		}
	}

	/** Why no more may be spent, if that is so. A child hears it from above. */
	exhausted(): string | undefined {
		if (this.#uplink) return this.#uplink.limit;
		const { maxCostUsd } = readSettings();
		return maxCostUsd > 0 && this.#spentUsd >= maxCostUsd ? sessionCap(maxCostUsd) : undefined;
	}
}
