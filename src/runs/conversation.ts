/** Hands a child its task and listens to it until the run's ending is decided. */

import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import type { JsonValue } from "@earendil-works/pi-ai";
import type { Child } from "../child/child.ts";
import type { ChildMessage } from "../protocol/messages.ts";
import { LongText } from "../store/long-text.ts";
import { addUsage } from "../store/record.ts";
import { unlessAborted } from "../util/abort.ts";
import { shortPath } from "../util/paths.ts";
import type { Admitted } from "./admit.ts";
import { earlyExit, failure, overtime, silence } from "./endings.ts";
import type { Progress } from "./progress.ts";
import type { Run } from "./run.ts";
import type { Runs } from "./runs.ts";

const CATCH_UP_MS = 100;

export class Conversation {
	readonly answer: LongText;
	data: JsonValue | undefined;
	hasBegun = false;
	/** The child finished by itself, and may be left to exit in its own time. */
	hasSettled = false;
	readonly #runs: Runs;
	readonly #run: Run;
	readonly #admitted: Admitted;
	#isOpen = true;
	#quietTimer: NodeJS.Timeout | undefined;

	constructor(runs: Runs, run: Run, admitted: Admitted) {
		this.#runs = runs;
		this.#run = run;
		this.#admitted = admitted;
		this.answer = new LongText(join(admitted.session.directory, `answer-${Date.now()}.md`));
	}

	/** When this resolves, the child has settled, or it is gone and all that it sent has been heard. */
	async hold(child: Child, progress: Progress): Promise<void> {
		const run = this.#run;
		const { job, message: task, settings } = this.#admitted.plan;
		child.channel.handler = (message) => this.#receive(message);
		child.onOutput = () => this.#noteActivity();
		child.onEvent = (event) => {
			progress.observe(event);
			this.#runs.emit("change", run.view);
		};
		void child.channel.send({ type: "start", job, task });
		run.connect(child.channel);

		const { activityTimeoutMs: quiet, hardTimeoutMs: longest } = settings;
		if (quiet > 0) this.#quietTimer = setTimeout(() => void this.#endIfQuiet(quiet), quiet);
		const hardTimer = longest > 0 ? setTimeout(() => run.end(overtime(longest)), longest) : undefined;
		const exit = await unlessAborted(child.exited, run.signal);
		clearTimeout(hardTimer);
		clearTimeout(this.#quietTimer);
		this.#quietTimer = undefined;

		// An exit can be seen before the last messages are, so it is judged only after they have been read.
		if (!this.hasSettled) await child.kill();
		if (exit) run.end(earlyExit(exit, child.stderr));
		this.#isOpen = false;
	}

	/** In a host that was suspended, timers fire before the output that piled up is read. */
	async #endIfQuiet(limit: number): Promise<void> {
		const { view } = this.#run;
		const seen = view.lastActivityAt;
		await delay(CATCH_UP_MS);
		if (this.#quietTimer && view.lastActivityAt === seen && !view.waitingFor) this.#run.end(silence(limit));
	}

	#noteActivity(): void {
		this.#run.view.lastActivityAt = Date.now();
		this.#quietTimer?.refresh();
	}

	#receive(message: ChildMessage): unknown {
		this.#noteActivity();
		try {
			return this.#handle(message);
		} catch (error) {
			// Work that cannot be stored would be lost, so the run ends here, and nothing more is added to a torn file.
			this.#isOpen = false;
			this.#run.end(failure(error));
			return undefined;
		}
	}

	#handle(message: ChildMessage): unknown {
		const [runs, run] = [this.#runs, this.#run];
		const { view } = run;
		const { session, record, plan } = this.#admitted;
		switch (message.type) {
			case "transcript":
				return this.#isOpen ? session.append(message.text) : undefined;
			case "sync":
				return run.ending === undefined;
			case "begun":
				this.hasBegun = true;
				return undefined;
			case "turn":
				view.turns++;
				record.turns++;
				return undefined;
			case "spent":
				view.costUsd += message.spending.usage.cost.total || 0;
				record.costUsd = view.costUsd;
				addUsage(record.usage, message.spending.usage);
				runs.bill(view, message.spending);
				return void setImmediate(() => this.#saveRecord());
			case "edited":
				view.files = [...new Set(view.files).add(shortPath(message.path, plan.isolation?.path ?? runs.ctx.cwd))];
				record.files = view.files;
				return plan.isolation ? undefined : runs.noteEdit(run, message.path);
			case "waiting":
				view.waitingFor = this.#isOpen ? message.reason : undefined;
				return runs.emit("change", view);
			case "steered":
				run.unread.splice(0, message.count);
				return undefined;
			case "note":
				run.notes.set(message.topic ?? message.text, message.text);
				return undefined;
			case "ask":
				return runs.questions.ask(message.question, run.signal);
			case "nested":
				return runs.roll.adopt(view, message.view);
			case "span":
				return runs.emit("span", message.span);
			case "answer":
				this.answer.add(message.text);
				return undefined;
			case "settled":
				if (run.ending) return undefined;
				this.hasSettled = true;
				this.data = message.data;
				return run.end(message.ending);
		}
	}

	/** Keeps the record current, for a host that is killed. */
	#saveRecord(): void {
		if (this.#run.ending) return;
		try {
			this.#admitted.session.save(this.#admitted.record);
		} catch (error) {
			this.#run.end(failure(error));
		}
	}
}
