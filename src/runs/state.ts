/** A run's one state, and the one function that changes it. The view, the record and the result are derived from it. */
import { type Note, noteOf } from "../domain/note.ts";
import type { Status } from "../domain/status.ts";
import type { Worktree } from "../domain/worktree.ts";
import type { CallFacts, SessionFacts } from "../store/record.ts";
import { shortPath } from "../util/paths.ts";
import { HOST_LEFT, UNEXPLAINED } from "./endings.ts";
import type { RunEvent } from "./events.ts";
import { advanceProgress, type Progress } from "./progress.ts";

/** All that a result is made from. It is saved whenever it changes. */
export interface Facts extends CallFacts {
	session: SessionFacts;
	/** The session of the host that made the call, and its file if pi had yet to write that. */
	host: { sessionId: string; unwrittenFile?: string };
	description: string;
	endedAt?: number;
	/** The answer, or the last text that the agent wrote. */
	output: string;
	files: string[];
	worktree?: Worktree;
}

export interface RunState {
	readonly facts: Readonly<Facts>;
	/** What only the live view needs. It is not saved. */
	readonly progress: Readonly<Progress>;
}

/** Returns a state with the same `facts` object if the event leaves them as they were. */
export function advance(state: RunState, event: RunEvent, now: number): RunState {
	const { facts } = state;
	const change = facts.endedAt === undefined ? changeWhileGoing(state, event, now) : changeAfterEnd(facts, event);
	return {
		facts: change ? { ...facts, changedAt: now, ...change } : facts,
		progress: advanceProgress(state.progress, event, now),
	};
}

export function statusOf({ endedAt, ending, leftQueueAt }: Facts): Status {
	if (endedAt !== undefined && ending) return ending.status;
	return leftQueueAt === undefined ? "queued" : "running";
}

export const unreadSteering = ({ steering }: Facts): string[] => steering.sent.slice(steering.read);

function changeWhileGoing({ facts, progress }: RunState, event: RunEvent, now: number): Partial<Facts> | undefined {
	const { ending, steering } = facts;
	// The answer travels on the side channel, and can overtake the text on stdout that led up to it.
	const written = progress.hasAnswer ? "" : progress.partial;
	switch (event.type) {
		case "left_queue":
			return { leftQueueAt: now };
		case "child_assigned":
			return { child: { marks: event.marks, keepProcesses: event.keepProcesses } };
		case "got_task":
			return { pendingTask: undefined, storedUpTo: event.entryId ?? facts.storedUpTo };
		case "tally":
			return { tally: event.tally, storedUpTo: event.entryId ?? facts.storedUpTo };
		case "receipt":
			return { receipt: event.receipt };
		case "edited": {
			const file = shortPath(event.path, facts.filesBase);
			return facts.files.includes(file) ? undefined : { files: [...facts.files, file] };
		}
		case "steered":
			return ending ? undefined : { steering: { ...steering, sent: [...steering.sent, event.text] } };
		case "read_steering":
			return { steering: { ...steering, read: event.count } };
		case "message_end":
			return written ? { output: written } : undefined;
		case "partial":
			return progress.hasAnswer ? undefined : { output: event.text };
		// The first cause is the true one. What follows it, such as the child's exit, is only its effect.
		case "decided":
			return ending ? undefined : { ending: event.ending };
		case "settled": {
			const output = event.output || written || facts.output;
			const child = facts.child?.keepProcesses ? undefined : facts.child;
			return ending ? { output } : { output, child, ending: event.ending, data: event.data };
		}
		case "fault":
			return withFault(facts, event.cause);
		case "ended":
			return { endedAt: now, ending: ending ?? UNEXPLAINED, output: written || facts.output, child: undefined };
		case "host_lost":
			return { endedAt: facts.changedAt, changedAt: facts.changedAt, ending: ending ?? HOST_LEFT };
		default:
			return changeOfWork(facts, event);
	}
}

function changeAfterEnd(facts: Facts, event: RunEvent): Partial<Facts> | undefined {
	switch (event.type) {
		case "fault":
			return withFault(facts, event.cause);
		case "relabelled":
			return { ending: event.ending };
		case "dismissed":
			return { isDismissed: true };
		default:
			return changeOfWork(facts, event);
	}
}

function changeOfWork(facts: Facts, event: RunEvent): Partial<Facts> | undefined {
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
			const isAsBefore = notes.length === 0 && !changes && files.join() === facts.files.join();
			return isAsBefore ? undefined : { ...withNotes(facts, notes), files, changes, work, worktree };
		}
		default:
			return undefined;
	}
}

/** A fault of the host's own undoes a success, and is noted beside any other ending. */
function withFault(facts: Facts, cause: string): Partial<Facts> | undefined {
	const { ending } = facts;
	if (!ending || ending.status === "completed" || ending.status === "needs_input")
		return { ending: { status: "failed", cause } };
	return ending.cause === cause ? undefined : withNotes(facts, [noteOf(cause, "fault")]);
}

function withNotes(facts: Facts, added: Note[]): Partial<Facts> | undefined {
	const byTopic = new Map(facts.notes.map((note) => [note.topic, note]));
	if (added.every(({ topic, text }) => (byTopic.get(topic)?.text ?? "") === text)) return undefined;
	for (const note of added) byTopic.set(note.topic, note);
	return { notes: [...byTopic.values()].filter(({ text }) => text !== "") };
}
