/** Puts the questions of kept runs to the user of this pi. A question that the user has not answered goes on waiting. */

import { logDebugError } from "../util/debug.ts";
import type { KeptRun } from "./kept-run.ts";
import type { UserQuestionQueue } from "./questions.ts";

export class KeptRunQuestions {
	readonly #questions: UserQuestionQueue;
	readonly #notify: (text: string) => void;
	/** The questions that have been put to the user, by ID. Aborting one closes its dialog. */
	readonly #asked = new Map<string, { run: KeptRun; withdrawn: AbortController; isPutOff?: boolean }>();

	constructor(questions: UserQuestionQueue, notify: (text: string) => void) {
		this.#questions = questions;
		this.#notify = notify;
	}

	/** Asks the run's new questions, and closes the dialogs of those that another pi has answered. */
	update(run: KeptRun): void {
		const open = run.hasEnded ? [] : (run.live?.questions ?? []);
		for (const [id, asked] of this.#asked) {
			if (asked.run !== run || open.some((one) => one.id === id)) continue;
			asked.withdrawn.abort();
			this.#asked.delete(id);
		}
		for (const { id, question } of open.filter((one) => !this.#asked.has(one.id))) {
			const asked = { run, withdrawn: new AbortController(), isPutOff: false };
			this.#asked.set(id, asked);
			void this.#questions
				.ask(question, asked.withdrawn.signal)
				.then(({ choice, isDismissed, ...answer }) => {
					if (asked.withdrawn.signal.aborted || choice === "nobody") return;
					if (!isDismissed || run.view.kept !== "detached")
						return run.send({ action: "answer", id, answer: { ...answer, choice } });
					asked.isPutOff = true;
					return this.#notify(`${run.identity.handle} goes on waiting. /agent ${run.identity.handle} asks again.`);
				})
				.catch((error: unknown) => logDebugError("answering a kept run", error));
		}
	}

	/** Lets `update` ask again those questions of a run that the user has put off. */
	forgetPutOff(run: KeptRun): void {
		for (const [id, asked] of this.#asked) if (asked.run === run && asked.isPutOff) this.#asked.delete(id);
	}

	withdrawAll(): void {
		for (const { withdrawn } of this.#asked.values()) withdrawn.abort();
	}
}
