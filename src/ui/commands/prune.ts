/** `/agents prune <days>`. Nothing is deleted without a yes, and unapplied work takes a second one. */

import type { Host } from "../../host/host.ts";
import { deleteSession, findOldSessions, freeUnusedSpace } from "../../host/prune.ts";
import { errorMessage, inert, plural, someOf } from "../../util/text.ts";

export async function pruneCommand({ ctx, runs }: Host, days: string): Promise<string> {
	if (!/^\d+(\.\d+)?$/.test(days))
		throw new Error("Usage: /agents prune <days>. It offers to delete sessions not used for that many days.");
	const old = await findOldSessions(Number(days));
	const age = `not used for ${plural(Number(days), "day")}`;
	if (old.length === 0) {
		await freeUnusedSpace();
		return `There is no subagent session ${age}.`;
	}
	if (!ctx.hasUI)
		throw new Error(
			`Found ${plural(old.length, "session")} ${age}, and deleted none. Run this in an interactive pi, which can ask you first.`,
		);

	const withWork = old.filter((session) => session.unappliedWork);
	const plain = old.filter((session) => !session.unappliedWork);
	const confirm = (title: string, message: string): Promise<boolean> => ctx.ui.confirm(title, inert(message));
	if (
		plain.length > 0 &&
		!(await confirm(
			`Delete ${plural(plain.length, "subagent session")} ${age}?`,
			"This covers all your projects. They can no longer be resumed or undone.",
		))
	) {
		return "Nothing was deleted.";
	}
	const places = someOf(
		withWork.flatMap((session) => session.unappliedWork ?? []),
		8,
	);
	const alsoWork =
		withWork.length > 0 &&
		(await confirm(
			`Delete ${plural(withWork.length, "session")} with unapplied work?`,
			`The work on these branches, or in these folders, is lost:\n${places}`,
		));

	const failures: string[] = [];
	const doomed = alsoWork ? old : plain;
	for (const session of doomed) {
		try {
			await deleteSession(session, ctx.cwd);
			runs.reread(session.id);
		} catch (error) {
			failures.push(`Kept ${session.id}: ${errorMessage(error)}`);
		}
	}
	const kept =
		withWork.length > 0 && !alsoWork ? [`Kept ${plural(withWork.length, "session")} with unapplied work.`] : [];
	const busy = await freeUnusedSpace();
	const later =
		busy > 0 ? [`Runs are going in ${plural(busy, "project")}. A later prune frees their recorded changes.`] : [];
	return [`Deleted ${plural(doomed.length - failures.length, "session")}.`, ...kept, ...failures, ...later].join("\n");
}
