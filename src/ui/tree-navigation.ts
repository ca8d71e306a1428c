/**
 * Keeps the files in step with the conversation when the user moves with `/tree`. Offers to stop and undo the runs of the
 * branch that was left, and to bring back those of the branch that was entered.
 */
import type { SessionEntry, SessionTreeEvent } from "@earendil-works/pi-coding-agent";
import { z } from "zod";
import { adviceForUser } from "../domain/advice.ts";
import { isAnyWorkApplied } from "../domain/changes.ts";
import { isRunActive } from "../domain/status.ts";
import type { RunView } from "../domain/view.ts";
import { formatChangeTotals } from "../history/change-text.ts";
import { restoreCall, rewindCall, rewoundChangesSchema, selectCallPeriod } from "../history/rewind.ts";
import { previewWorkAction } from "../history/work-actions.ts";
import { REWOUND_CALL_ENTRY_TYPE } from "../host/entry-types.ts";
import type { Host } from "../host/host.ts";
import { isSameCall, listCallsIn } from "../host/owed-results.ts";
import { joinFirstItems, pluralize } from "../util/text.ts";
import { selectAllBut, type WorkSelection } from "../workspace/recording/split.ts";
import { askYesOrNo } from "./confirm.ts";
import { addNoteForHostModel } from "./notify.ts";
import { stopRunForUser } from "./run-actions.ts";
import { attemptWithoutConflicts } from "./work-dialogs.ts";

/** A call's latest entry says what is undone. One without `changes` says that they were brought back. */
const rewoundCallSchema = z.object({
	sessionId: z.string(),
	calledAt: z.number(),
	changes: rewoundChangesSchema.optional(),
});

/** One call of a session, with the view of that session's latest call. */
interface Call {
	sessionId: string;
	calledAt: number;
	view: RunView;
}

export async function followTreeNavigation(host: Host, { oldLeafId, newLeafId }: SessionTreeEvent): Promise<void> {
	const callsOn = (leafId: string | null): Call[] =>
		callsIn(host, leafId ? host.ctx.sessionManager.getBranch(leafId) : []);
	const [before, now] = [callsOn(oldLeafId), callsOn(newLeafId)];
	const onlyIn = (calls: Call[], others: Call[]): Call[] =>
		calls.filter((call) => !others.some((other) => isSameCall(call, other)));
	// pi redraws the conversation after this event, which would wipe a notice, so a failure is shown in a dialog.
	if (host.ctx.hasUI) {
		await offerRewind(host, onlyIn(before, now));
		await offerRestore(host, onlyIn(now, before));
	}
	await host.recoverOwedResults();
	host.delivery.sendResultsOfBranch();
}

function callsIn({ runs }: Host, entries: SessionEntry[]): Call[] {
	return listCallsIn(entries).flatMap(({ sessionId, calledAt }) => {
		const view = runs.find(sessionId);
		return view && calledAt !== undefined ? { sessionId, calledAt, view } : [];
	});
}

const isGoing = ({ view, calledAt }: Call): boolean =>
	isRunActive(view) && view.calledAt === calledAt && !view.elsewhere;

function periodOf(host: Host, { sessionId, calledAt, view }: Call): WorkSelection {
	const starts = listCallsIn(host.ctx.sessionManager.getEntries()).flatMap((call) =>
		call.sessionId === sessionId ? (call.calledAt ?? []) : [],
	);
	return selectCallPeriod(calledAt, Math.min(...[...starts, view.calledAt].filter((start) => start > calledAt)));
}

async function offerRewind(host: Host, left: Call[]): Promise<void> {
	const affected: { call: Call; lines: string[] }[] = [];
	for (const call of left) {
		const { handle, description, work } = call.view;
		const preview = isAnyWorkApplied(work)
			? await previewWorkAction(host, "undo", handle, periodOf(host, call)).catch(() => undefined)
			: undefined;
		const files =
			preview &&
			`${formatChangeTotals(preview.files)}: ${joinFirstItems(
				preview.files.map(({ path }) => path),
				5,
			)}`;
		if (isGoing(call)) affected.push({ call, lines: [`${handle}, still going: ${description}`] });
		else if (preview?.hasEffect) affected.push({ call, lines: [`${handle}, ${files}`, ...preview.warnings] });
		// The changes of a session that is running are unknown until it has been stopped.
		else if (left.some((other) => other.sessionId === call.sessionId && isGoing(other)))
			affected.push({ call, lines: [] });
	}
	if (affected.length === 0) return;
	const calls = affected.map(({ call }) => call);
	const count = pluralize(new Set(calls.map(({ sessionId }) => sessionId)).size, "run");
	const title = `${calls.some(isGoing) ? "Stop and undo" : "Undo"} ${count} that you went back past?`;
	const effect = "The host's own edits stay, and so do yours. When you return here, the changes can be brought back.";
	if (!(await askYesOrNo(host.ctx, title, [effect, ...affected.flatMap(({ lines }) => lines)]))) return;
	for (const { view } of calls.filter(isGoing)) await stopRunForUser(host, view);
	for (const call of calls.toReversed()) {
		const { sessionId, calledAt, view } = call;
		await attemptWithoutConflicts(host, `The changes of ${view.handle} were not undone.`, async (skipped) => {
			const changes = await rewindCall(
				host,
				view.handle,
				selectAllBut(periodOf(host, call), skipped),
				adviceForUser(host.ctx),
			);
			if (changes) host.pi.appendEntry(REWOUND_CALL_ENTRY_TYPE, { sessionId, calledAt, changes });
		});
	}
}

async function offerRestore(host: Host, entered: Call[]): Promise<void> {
	const records = host.ctx.sessionManager
		.getEntries()
		.flatMap((entry) =>
			entry.type === "custom" && entry.customType === REWOUND_CALL_ENTRY_TYPE
				? (rewoundCallSchema.safeParse(entry.data).data ?? [])
				: [],
		);
	const rewound = entered.flatMap((call) => {
		const changes = records.findLast((record) => isSameCall(record, call))?.changes;
		return changes ? { ...call, changes } : [];
	});
	if (rewound.length === 0) return;
	const lines = [...new Set(rewound.map(({ view }) => `${view.handle}: ${view.description}`))];
	const title = `Bring back the changes of ${pluralize(lines.length, "run")}?`;
	const isWanted = await askYesOrNo(host.ctx, title, ["They were undone when you left this branch.", ...lines]);
	const stillUndone = new Set(isWanted ? [] : rewound.map(({ view }) => view.handle));
	for (const { sessionId, calledAt, view, changes } of isWanted ? rewound : []) {
		const choice = await attemptWithoutConflicts(
			host,
			`The changes of ${view.handle} were not brought back.`,
			async (skipped) => {
				await restoreCall(host, view.handle, changes, adviceForUser(host.ctx), skipped);
				host.pi.appendEntry(REWOUND_CALL_ENTRY_TYPE, { sessionId, calledAt });
				if (skipped.length > 0) stillUndone.add(view.handle);
			},
		);
		if (choice) stillUndone.add(view.handle);
	}
	// On this branch, the model has read that the changes are in the files.
	if (stillUndone.size > 0)
		addNoteForHostModel(host, `The user has undone changes of ${[...stillUndone].join(", ")}. apply brings them back.`);
}
