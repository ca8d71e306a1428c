/** Sums up what one call changed in the user's own files. */
import { resolve } from "node:path";
import { GAP_TOPIC } from "../../domain/changes.ts";
import { noteOf } from "../../domain/note.ts";
import { debug } from "../../util/debug.ts";
import { isInside, realPath } from "../../util/paths.ts";
import { errorMessage, someOf } from "../../util/text.ts";
import { summarize } from "../archive/patch.ts";
import type { Outcome, Subject } from "../workspace.ts";
import { changeSetsOf, type History, inEffect, only, readHistories, workStateOf } from "./history.ts";
import { endOpenSteps } from "./timeline.ts";
import { namesIn, warningsAbout, warnOfUncertain } from "./warnings.ts";

export interface CallHistory {
	/** Of all the session's calls, and of the latest. */
	all: History[];
	latest: History[];
	problems: string[];
}

/** @param endedAt When the call's last process ended, if this pi saw that. */
export async function closeHistory({ sessionId, facts }: Subject, endedAt: number | undefined): Promise<CallHistory> {
	const problems = await endOpenSteps(sessionId, endedAt).then(
		() => [],
		(error: unknown) => {
			debug("ending open steps", error);
			return [`What its last command changed was not recorded, and cannot be undone: ${errorMessage(error)}.`];
		},
	);
	const all = readHistories(facts.places ?? [], sessionId);
	return { all, latest: only(all, ({ at }) => at >= facts.calledAt), problems };
}

export async function concludeRecording(subject: Subject, endedAt?: number): Promise<Outcome> {
	const { sessionId, facts, fileStem } = subject;
	const base = facts.filesBase;
	const { all, latest, problems } = await closeHistory(subject, endedAt);
	const own = inEffect(latest);
	const { files, patch } = await summarize(changeSetsOf(own, base), fileStem);

	const isInProject = (file: string): boolean => {
		const path = realPath(resolve(base, file));
		return (facts.places ?? []).some(({ root }) => isInside(path, root)) && !/[/\\]\.git[/\\]/.test(path);
	};
	const outside = facts.files.filter((file) => !isInProject(file));
	const hasEarlier = changeSetsOf(inEffect(only(all, ({ at }) => at < facts.calledAt)), base).length > 0;
	const ofKind = (kind: string): History[] => only(latest, (step) => step.kind === kind);
	const gaps = [
		...problems,
		...(outside.length > 0 ? [`Edited but not recorded, being outside the project: ${someOf(outside, 10)}.`] : []),
		...(await warnOfUncertain(ofKind("late"), "changed after it was killed", base, `${fileStem}-late.patch`)),
	];
	const whileWatched = "changed while its subagent ran commands in a worktree";
	const notes = [
		...warningsAbout(latest, sessionId, base),
		...(await warnOfUncertain(ofKind("watched"), whileWatched, base, `${fileStem}-original.patch`)),
		...(patch && hasEarlier ? ["Its earlier calls changed files too. diff and undo cover all of them."] : []),
	];
	return {
		files: [
			...new Set([
				...files.map(({ path }) => path),
				...namesIn(own, base, (step) => step.unrecorded ?? []),
				...outside,
			]),
		],
		notes: [...notes.map((text) => noteOf(text)), ...gaps.map((text) => noteOf(text, `${GAP_TOPIC} ${text}`))],
		changes: { files, patch },
		work: workStateOf(all),
	};
}
