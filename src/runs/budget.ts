/** What the session's subagents have cost. pi's own total is the ledger, so it holds through a restart or a kill. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Spending } from "../protocol/messages.ts";
import { readSettings } from "../settings.ts";
import { sessionCap } from "./endings.ts";
import type { Host } from "./host.ts";

const KIND = "subagent";

export class Budget {
	readonly #host: Host;
	#spent = 0;

	constructor(host: Host, ctx: ExtensionContext) {
		this.#host = host;
		for (const entry of ctx.sessionManager.getEntries()) {
			if (entry.type === "usage" && entry.kind === KIND) this.#spent += entry.usage.cost.total;
		}
	}

	/** Records a response's usage as it happens, and nowhere else, so that it counts once however the run ends. */
	add(handle: string, { provider, id, usage }: Spending): void {
		this.#spent += usage.cost.total || 0;
		this.#host.pi.appendUsage({ kind: KIND, provider, model: id, usage, note: handle });
		this.#host.uplink?.flush();
	}

	/** Why no more may be spent, if that is so. A child hears it from above. */
	exhausted(): string | undefined {
		if (this.#host.uplink) return this.#host.uplink.limit;
		const { maxCostUsd } = readSettings();
		return maxCostUsd > 0 && this.#spent >= maxCostUsd ? sessionCap(maxCostUsd) : undefined;
	}
}
