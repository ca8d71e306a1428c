/** Sends the host each session entry as soon as it exists, with what it cost and which files were edited. */

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { ModelRef } from "../domain/model.ts";
import { EDIT_TOOLS } from "../domain/tool-kinds.ts";
import type { Spending } from "../protocol/messages.ts";
import { resolveToolPath } from "../util/paths.ts";
import { dollars, jsonLine } from "../util/text.ts";
import type { Scope } from "./bridge.ts";

export function reportSession({ pi, ctx, bridge, job }: Scope): void {
	// pi's context throws after shutdown; the manager itself still answers at exit.
	const { sessionManager, cwd } = ctx;
	let sent = sessionManager.getEntries().findLastIndex((entry) => entry.id === job.lastEntryId) + 1;
	if (job.lastEntryId !== undefined && sent === 0) throw new Error("pi could not load the stored session.");
	let hasBegun = false;
	let cost = 0;

	bridge.flush = () => {
		for (const entry of sessionManager.getEntries().slice(sent)) {
			sent++;
			bridge.sendText("transcript", jsonLine(entry));
			const message = entry.type === "message" ? entry.message : undefined;
			if (message?.role === "user" && !hasBegun) bridge.send({ type: "begun" });
			hasBegun ||= message?.role === "user";
			if (message?.role === "assistant" && !["error", "aborted"].includes(message.stopReason))
				bridge.send({ type: "turn" });

			const spending = spendingOf(entry, job.model);
			if (!spending?.usage.totalTokens && !spending?.usage.cost.total) continue;
			bridge.send({ type: "spent", spending });
			cost += spending.usage.cost.total;
			if (job.maxCostUsd !== undefined && cost >= job.maxCostUsd) {
				bridge.reachLimit(`It reached its limit of ${dollars(job.maxCostUsd)} (maxCostUsd).`);
			}
		}
	};

	// pi adds the entry after the handlers of this event have run.
	pi.on("message_end", () => void setImmediate(bridge.flush));
	pi.on("session_compact", () => bridge.flush());
	pi.on("session_shutdown", async () => void (await bridge.sync()));
	// No tool acts before the message that asked for it is on disk.
	pi.on("tool_call", async () =>
		(await bridge.sync()) ? undefined : { block: true, terminate: true, reason: "Not run: the host ended the run." },
	);
	pi.on("tool_result", ({ toolName, input, isError }) => {
		if (!isError && EDIT_TOOLS.includes(toolName) && typeof input.path === "string") {
			bridge.send({ type: "edited", path: resolveToolPath(input.path, cwd) });
		}
	});
}

/** The entries that pi's own total counts. Nested runs are among them, as `usage` entries. */
function spendingOf(entry: SessionEntry, model: ModelRef): Spending | undefined {
	const holder = entry.type === "message" ? entry.message : entry;
	if (!("usage" in holder) || !holder.usage) return undefined;
	const source = "provider" in holder ? { provider: holder.provider, id: holder.model } : model;
	return { ...source, usage: holder.usage };
}
