/** Shows, applies, undoes or discards a session's work. */
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { type FileChange, GAP_TOPIC, type Place } from "../domain/changes.ts";
import type { RunEvent } from "../runs/events.ts";
import { restoreState } from "../runs/record.ts";
import type { Facts } from "../runs/state.ts";
import { sessionDirectory, worktreePath } from "../store/locations.ts";
import { fitResult } from "../store/long-text.ts";
import { readRun, requireSession } from "../store/sessions.ts";
import { debug } from "../util/debug.ts";
import { someOf } from "../util/text.ts";
import { listChanges, writePatch } from "../workspace/archive/patch.ts";
import type { Attempt } from "../workspace/recording/undo.ts";
import { SessionWork } from "../workspace/session-work.ts";
import { changeLines, conflictError, totals, WorkConflict } from "./change-text.ts";
import { amendRun } from "./stored-runs.ts";

export type WorkAction = "diff" | "apply" | "undo" | "discard";

export interface WorkRequest {
	sessionId: string;
	/** What the one who asked called it. */
	name: string;
	/** That of the subagent who asked. Empty for the top host. */
	lineage: string[];
	/** Go ahead in spite of conflicts. Only the person can ask for it. */
	withMarkers?: boolean;
	/** Hears of each session whose record has changed, and of each directory that was written to. */
	onAmended(sessionId: string): void;
	onWritten(place: Place): void;
}

/** Each resolves with what to tell the one who asked. */
export const WORK_ACTIONS: Record<WorkAction, (request: WorkRequest) => Promise<string>> = {
	diff,
	apply,
	undo,
	discard,
};

export interface Preview {
	/** Those that the action would change or, for `discard`, drop. */
	files: FileChange[];
	warnings: string[];
}

export async function preview(action: Exclude<WorkAction, "diff">, request: WorkRequest): Promise<Preview> {
	const work = await SessionWork.look(storedFacts(request), request.lineage);
	if (action === "undo") return { files: await listChanges(work.inEffect()), warnings: work.undoWarnings() };
	return { files: await listChanges(await work.waiting()), warnings: [] };
}

async function diff(request: WorkRequest): Promise<string> {
	const facts = storedFacts(request);
	const { sets, state } = await (await SessionWork.look(facts, request.lineage)).toShow();
	if (sets.length === 0) return `${request.name} ${whyNothing(facts)}`;
	const path = join(sessionDirectory(facts.session.sessionId), `diff-${Date.now()}.patch`);
	await writePatch(sets, path, "none");
	const patch = readFileSync(path, "utf8");
	rmSync(path);
	// Only a state that the reader would not expect is said.
	const isPlain = state === (facts.worktree ? "not applied" : "applied");
	return fitResult(isPlain ? patch : `These changes are ${state}.\n${patch}`, path);
}

function apply(request: WorkRequest): Promise<string> {
	const { name, withMarkers = false } = request;
	return withWork(request, async (work) => {
		const files = await listChanges(await work.waiting());
		if (files.length === 0 && !work.hasUndoneFolders())
			return `${name} has nothing new to apply${work.state ? `: its work is ${work.state}` : ""}.`;
		const unresolved = await work.unresolved();
		if (unresolved.length > 0 && !withMarkers) {
			throw new WorkConflict(
				unresolved,
				(list) => `Nothing was applied, because conflicts are unresolved in ${list}. Resume ${name} to resolve them.`,
			);
		}
		const attempt = await work.apply({ name, withMarkers });
		if (attempt.conflict && !withMarkers) throw conflictError("apply", attempt.conflict, name, work.hasWorktree);
		const where = work.root ? ` to ${work.root}` : " again";
		return [`Applied the changes of ${name}${where}. Nothing was staged.`, ...report(files, attempt, unresolved)].join(
			"\n",
		);
	});
}

function undo(request: WorkRequest): Promise<string> {
	const { name, withMarkers = false } = request;
	return withWork(request, async (work, facts) => {
		const files = await listChanges(work.inEffect());
		if (!work.hasEffect()) {
			const isElsewhere = facts.work !== undefined && facts.work !== "applied";
			return `Nothing was undone. ${name} ${isElsewhere ? `has nothing in your files: its work is ${facts.work}.` : whyNothing(facts)}`;
		}
		const warnings = [...work.undoWarnings(), ...gapsIn(facts)];
		const attempt = await work.undo(withMarkers);
		if (attempt.conflict && !withMarkers) throw conflictError("undo", attempt.conflict, name, work.hasWorktree);
		return [`Undid these changes of ${name}. apply brings them back.`, ...report(files, attempt), ...warnings].join(
			"\n",
		);
	});
}

function discard(request: WorkRequest): Promise<string> {
	const { name } = request;
	const facts = storedFacts(request);
	if (!facts.worktree) {
		throw new Error(
			facts.session.isolated
				? `${name} has no worktree: it changed nothing, or its work was discarded.`
				: `${name} has no worktree: it ran in the shared directory. undo takes its changes back.`,
		);
	}
	return withWork(request, async (work) => {
		const { ignored = [], tip, isWhole } = await work.discard();
		const lost = ignored.length > 0 ? ` It does not hold these ignored files: ${someOf(ignored, 10)}` : "";
		return `Removed the worktree and branch of ${name}. Commit ${tip} still holds ${isWhole ? "the work" : "only part of the work"}.${lost}`;
	});
}

function report(files: FileChange[], { conflict, followed = [] }: Attempt, unresolved: string[] = []): string[] {
	const marked = [...new Set([...(conflict?.files ?? []), ...unresolved])];
	const warning = `These have conflict markers, or the other version beside them: ${someOf(marked, 50)}`;
	return [
		...(files.length > 0
			? [`${totals(files)}:`, ...changeLines(files)]
			: ["They were only of folders and ignored files."]),
		...(followed.length > 0 ? [`A rename was followed to: ${someOf(followed, 20)}`] : []),
		...(marked.length > 0 ? [warning] : []),
	];
}

const gapsIn = ({ notes }: Facts): string[] =>
	notes.filter(({ topic }) => topic.startsWith(GAP_TOPIC)).map(({ text }) => text);

function whyNothing(facts: Facts): string {
	const { work, files, places, session, endedAt } = facts;
	if (work === "discarded") return "has no changes left: its work was discarded.";
	if (endedAt === undefined) return "has no recorded changes yet. Those of a command are recorded when it ends.";
	if (places || session.isolated) return ["has no recorded changes.", ...gapsIn(facts)].join("\n");
	const edited = files.length > 0 ? ` It edited ${someOf(files, 10)}.` : "";
	return `has no recorded changes: it wrote nothing, or ran with recording off.${edited}`;
}

function storedFacts({ sessionId, name }: WorkRequest): Facts {
	const { id } = requireSession(sessionId);
	const stored = readRun(id);
	if (stored) return restoreState(stored).facts;
	const lost = existsSync(worktreePath(id))
		? `Its work is in the worktree ${worktreePath(id)}, and may not be in your checkout. `
		: "";
	throw new Error(
		`${name} has lost its record. ${lost}Resume it once with its agent's name, which makes a new record, and then try again.`,
	);
}

/** Acts under the session's lock, and then brings up to date the records of all runs that share in the changes. */
async function withWork(
	request: WorkRequest,
	act: (work: SessionWork, facts: Facts) => Promise<string>,
): Promise<string> {
	const { sessionId } = storedFacts(request).session;
	let related: string[] = [];
	try {
		return await amendRun(sessionId, async (facts, dispatch) => {
			const tell = (event: RunEvent): void => {
				dispatch(event);
				if (event.type === "recording") request.onWritten(event.place);
			};
			const work = await SessionWork.take(facts, request.lineage, tell);
			related = work.relatedSessions();
			return act(work, facts);
		});
	} finally {
		request.onAmended(sessionId);
		for (const other of related) {
			// One that is running sums up its work when it ends.
			await amendRun(other, (facts, dispatch) => SessionWork.restate(facts, dispatch)).then(
				() => request.onAmended(other),
				(error: unknown) => debug(`updating the record of ${other}`, error),
			);
		}
	}
}
