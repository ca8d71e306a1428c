/** Sends the host each session entry as soon as it exists, with what it cost and which files were edited. */
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { isTurn, spendingOf } from "../../domain/spending.ts";
import { EDIT_TOOLS } from "../../domain/tool-kinds.ts";
import { addTallies, NO_TALLY } from "../../domain/usage.ts";
import { resolveToolPath } from "../../util/paths.ts";
import { dollars, jsonLine } from "../../util/text.ts";
import { abortIfStopped, type Scope } from "../scope.ts";

/** @param lastEntryId The last entry that the store already has. */
export function reportSession({ pi, ctx, link, job }: Scope, lastEntryId: string | undefined): void {
	// pi's context throws after shutdown; the manager itself still answers at exit.
	const { sessionManager, cwd } = ctx;
	let sent = sessionManager.getEntries().findLastIndex((entry) => entry.id === lastEntryId) + 1;
	if (lastEntryId !== undefined && sent === 0) throw new Error("pi could not load the stored session.");
	let hasTask = false;
	let tally = NO_TALLY;

	const report = (entry: SessionEntry): void => {
		link.sendEntry(jsonLine(entry));
		const message = entry.type === "message" ? entry.message : undefined;
		if (message?.role === "user" && !hasTask) link.report({ type: "got_task", entryId: entry.id });
		hasTask ||= message?.role === "user";

		const turns = Number(message?.role === "assistant" && isTurn(message));
		const spending = spendingOf(entry, job.model);
		if (turns === 0 && !spending) return;
		tally = addTallies(tally, { turns, usage: spending?.usage ?? NO_TALLY.usage });
		link.report({ type: "tally", tally, entryId: entry.id });
		if (spending) link.send({ type: "spent", spending });
		if (job.maxCostUsd !== undefined && tally.usage.cost.total >= job.maxCostUsd) {
			link.reachLimit(`It reached its limit of ${dollars(job.maxCostUsd)} (maxCostUsd).`);
		}
	};
	link.flush = () => {
		if (link.hasSettled) return;
		const entries = sessionManager.getEntries().slice(sent);
		sent += entries.length;
		for (const entry of entries) report(entry);
	};

	// pi adds a message's entry only after the handlers of `message_end`. One of these events is the next after that.
	pi.on("message_start", link.flush);
	pi.on("context_with_system", link.flush);
	pi.on("tool_execution_start", link.flush);
	pi.on("agent_end", link.flush);
	pi.on("session_before_compact", link.flush);
	pi.on("session_compact", link.flush);
	pi.on("turn_start", async () => void (hasTask && (await abortIfStopped({ link, ctx }))));
	// No tool acts before the message that asked for it is on disk.
	pi.on("tool_call", async () =>
		(await link.sync()) ? undefined : { block: true, terminate: true, reason: "Not run: the host ended the run." },
	);
	pi.on("tool_result", ({ toolName, input, isError }) => {
		if (!isError && EDIT_TOOLS.includes(toolName) && typeof input.path === "string") {
			link.report({ type: "edited", path: resolveToolPath(input.path, cwd) });
		}
	});
}
