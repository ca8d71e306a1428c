/** Implements `diff`, `apply`, `undo` and `discard` on a session's work, meaning the file changes of all its calls. */

import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { NextStepAdvice, RunHandleAndId } from "../domain/advice.ts";
import { type FileChange, UNRECORDED_CHANGES_NOTE_TOPIC } from "../domain/changes.ts";
import type { Uplink } from "../protocol/messages.ts";
import type { RunEvent } from "../runs/events.ts";
import { restoreRunState } from "../runs/record.ts";
import type { RunRegistry } from "../runs/registry.ts";
import { relayRecordedDirectory } from "../runs/relay.ts";
import type { SavedRunFacts } from "../runs/state.ts";
import { sessionDirectory, worktreePath } from "../store/locations.ts";
import { truncateToToolResult } from "../store/long-text.ts";
import { readStoredRun, requireStoredSession } from "../store/sessions.ts";
import { logDebugError } from "../util/debug.ts";
import { joinFirstItems, pluralize } from "../util/text.ts";
import { listFileChanges, writePatch } from "../workspace/archive/patch.ts";
import type { ApplyOrUndoResult } from "../workspace/recording/undo.ts";
import { SessionWork } from "../workspace/session-work.ts";
import { cleanUpAbandonedRun } from "./abandoned-runs.ts";
import {
	createWorkConflictError,
	formatChangedFileLines,
	formatChangeTotals,
	WorkConflictError,
} from "./change-text.ts";
import { updateStoredRun } from "./stored-runs.ts";
import { requireWritablePaths, withoutUnreadableFiles } from "./work-rules.ts";

export type WorkAction = "diff" | "apply" | "undo" | "discard";

/** The host that performs a work action: its run registry and, if it is a child, its connection to its own host. */
interface Requester {
	runs: RunRegistry;
	uplink: Uplink | undefined;
}

export interface WorkActionOptions {
	/** Phrases the next steps in the action's reply for its reader, the model or the user. */
	advice: NextStepAdvice;
	/** Applies or undoes the changes despite conflicts, by writing conflict markers. Only the user can request this. */
	withMarkers?: boolean;
}

interface WorkRequest extends Requester, RunHandleAndId {
	/** The session IDs of the subagent that requests the action and of its ancestors. Empty for the top host. */
	lineage: string[];
}

/**
 * Shows, applies, undoes or discards a session's file changes, and resolves with the reply for the model or the user.
 *
 * @param reference The run's handle or session ID.
 */
export async function performWorkAction(
	requester: Requester,
	action: WorkAction,
	reference: string,
	options: WorkActionOptions,
): Promise<string> {
	return { diff, apply, undo, discard }[action](await requestFor(requester, action, reference), options);
}

async function requestFor({ runs, uplink }: Requester, action: WorkAction, reference: string): Promise<WorkRequest> {
	if (uplink && !runs.find(reference)) throw new Error(`A subagent may ${action} only the work of its own runs.`);
	const sessionId = runs.resolve(reference);
	await cleanUpAbandonedRun(requireStoredSession(sessionId).id);
	return { runs, uplink, sessionId, handle: reference, lineage: uplink?.job?.lineage ?? [] };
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
	requester: Requester,
	action: Exclude<WorkAction, "diff">,
	reference: string,
): Promise<WorkActionPreview> {
	const request = await requestFor(requester, action, reference);
	const facts = storedFacts(request);
	const work = await SessionWork.openReadOnly(facts, request.lineage);
	if (action === "undo")
		return {
			files: await listFileChanges(work.changesToUndo()),
			warnings: work.undoWarnings(),
			hasEffect: work.hasAnythingToUndo(),
		};
	const files = await listFileChanges(await work.changesToApply());
	const warnings = action === "apply" ? warnOfUnfinishedWork(facts) : [];
	return { files, warnings, hasEffect: files.length > 0 || action === "discard" };
}

async function diff(request: WorkRequest): Promise<string> {
	const facts = storedFacts(request);
	const { sets, state } = await (await SessionWork.openReadOnly(facts, request.lineage)).changesToShow();
	if (sets.length === 0)
		return `${request.handle} ${facts.work === "applied" ? "has no changes left in your files." : whyNoChanges(facts)}`;
	const path = join(sessionDirectory(facts.session.sessionId), `diff-${Date.now()}.patch`);
	const { shown, hidden } = withoutUnreadableFiles(request.uplink?.job, sets);
	await writePatch(shown, path, "none");
	const omission = hidden > 0 ? `[Left out: ${pluralize(hidden, "file")} that you may not read.]\n` : "";
	const patch = omission + readFileSync(path, "utf8");
	rmSync(path);
	// Mention the state of the changes only if it is unusual. A worktree's are normally not applied, and others are.
	const isUsualState = state === (facts.worktree ? "not applied" : "applied");
	return truncateToToolResult(isUsualState ? patch : `These changes are ${state}.\n${patch}`, path);
}

function apply(request: WorkRequest, { withMarkers = false }: WorkActionOptions): Promise<string> {
	const { handle: name } = request;
	return withLockedWork(request, async (work, facts) => {
		const files = await listFileChanges(await work.changesToApply());
		if (files.length === 0 && !work.hasUndoneFolders())
			return `${name} has nothing new to apply${work.state ? `: its work is ${work.state}` : ""}.`;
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
		const outcome = await work.apply({ name, withMarkers });
		if (outcome.conflict && !withMarkers)
			throw createWorkConflictError("apply", outcome.conflict, request, work.hasWorktree);
		const where = work.targetCheckout ? ` to ${work.targetCheckout}` : " again";
		return [
			`Applied the changes of ${name}${where}. Nothing was staged.`,
			...outcomeLines(files, outcome, unresolved),
			...warnOfUnfinishedWork(facts),
		].join("\n");
	});
}

function undo(request: WorkRequest, { advice, withMarkers = false }: WorkActionOptions): Promise<string> {
	const { handle: name } = request;
	return withLockedWork(request, async (work, facts) => {
		const files = await listFileChanges(work.changesToUndo());
		const warnings = [...work.undoWarnings(), ...unrecordedChangeWarnings(facts)];
		if (!work.hasAnythingToUndo()) {
			const isNotInCheckout = facts.work !== undefined && facts.work !== "applied";
			if (!isNotInCheckout && work.undoWarnings().length > 0) return ["Nothing was undone.", ...warnings].join("\n");
			return `Nothing was undone. ${name} ${isNotInCheckout ? `has nothing in your files: its work is ${facts.work}.` : whyNoChanges(facts)}`;
		}
		await requireWritablePaths(request.uplink?.job, "undo", work);
		const outcome = await work.undo(withMarkers);
		if (outcome.conflict && !withMarkers)
			throw createWorkConflictError("undo", outcome.conflict, request, work.hasWorktree);
		return [
			`Undid these changes of ${name}. ${advice.action("apply", request)} brings them back.`,
			...outcomeLines(files, outcome),
			...warnings,
		].join("\n");
	});
}

function discard(request: WorkRequest, { advice }: WorkActionOptions): Promise<string> {
	const { handle: name } = request;
	const facts = storedFacts(request);
	if (!facts.worktree) {
		throw new Error(
			facts.session.isolated
				? `${name} has no worktree: it changed nothing, or its work was discarded.`
				: `${name} has no worktree: it ran in the shared directory. ${advice.action("undo", request)} takes its changes back.`,
		);
	}
	return withLockedWork(request, async (work) => {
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

function outcomeLines(
	files: FileChange[],
	{ conflict, followed = [], unmoved = [] }: ApplyOrUndoResult,
	unresolved: string[] = [],
): string[] {
	const marked = [...new Set([...(conflict?.files ?? []), ...unresolved])];
	const warning = `These have conflict markers, or the other version beside them: ${joinFirstItems(marked, 50)}`;
	return [
		...(files.length > 0
			? [`${formatChangeTotals(files)}:`, ...formatChangedFileLines(files)]
			: ["They were only of folders and ignored files."]),
		...(followed.length > 0 ? [`A rename was followed to: ${joinFirstItems(followed, 20)}`] : []),
		...(unmoved.length > 0 ? [`Not moved, since something else is in the way: ${joinFirstItems(unmoved, 20)}`] : []),
		...(marked.length > 0 ? [warning] : []),
	];
}

function warnOfUnfinishedWork({ ending }: SavedRunFacts): string[] {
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

function storedFacts({ sessionId, handle: name }: WorkRequest): SavedRunFacts {
	const { id } = requireStoredSession(sessionId);
	const stored = readStoredRun(id);
	if (stored) return restoreRunState(stored).facts;
	const lost = existsSync(worktreePath(id))
		? `Its work is in the worktree ${worktreePath(id)}, and may not be in your checkout. `
		: "";
	throw new Error(
		`${name} has lost its record. ${lost}Resume it once with its agent's name, which makes a new record, and then try again.`,
	);
}

/**
 * Calls `act` on a session's work while holding the session's lock. Afterwards refreshes the stored work state of every
 * other session that shares those changes, such as a parent or a nested run.
 */
async function withLockedWork(
	request: WorkRequest,
	act: (work: SessionWork, facts: SavedRunFacts) => Promise<string>,
): Promise<string> {
	const { sessionId } = storedFacts(request).session;
	let related: string[] = [];
	try {
		return await updateStoredRun(sessionId, async (facts, dispatch) => {
			const dispatchAndRelay = (event: RunEvent): void => {
				dispatch(event);
				if (event.type === "recording") relayRecordedDirectory(request.uplink, event.place);
			};
			const work = await SessionWork.openForUpdate(facts, request.lineage, dispatchAndRelay);
			related = work.relatedSessions();
			return act(work, facts);
		});
	} finally {
		request.runs.reloadFromDisk(sessionId);
		for (const other of related) {
			// A related session that is running is locked, so this update fails. That run refreshes its own state when it
			// ends.
			await updateStoredRun(other, (facts, dispatch) => SessionWork.refreshWorkState(facts, dispatch)).then(
				() => request.runs.reloadFromDisk(other),
				(error: unknown) => logDebugError(`updating the record of ${other}`, error),
			);
		}
	}
}
