/** The cap on what all subagents of the host's session may cost. */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Spending } from "../domain/usage.ts";
import type { Uplink } from "../protocol/messages.ts";
import { sessionCap } from "../runs/endings.ts";
import { readSettings } from "../settings.ts";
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

	/** Throws if the host's session cannot be written. The cap counts the cost even then. */
	add(handle: string, spending: Spending): void {
		this.#spentUsd += spending.usage.cost.total;
		recordSpending(this.#pi, handle, spending);
		this.#uplink?.flush();
	}

	/** Why no more may be spent, if that is so. A child hears it from above. */
	exhausted(): string | undefined {
		if (this.#uplink) return this.#uplink.limit;
		const { maxCostUsd } = readSettings();
		return maxCostUsd > 0 && this.#spentUsd >= maxCostUsd ? sessionCap(maxCostUsd) : undefined;
	}
}
