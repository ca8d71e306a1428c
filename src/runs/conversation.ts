/** Hands a child its task, and turns all that it says into events of its run. */

import { noteOf } from "../domain/note.ts";
import type { Spending } from "../domain/usage.ts";
import type { RunView, Span } from "../domain/view.ts";
import type { Child } from "../launch/launcher.ts";
import { type ChildMessage, parseChildMessage, type Question } from "../protocol/child-messages.ts";
import type { Answer, Assignment } from "../protocol/messages.ts";
import { errorMessage } from "../util/text.ts";
import type { Workspace } from "../workspace/workspace.ts";
import type { Run } from "./run.ts";

/** Takes what a child says that is not about its own run's state. */
export interface ChildListener {
	onSpending(spending: Spending): void;
	onQuestion(question: Question): Promise<Answer>;
	onNestedView(view: RunView): void;
	onSpan(span: Span): void;
}

export interface Conversation {
	/** The child finished by itself, and may be left to exit in its own time. */
	readonly hasSettled: boolean;
	/** False once a piece of the transcript could not be stored. */
	readonly isStored: boolean;
}

interface Keepers {
	/** Appends to the stored transcript. */
	store(text: string): void;
	workspace: Pick<Workspace, "recorder" | "noteSetup">;
}

export function converse(
	run: Run,
	child: Child,
	assignment: Assignment,
	{ store, workspace }: Keepers,
	listener: ChildListener,
): Conversation {
	const conversation = { hasSettled: false, isStored: true };

	const noteFailure = (error: unknown): void =>
		run.dispatch({ type: "note", note: noteOf(`Its changes were not recorded: ${errorMessage(error)}.`) });

	const handle = (message: ChildMessage): unknown => {
		switch (message.type) {
			case "transcript":
				// Once the run has ended, the session may be another call's.
				return conversation.isStored && !run.hasEnded ? store(message.text) : undefined;
			case "sync":
				return conversation.isStored ? !run.signal.aborted : undefined;
			case "got_task":
			case "read_steering":
				// A message that is not in the stored transcript has not reached the agent that a resume will be.
				return conversation.isStored ? run.dispatch(message) : undefined;
			case "tally":
				return run.dispatch(conversation.isStored ? message : { type: "tally", tally: message.tally });
			case "begin_step":
				return workspace.recorder().then((steps) => steps.begin(message.name, message.file), noteFailure);
			case "end_step":
				return workspace.recorder().then((steps) => steps.end(message.name), noteFailure);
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
			return handle(parseChildMessage(message));
		} catch (error) {
			// Nothing more is added to a file that may be torn.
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
