/**
 * The `/agents prune <days>` command, which deletes old subagent sessions. Nothing is deleted without the user's
 * confirmation, and sessions with unapplied changes need a separate confirmation.
 */

import { basename } from "node:path";
import { totalStoredBytes } from "../../history/disk-usage.ts";
import {
	deletePrunableSession,
	findPrunableSessions,
	type PrunableSession,
	pruneUnusedArchiveData,
} from "../../history/prune.ts";
import type { Host } from "../../host/host.ts";
import { errorMessage, formatBytes, formatTimeAgo, oneLine, pluralize } from "../../util/text.ts";
import { askYesOrNo } from "../confirm.ts";

export async function handlePruneCommand({ ctx, runs }: Host, days: string): Promise<string> {
	if (!/^\d+(\.\d+)?$/.test(days))
		throw new Error("Usage: /agents prune <days>. It offers to delete sessions not used for that many days.");
	const old = await findPrunableSessions(Number(days));
	const age = `not used for ${pluralize(Number(days), "day")}`;
	const bytesBefore = await totalStoredBytes();
	// A run that is going may have stored more meanwhile than was deleted.
	const freed = async (): Promise<string> => formatBytes(Math.max(0, bytesBefore - (await totalStoredBytes())));
	if (old.length === 0) {
		await pruneUnusedArchiveData();
		return `No subagent session is that old. Tidying the archives freed ${await freed()}.`;
	}
	if (!ctx.hasUI)
		throw new Error(
			`Found ${pluralize(old.length, "session")} ${age}, and deleted none. Run this in an interactive pi, which can ask you first.`,
		);

	const withWork = old.filter((session) => session.unappliedWork);
	const withoutWork = old.filter((session) => !session.unappliedWork);
	const describe = (session: PrunableSession): string => describeSession(session, runs.find(session.id)?.handle);
	const ask = (title: string, effect: string, sessions: PrunableSession[]): Promise<boolean> =>
		askYesOrNo(ctx, title, [effect, ...sessions.toReversed().map(describe)], "No");
	const title = `Delete ${pluralize(withoutWork.length, "subagent session")} ${age}?`;
	if (
		withoutWork.length > 0 &&
		!(await ask(title, "They are of all your projects, and can then not be resumed or undone:", withoutWork))
	)
		return "Nothing was deleted.";
	const deletesWork =
		withWork.length > 0 &&
		(await ask(
			`Delete ${pluralize(withWork.length, "session")} with unapplied work?`,
			"The work on these branches, or in these folders, is lost:",
			withWork,
		));

	const failures: string[] = [];
	const toDelete = deletesWork ? old : withoutWork;
	for (const session of toDelete) {
		try {
			await deletePrunableSession(session, ctx.cwd);
			runs.reloadFromDisk(session.id);
		} catch (error) {
			failures.push(`Kept ${session.id}: ${errorMessage(error)}`);
		}
	}
	const kept =
		withWork.length > 0 && !deletesWork ? [`Kept ${pluralize(withWork.length, "session")} with unapplied work.`] : [];
	const busy = await pruneUnusedArchiveData();
	const later =
		busy > 0 ? [`Runs are going in ${pluralize(busy, "project")}. A later prune frees their recorded changes.`] : [];
	const deleted = `Deleted ${pluralize(toDelete.length - failures.length, "session")}, which freed ${await freed()}.`;
	return [deleted, ...kept, ...failures, ...later].join("\n");
}

/** @param handle The session's handle, if it is of this conversation. Others are told apart by the end of their ID. */
function describeSession({ id, record, changedAt, unappliedWork }: PrunableSession, handle?: string): string {
	const name = handle ?? `${record?.agent} ${id.slice(-8)}`;
	const what = record ? `${name} in ${basename(record.project.cwd)}: ${oneLine(record.description, 40)}` : id;
	return `${what} (${formatTimeAgo(changedAt)})${unappliedWork ? `\n  ${unappliedWork}` : ""}`;
}
