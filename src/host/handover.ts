/**
 * Moves a run from its host to a keeper. A child cannot change its parent process, so the run is paused between two tool
 * calls, and the keeper resumes its session with the same plan and with what is left of its limits.
 */
import { ENDING_PAUSED } from "../domain/status.ts";
import { elapsedMs } from "../domain/view.ts";
import type { Plan } from "../plan/plan.ts";
import type { Run } from "../runs/run.ts";
import { unreadSteeringMessages } from "../runs/state.ts";
import { transcriptPath } from "../store/locations.ts";
import { awaitWithTimeout } from "../util/waiting.ts";
import type { HostComponents } from "./components.ts";

const GO_ON =
	"You were moved to a new process, and anything that you had left running has been ended. Go on with your task.";

export class RunHandover {
	readonly #host: HostComponents;
	readonly #planOf: (run: Run) => Plan | undefined;
	readonly #pending = new Map<Run, { wish: { detach: boolean }; moved: Promise<boolean> }>();

	constructor(host: HostComponents, planOf: (run: Run) => Plan | undefined) {
		this.#host = host;
		this.#planOf = planOf;
	}

	/** Whether a run is on its way to a keeper in order to be detached. */
	isDetaching(run: Run): boolean {
		return this.#pending.get(run)?.wish.detach === true;
	}

	/** Moves a background run once its command has finished. Resolves with false if the run ends by itself before that. */
	move(run: Run, detach: boolean): Promise<boolean> {
		const wish = this.#pending.get(run)?.wish ?? { detach };
		wish.detach ||= detach;
		const moved =
			this.#pending.get(run)?.moved ?? this.#pauseAndResume(run, wish).finally(() => this.#pending.delete(run));
		this.#pending.set(run, { wish, moved });
		return moved;
	}

	/** Waits for the moves that are under way. A command that is still running after `patienceMs` is ended. */
	async finish(patienceMs: number): Promise<void> {
		const moves = [...this.#pending];
		await awaitWithTimeout(patienceMs, Promise.all(moves.map(([run]) => run.ended)));
		for (const [run] of moves) run.stop(ENDING_PAUSED);
		await Promise.allSettled(moves.map(([, { moved }]) => moved));
	}

	async #pauseAndResume(run: Run, wish: { detach: boolean }): Promise<boolean> {
		const { delivery, kept } = this.#host;
		const plan = this.#planOf(run);
		if (!plan) return false;
		const deliverAfterAll = delivery.holdBack(run);
		run.pause();
		try {
			if ((await run.ended).cause !== ENDING_PAUSED.cause) return false;
			const resumed = planAfterPause(plan, run);
			await kept.start(resumed, { task: resumed.message, detach: wish.detach });
			delivery.markDelivered(run.view);
			return true;
		} finally {
			deliverAfterAll();
		}
	}
}

function planAfterPause(plan: Plan, { state: { facts }, view }: Run): Plan {
	const path = transcriptPath(plan.session.sessionId);
	const used = {
		turns: view.turns,
		toolCalls: facts.receipt?.toolCalls ?? 0,
		costUsd: view.costUsd,
		milliseconds: facts.leftQueueAt ? elapsedMs(view) : 0,
	};
	// A task that the agent never got is sent by the resume itself, unless the message has it.
	const message = [facts.pendingTask ?? GO_ON, ...unreadSteeringMessages(facts)].join("\n\n");
	return {
		...plan,
		resumedTranscript: path,
		forkedEntries: undefined,
		message,
		launch: { ...plan.launch, history: { path } },
		job: { ...plan.job, used },
		notes: [
			...plan.notes,
			"It was paused and resumed on its way to the background, so its turns and cost count from there.",
		],
	};
}
