/** Sends the host each session entry as soon as it exists, along with the run's cost and the files that it edited. */
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { countsAsTurn, spendingOfSessionEntry } from "../../domain/spending.ts";
import { EDIT_TOOLS } from "../../domain/tool-kinds.ts";
import { addUsageTallies, EMPTY_USAGE_TALLY } from "../../domain/usage.ts";
import { resolveToolPath } from "../../rules/tool-paths.ts";
import { formatDollars, jsonLine } from "../../util/text.ts";
import { abortIfRunStopped, type BridgeContext } from "../bridge-context.ts";

/**
 * Streams new session entries to the host, and holds each tool call and turn until the host has stored all before it.
 * @param lastEntryId The last entry that the host has already stored. Only later entries are sent.
 */
export function reportSessionEntries(
	{ pi, ctx, link, job, executor }: BridgeContext,
	lastEntryId: string | undefined,
): void {
	// pi's `ctx` throws after shutdown, but the session manager still works in the exit handler, so it is read here.
	const { sessionManager, cwd } = ctx;
	let sentCount = sessionManager.getEntries().findLastIndex((entry) => entry.id === lastEntryId) + 1;
	if (lastEntryId !== undefined && sentCount === 0) throw new Error("pi could not load the stored session.");
	let hasTask = false;
	let tally = EMPTY_USAGE_TALLY;

	const report = (entry: SessionEntry): void => {
		link.sendEntry(jsonLine(entry));
		const message = entry.type === "message" ? entry.message : undefined;
		if (message?.role === "user" && !hasTask) link.report({ type: "got_task", entryId: entry.id });
		hasTask ||= message?.role === "user";

		const turns = Number(message?.role === "assistant" && countsAsTurn(message));
		const spending = spendingOfSessionEntry(entry, job.model);
		if (turns === 0 && !spending) return;
		tally = addUsageTallies(tally, { turns, usage: spending?.usage ?? EMPTY_USAGE_TALLY.usage });
		link.report({ type: "tally", tally, entryId: entry.id });
		if (spending) link.send({ type: "spent", spending });
		if (job.maxCostUsd !== undefined && tally.usage.cost.total + (job.used?.costUsd ?? 0) >= job.maxCostUsd) {
			link.reachLimit(`It reached its limit of ${formatDollars(job.maxCostUsd)} (maxCostUsd).`);
		}
	};
	link.flush = () => {
		if (link.hasSettled) return;
		const entries = sessionManager.getEntries().slice(sentCount);
		sentCount += entries.length;
		for (const entry of entries) report(entry);
	};

	// pi appends a message's session entry only after the `message_end` handlers have run. One of the events below always
	// comes next, so new entries are sent to the host on each of them.
	pi.on("message_start", link.flush);
	pi.on("context_with_system", link.flush);
	pi.on("tool_execution_start", link.flush);
	pi.on("agent_end", link.flush);
	pi.on("session_before_compact", link.flush);
	pi.on("session_compact", link.flush);
	pi.on("turn_start", async () => void (hasTask && (await abortIfRunStopped({ link, ctx }))));
	// A tool call runs only after the host has stored the assistant message that asked for it.
	pi.on("tool_call", async () =>
		(await link.sync()) ? undefined : { block: true, terminate: true, reason: "Not run: the host ended the run." },
	);
	pi.on("tool_result", async ({ toolName, input, isError }) => {
		if (!isError && EDIT_TOOLS.includes(toolName) && typeof input.path === "string") {
			link.report({ type: "edited", path: await resolveToolPath(toolName, input.path, cwd, executor.hasEntry) });
		}
	});
}
