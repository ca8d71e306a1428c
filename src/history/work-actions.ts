/** Implements `diff`, `apply`, `undo` and `discard` on a session's work, meaning the file changes of all its calls. */

import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { NextStepAdvice } from "../domain/advice.ts";
import { type FileChange, isAnyWorkApplied, UNRECORDED_CHANGES_NOTE_TOPIC } from "../domain/changes.ts";
import type { SavedRunFacts } from "../runs/state.ts";
import { sessionDirectory } from "../store/locations.ts";
import { truncateToToolResult } from "../store/long-text.ts";
import { joinFirstItems, pluralize } from "../util/text.ts";
import type { MergeConflict } from "../workspace/archive/conflicts.ts";
import { listFileChanges, writePatch } from "../workspace/archive/patch.ts";
import { listCommittedFiles } from "../workspace/commit/committed.ts";
import type { WorkSelection } from "../workspace/recording/split.ts";
import type { SessionWork } from "../workspace/session-work.ts";
import { createWorkConflictError, formatOutcomeLines, WorkConflictError } from "./change-text.ts";
import { type VerifyRequest, verifyWork, warnOfUncheckedFiles } from "./verify.ts";
import { pathsAvoiding, selectPaths } from "./work-paths.ts";
import {
	type LockedWork,
	readWork,
	storedFactsOf,
	type WorkRequest,
	type WorkRequester,
	withLockedWork,
	workRequestFor,
} from "./work-request.ts";
import { requireWritablePaths, withoutUnreadableFiles } from "./work-rules.ts";

export type WorkAction = "diff" | "apply" | "undo" | "discard";

export interface WorkActionOptions {
	/** Phrases the next steps in the action's reply for its reader, the model or the user. */
	advice: NextStepAdvice;
	/** Applies or undoes the changes despite conflicts, by writing conflict markers. Only the user can request this. */
	withMarkers?: boolean;
	/** The only files and folders that the action covers, as the user or the model wrote them. */
	paths?: string[];
	/** Makes `apply` run the session's checks on the merged files first, and apply only if they pass. */
	verify?: VerifyRequest;
}

/**
 * Shows, applies, undoes or discards a session's file changes, and resolves with the reply for the model or the user.
 *
 * @param reference The run's handle or session ID.
 */
export async function performWorkAction(
	requester: WorkRequester,
	action: WorkAction,
	reference: string,
	options: WorkActionOptions,
): Promise<string> {
	const request = await workRequestFor(requester, action, reference);
	if (action === "diff" || action === "discard") return { diff, discard }[action](request, options);
	return withLockedWork(request, async (locked) => {
		const selection = await selectPaths(request, locked.work, options.paths);
		if (selection) await locked.work.steps.select(action, selection);
		return (action === "apply" ? applySelectedWork : undoSelectedWork)(request, locked, options);
	});
}

/** What an `apply`, `undo` or `discard` would do, for the user to confirm beforehand. */
export interface WorkActionPreview {
	/** The files that the action would change or, for `discard`, the unapplied changes that it would drop. */
	files: FileChange[];
	warnings: string[];
	/** Whether the action changes anything. An undo of folders or of moved ignored files does, with no `files`. */
	hasEffect: boolean;
}

export async function previewWorkAction(
	requester: WorkRequester,
	action: Exclude<WorkAction, "diff">,
	reference: string,
	part?: string[] | WorkSelection,
): Promise<WorkActionPreview> {
	const request = await workRequestFor(requester, action, reference);
	const { facts, work } = await readWork(request);
	const selection = Array.isArray(part) ? await selectPaths(request, work, part) : part;
	if (selection && action !== "discard") await work.steps.select(action, selection);
	if (action === "undo")
		return {
			files: await listFileChanges(work.changesToUndo()),
			warnings: [...(await warnOfCommittedFiles(work)), ...work.steps.undoWarnings(work.displayBase)],
			hasEffect: work.hasAnythingToUndo(),
		};
	const files = await listFileChanges(await work.changesToApply());
	const warnings = action === "apply" ? warnOfUnfinishedWork(facts) : [];
	return { files, warnings, hasEffect: files.length > 0 || action === "discard" };
}

async function diff(request: WorkRequest, { paths }: WorkActionOptions): Promise<string> {
	const { facts, work } = await readWork(request);
	const selection = await selectPaths(request, work, paths);
	const sections = await work.changesToShow(selection);
	if (sections.length === 0 && selection) return `${request.handle} has no changes left at those paths.`;
	if (sections.length === 0)
		return `${request.handle} ${isAnyWorkApplied(facts.work) ? "has no changes left in your files." : whyNoChanges(facts)}`;
	const path = join(sessionDirectory(facts.session.sessionId), `diff-${Date.now()}.patch`);
	const texts: string[] = [];
	for (const { sets, state } of sections) {
		const { shown, hidden } = withoutUnreadableFiles(request.uplink?.job, sets);
		await writePatch(shown, path, "none");
		// Mention the state of the changes only if it is unusual. A worktree's are normally not applied, and others are.
		if (facts.work === "partly applied" || state !== (facts.worktree ? "not applied" : "applied"))
			texts.push(`These changes are ${state}.\n`);
		if (hidden > 0) texts.push(`[Left out: ${pluralize(hidden, "file")} that you may not read.]\n`);
		texts.push(readFileSync(path, "utf8"));
		rmSync(path);
	}
	return truncateToToolResult(texts.join(""), path);
}

/** Applies the session's changes, or the part of them that has been selected, and resolves with the reply. */
export async function applySelectedWork(
	request: WorkRequest,
	locked: LockedWork,
	{ advice, withMarkers = false, paths, verify }: WorkActionOptions,
): Promise<string> {
	const [{ handle: name }, { work, facts }] = [request, locked];
	const files = await listFileChanges(await work.changesToApply());
	if (files.length === 0 && !work.steps.hasUndoneFolders()) {
		const reverted = work.steps.hasRevertedFiles
			? " To get back files that were reverted by hand, undo just those, and then apply."
			: "";
		return `${name} has nothing new to apply${paths ? " at those paths" : ""}${work.state ? `: its work is ${work.state}` : ""}.${reverted}`;
	}
	await requireWritablePaths(request.uplink?.job, "apply", work);
	const unresolved = await work.checkUnresolvedFiles();
	if (unresolved.length > 0 && !withMarkers) {
		throw new WorkConflictError(
			unresolved,
			(list, { isForUser, resume }) =>
				`Nothing was applied, because conflicts are unresolved in ${list}. ` +
				(isForUser ? `To have them resolved, ${resume(request)} say so.` : `Resume ${name} to resolve them.`),
		);
	}
	const verdict = verify && (await verifyWork(request, locked, verify));
	const outcome = await work.apply({ name, withMarkers });
	if (outcome.conflict && !withMarkers) throw await conflictErrorOf("apply", outcome.conflict, request, work);
	const where = work.worktree ? ` to ${work.worktree.root}` : " again";
	const isPartial = work.state === "partly applied";
	return [
		`Applied ${isPartial ? "these" : "the"} changes of ${name}${where}. Nothing was staged.`,
		...formatOutcomeLines(files, outcome, unresolved),
		...(isPartial ? [`Its work is partly applied. ${advice.action("apply", request)} brings the rest.`] : []),
		...(verdict ?? [...warnOfUnfinishedWork(facts), ...(await warnOfUncheckedFiles(locked))]),
	].join("\n");
}

/** Undoes the session's changes, or the part of them that has been selected, and resolves with the reply. */
export async function undoSelectedWork(
	request: WorkRequest,
	{ work, facts }: LockedWork,
	{ advice, withMarkers = false, paths }: WorkActionOptions,
): Promise<string> {
	const { handle: name } = request;
	const files = await listFileChanges(work.changesToUndo());
	const warnings = [...work.steps.undoWarnings(work.displayBase), ...unrecordedChangeWarnings(facts)];
	if (!work.hasAnythingToUndo()) {
		if (facts.work !== undefined && !isAnyWorkApplied(facts.work))
			return `Nothing was undone. ${name} has nothing in your files: its work is ${facts.work}.`;
		if (work.steps.undoWarnings(work.displayBase).length > 0) return ["Nothing was undone.", ...warnings].join("\n");
		return `Nothing was undone. ${name} ${paths ? "has nothing in your files at those paths." : whyNoChanges(facts)}`;
	}
	await requireWritablePaths(request.uplink?.job, "undo", work);
	const committed = await warnOfCommittedFiles(work);
	const outcome = await work.undo(withMarkers);
	if (outcome.conflict && !withMarkers) throw await conflictErrorOf("undo", outcome.conflict, request, work);
	return [
		`Undid these changes of ${name}. ${advice.action("apply", request)} brings them back.`,
		...formatOutcomeLines(files, outcome),
		...(work.state === "partly applied" ? ["Its other changes stay, so its work is partly applied."] : []),
		...committed,
		...warnings,
	].join("\n");
}

async function conflictErrorOf(
	action: "apply" | "undo",
	conflict: MergeConflict,
	request: WorkRequest,
	work: SessionWork,
): Promise<WorkConflictError> {
	const otherPaths = await pathsAvoiding(conflict.files, action, work);
	return createWorkConflictError(action, conflict, request, { hasWorktree: work.worktree !== undefined, otherPaths });
}

async function warnOfCommittedFiles(work: SessionWork): Promise<string[]> {
	const files = await listCommittedFiles(work.steps.present(), work.displayBase);
	const text = `Warning: committed already, and the commit stays: ${files.slice(0, 10).join(", ")}${files.length > 10 ? " and more" : ""}`;
	return files.length > 0 ? [text] : [];
}

function discard(request: WorkRequest, { advice }: WorkActionOptions): Promise<string> {
	const { handle: name } = request;
	const facts = storedFactsOf(request);
	if (!facts.worktree) {
		throw new Error(
			facts.session.isolated
				? `${name} has no worktree: it changed nothing, or its work was discarded.`
				: `${name} has no worktree: it ran in the shared directory. ${advice.action("undo", request)} takes its changes back.`,
		);
	}
	return withLockedWork(request, async ({ work }) => {
		const unapplied = await work.changesToApply();
		const { ignored = [], tip, isWhole } = await work.discard();
		const patch = join(sessionDirectory(facts.session.sessionId), `discarded-${Date.now()}.patch`);
		const needsPatch = !isWhole && unapplied.length > 0;
		if (needsPatch) await writePatch(unapplied, patch, "all");
		const rest = needsPatch ? ` All that was not applied is in ${patch}.` : "";
		const lost = ignored.length > 0 ? ` It does not hold these ignored files: ${joinFirstItems(ignored, 10)}` : "";
		return `Removed the worktree and branch of ${name}. Commit ${tip} still holds ${isWhole ? "the work" : "only part of the work"}.${rest}${lost}`;
	});
}

export function warnOfUnfinishedWork({ ending }: SavedRunFacts): string[] {
	if (!ending || ending.status === "completed") return [];
	return [`Warning: its last run ended as ${ending.status}, so these changes may be unfinished or fail its check.`];
}

const unrecordedChangeWarnings = ({ notes }: SavedRunFacts): string[] =>
	notes.filter(({ topic }) => topic.startsWith(UNRECORDED_CHANGES_NOTE_TOPIC)).map(({ text }) => text);

function whyNoChanges(facts: SavedRunFacts): string {
	const { work, files, places, session, endedAt } = facts;
	if (work === "discarded") return "has no changes left: its work was discarded.";
	if (endedAt === undefined) return "has no recorded changes yet. Those of a command are recorded when it ends.";
	if (places || session.isolated) return ["has no recorded changes.", ...unrecordedChangeWarnings(facts)].join("\n");
	const edited = files.length > 0 ? ` It edited ${joinFirstItems(files, 10)}.` : "";
	return `has no recorded changes: it wrote nothing, or ran with recording off.${edited}`;
}
