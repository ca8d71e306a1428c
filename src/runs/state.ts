/**
 * Defines a run's state, and the pure reducer that applies events to it. The run's view, stored record and result are
 * all derived from this state.
 */
import { type PassedCheck, passedCommandsOf } from "../domain/checks.ts";
import { type ResultNote, resultNoteOf } from "../domain/note.ts";
import type { RunStatus } from "../domain/status.ts";
import type { Worktree } from "../domain/worktree.ts";
import type { CallFacts, SessionFacts } from "../store/record.ts";
import { relativeIfInside } from "../util/paths.ts";
import { ENDING_HOST_LEFT, ENDING_KEEPER_LOST, ENDING_UNKNOWN_CAUSE } from "./endings.ts";
import type { RunEvent } from "./events.ts";
import { type RunProgress, reduceRunProgress } from "./progress.ts";

const PASSED_CHECKS_KEPT = 10;

/** The part of a run's state that is saved to `run.json` whenever it changes. The run's result is built from it. */
export interface SavedRunFacts extends CallFacts {
	session: SessionFacts;
	/**
	 * The pi session ID of the host that made the call, and the path of its session file if pi had not yet created it.
	 */
	host: { sessionId: string; unwrittenFile?: string };
	description: string;
	endedAt?: number;
	/** The agent's answer or, until there is one, the last text that the agent wrote. */
	output: string;
	files: string[];
	worktree?: Worktree;
}

export interface RunState {
	readonly facts: Readonly<SavedRunFacts>;
	/** What the run is doing at the moment, for the live view and the inactivity timeout. `progress` is never saved. */
	readonly progress: Readonly<RunProgress>;
}

/**
 * Applies an event to a run's state, and returns the new state. `facts` stays the same object if the event does not
 * change it, which tells the caller that there is nothing to save.
 */
export function reduceRunState(state: RunState, event: RunEvent, now: number): RunState {
	const { facts } = state;
	const change = facts.endedAt === undefined ? changeWhileActive(state, event, now) : changeAfterEnd(facts, event);
	return {
		facts: change ? { ...facts, changedAt: now, ...change } : facts,
		progress: reduceRunProgress(state.progress, event, now),
	};
}

export function runStatusOf({ endedAt, ending, leftQueueAt }: SavedRunFacts): RunStatus {
	if (endedAt !== undefined && ending) return ending.status;
	return leftQueueAt === undefined ? "queued" : "running";
}

/** The steering messages that were sent to a run and that its agent has not read yet. */
export const unreadSteeringMessages = ({ steering }: SavedRunFacts): string[] => steering.sent.slice(steering.read);

function changeWhileActive(
	{ facts, progress }: RunState,
	event: RunEvent,
	now: number,
): Partial<SavedRunFacts> | undefined {
	const { ending, steering } = facts;
	// The final answer comes over IPC, and can arrive before the streamed text on stdout. Once the answer is there,
	// streamed text must not replace it.
	const streamedText = progress.hasAnswer ? "" : progress.partial;
	switch (event.type) {
		case "left_queue":
			return { leftQueueAt: now };
		case "child_assigned":
			return { child: { marks: event.marks, keepProcesses: event.keepProcesses } };
		case "detached":
			return facts.kept && { kept: { ...facts.kept, deadline: facts.kept.deadline ?? event.deadline } };
		case "got_task":
			return { pendingTask: undefined, storedUpTo: event.entryId ?? facts.storedUpTo };
		case "tally":
			return { tally: event.tally, storedUpTo: event.entryId ?? facts.storedUpTo };
		case "receipt":
			return { receipt: event.receipt };
		case "edited": {
			const file = relativeIfInside(event.path, facts.filesBase);
			return facts.files.includes(file) ? undefined : { files: [...facts.files, file] };
		}
		case "steered":
			return ending ? undefined : { steering: { ...steering, sent: [...steering.sent, event.text] } };
		case "read_steering":
			return { steering: { ...steering, read: event.count } };
		case "message_end":
			return streamedText ? { output: streamedText } : undefined;
		case "partial":
			return progress.hasAnswer ? undefined : { output: event.text };
		// The first ending that is decided stands, because later ones, such as the child's exit, are only its effects.
		case "decided":
			return ending ? undefined : { ending: event.ending };
		case "settled": {
			const output = event.output || streamedText || facts.output;
			const child = facts.child?.keepProcesses ? undefined : facts.child;
			const { data, earlierReport } = event;
			return ending ? { output } : { output, child, ending: event.ending, data, earlierReport };
		}
		case "fault":
			return withFault(facts, event.cause);
		case "ended":
			return {
				endedAt: now,
				ending: ending ?? ENDING_UNKNOWN_CAUSE,
				output: streamedText || facts.output,
				child: undefined,
			};
		case "host_lost": {
			const lost = facts.kept ? ENDING_KEEPER_LOST : ENDING_HOST_LEFT;
			return { endedAt: facts.changedAt, changedAt: facts.changedAt, ending: ending ?? lost };
		}
		default:
			return changeFromWorkspaceEvent(facts, event);
	}
}

function changeAfterEnd(facts: SavedRunFacts, event: RunEvent): Partial<SavedRunFacts> | undefined {
	switch (event.type) {
		case "fault":
			return withFault(facts, event.cause);
		case "relabelled":
			return { ending: event.ending };
		case "dismissed":
			return { isDismissed: true };
		default:
			return changeFromWorkspaceEvent(facts, event);
	}
}

function changeFromWorkspaceEvent(facts: SavedRunFacts, event: RunEvent): Partial<SavedRunFacts> | undefined {
	switch (event.type) {
		case "note":
			return withNotes(facts, [event.note]);
		case "recording": {
			const { places = [] } = facts;
			return places.some(({ root }) => root === event.place.root) ? undefined : { places: [...places, event.place] };
		}
		case "work_changed":
			return { work: event.work, worktree: event.worktree, ...(event.work === "discarded" && { files: [] }) };
		case "workspace_concluded": {
			const { notes, files, changes, work, worktree } = event.outcome;
			const isUnchanged = notes.length === 0 && !changes && files.join() === facts.files.join();
			const passed = withPassedChecks(facts, checksPassedIn(facts.notes, worktree));
			return isUnchanged ? undefined : { ...withNotes(facts, notes), ...passed, files, changes, work, worktree };
		}
		case "verified":
			return withPassedChecks(facts, event.passed);
		default:
			return undefined;
	}
}

/** The passes that a call's notes report, with the tree of the worktree's files at the end of that call. */
function checksPassedIn(notes: ResultNote[], { copy, ignored = [] }: Partial<Worktree> = {}): PassedCheck[] {
	if (!copy) return [];
	const copied = { paths: copy.carried, at: copy.madeAt ?? 0 };
	return passedCommandsOf(notes).map((command) => ({
		command,
		tree: copy.tip,
		copied,
		hadIgnoredFiles: ignored.length > 0,
	}));
}

function withPassedChecks(
	{ passedChecks = [] }: SavedRunFacts,
	added: PassedCheck[],
): Partial<SavedRunFacts> | undefined {
	return added.length > 0 ? { passedChecks: [...passedChecks, ...added].slice(-PASSED_CHECKS_KEPT) } : undefined;
}

/**
 * Applies an error in the host to a run. The run fails if it was undecided, completed or asking for input. Any other
 * ending is kept, and the error is added to the result as a note.
 */
function withFault(facts: SavedRunFacts, cause: string): Partial<SavedRunFacts> | undefined {
	const { ending } = facts;
	if (!ending || ending.status === "completed" || ending.status === "needs_input")
		return { ending: { status: "failed", cause } };
	return ending.cause === cause ? undefined : withNotes(facts, [resultNoteOf(cause, "fault")]);
}

/** Adds notes to a run. A note replaces an earlier note on the same topic, or removes it if the new text is empty. */
function withNotes(facts: SavedRunFacts, added: ResultNote[]): Partial<SavedRunFacts> | undefined {
	const byTopic = new Map(facts.notes.map((note) => [note.topic, note]));
	if (added.every(({ topic, text }) => (byTopic.get(topic)?.text ?? "") === text)) return undefined;
	for (const note of added) byTopic.set(note.topic, note);
	return { notes: [...byTopic.values()].filter(({ text }) => text !== "") };
}
