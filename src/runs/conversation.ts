/** Sends a child its task, and handles the child's IPC messages and stdout events, mostly by updating its run. */

import { resultNoteOf } from "../domain/note.ts";
import type { ModelSpending } from "../domain/usage.ts";
import type { RunView, TraceSpan } from "../domain/view.ts";
import type { Child } from "../launch/launcher.ts";
import { type ChildMessage, parseChildMessage, type QuestionForUser } from "../protocol/child-messages.ts";
import type { RunAssignment, UserAnswer } from "../protocol/messages.ts";
import { errorMessage } from "../util/text.ts";
import type { Workspace } from "../workspace/workspace.ts";
import type { Run } from "./run.ts";

/** Receives the IPC messages from a child that concern the host as a whole, and not the state of the child's run. */
export interface ChildMessageListener {
	onSpending(spending: ModelSpending): void;
	onQuestion(question: QuestionForUser): Promise<UserAnswer>;
	onNestedView(view: RunView): void;
	onSpan(span: TraceSpan): void;
}

/** The current status of the host's exchange of IPC messages with one child. */
export interface ChildConversationStatus {
	/** True if the child finished its task without being stopped, so it can be left to exit and need not be killed. */
	readonly hasSettled: boolean;
	/**
	 * False once a message from the child was invalid or could not be stored. No more of the transcript is saved then.
	 */
	readonly isStored: boolean;
}

interface ConversationStorage {
	/** Appends JSONL text from the child to the session's stored transcript. */
	store(text: string): void;
	workspace: Pick<Workspace, "recorder" | "noteSetup">;
}

export function startChildConversation(
	run: Run,
	child: Child,
	assignment: RunAssignment,
	{ store, workspace }: ConversationStorage,
	listener: ChildMessageListener,
): ChildConversationStatus {
	const conversation = { hasSettled: false, isStored: true };

	const noteRecordingFailure = (error: unknown): void =>
		run.dispatch({ type: "note", note: resultNoteOf(`Its changes were not recorded: ${errorMessage(error)}.`) });

	const handleMessage = (message: ChildMessage): unknown => {
		switch (message.type) {
			case "transcript":
				// An ended run has released the session's lock, so another call may be writing the transcript by now.
				return conversation.isStored && !run.hasEnded ? store(message.text) : undefined;
			case "sync":
				return conversation.isStored ? !run.signal.aborted : undefined;
			case "got_task":
			case "read_steering":
				// Count the task or a steering message as received only if it is in the stored transcript, since a resumed
				// agent sees nothing else.
				return conversation.isStored ? run.dispatch(message) : undefined;
			case "tally":
				return run.dispatch(conversation.isStored ? message : { type: "tally", tally: message.tally });
			case "begin_step":
				return workspace.recorder().then((steps) => steps.begin(message.name, message), noteRecordingFailure);
			case "end_step":
				return workspace.recorder().then((steps) => steps.end(message.name), noteRecordingFailure);
			case "set_up":
				return workspace.noteSetup?.().catch((error: unknown) => run.fail(error));
			case "spent":
				return listener.onSpending(message.spending);
			case "ask":
				return listener.onQuestion(message.question);
			case "nested":
				return listener.onNestedView(message.view);
			case "span":
				return listener.onSpan(message.span);
			case "settled":
				conversation.hasSettled ||= !run.signal.aborted;
				return run.dispatch(message);
			default:
				return run.dispatch(message);
		}
	};

	child.channel.listen((message) => {
		run.dispatch({ type: "activity" });
		try {
			return handleMessage(parseChildMessage(message));
		} catch (error) {
			// A failed write may have left half a line in the transcript, so nothing more is appended to it.
			conversation.isStored = false;
			run.fail(error);
			return undefined;
		}
	});
	child.watch({ onOutput: () => run.dispatch({ type: "activity" }), onEvent: (event) => run.dispatch(event) });
	child.channel.send({ type: "start", ...assignment });
	run.connect(child.channel);
	return conversation;
}
