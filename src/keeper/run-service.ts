/** Serves one kept run to any pi: publishes its live state, carries out its orders, and holds its questions and deadline. */
import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import type { RunView } from "../domain/view.ts";
import { ownProcessIdentity } from "../processes/liveness.ts";
import type { QuestionForUser } from "../protocol/child-messages.ts";
import type { UserAnswer } from "../protocol/messages.ts";
import { RunApprovals } from "../runs/approvals.ts";
import { endingForTimeLimit } from "../runs/endings.ts";
import type { RunRegistry } from "../runs/registry.ts";
import type { Run } from "../runs/run.ts";
import type { RunSupervisor } from "../runs/supervisor.ts";
import { type KeeperOrder, readOrders, removeLiveFiles, writeLiveState } from "../store/kept.ts";
import { sessionDirectory } from "../store/locations.ts";
import { logDebugError, tryOrLog } from "../util/debug.ts";
import { watchFolder } from "../util/watch.ts";

/** The least time between two writes of the live state. A busy run changes with every streamed token. */
const PUBLISH_INTERVAL_MS = 100;

export class RunService {
	readonly #run: Run;
	readonly #runs: RunRegistry;
	readonly #supervisor: RunSupervisor;
	readonly #detachedTimeoutMs: number;
	readonly #approvals = new RunApprovals();
	readonly #questions = new Map<string, { question: QuestionForUser; resolve(answer: UserAnswer): void }>();
	/** The paths of the orders that are being carried out. */
	readonly #ordersInHand = new Set<string>();
	#publishTimer: NodeJS.Timeout | undefined;
	#stopWatching: (() => void) | undefined;

	constructor(run: Run, runs: RunRegistry, supervisor: RunSupervisor, detachedTimeoutMs: number) {
		this.#run = run;
		this.#runs = runs;
		this.#supervisor = supervisor;
		this.#detachedTimeoutMs = detachedTimeoutMs;
	}

	/** Throws if the first live state cannot be written, since no pi could then stop the run. */
	open(): void {
		this.#write();
		this.#runs.on("change", this.#onViewChange);
		this.#stopWatching = watchFolder(sessionDirectory(this.#run.identity.sessionId), /^order-.*\.json$/, () => {
			this.#enforceDeadline();
			this.#takeOrders();
		});
	}

	close(): void {
		this.#stopWatching?.();
		this.#runs.off("change", this.#onViewChange);
		clearTimeout(this.#publishTimer);
		removeLiveFiles(this.#run.view);
	}

	publish(): void {
		clearTimeout(this.#publishTimer);
		this.#publishTimer = undefined;
		if (!this.#run.hasEnded) tryOrLog("writing the live state", () => this.#write());
	}

	/** Holds a question until a person has answered it in some pi, or until the run that asks has ended. */
	async ask(question: QuestionForUser, signal: AbortSignal): Promise<UserAnswer> {
		const [id, answered] = [randomUUID(), Promise.withResolvers<UserAnswer>()];
		const asker = "sessionId" in question ? question.sessionId : this.#run.identity.sessionId;
		const calledAt = this.#runs.find(asker)?.calledAt ?? 0;
		if (question.kind === "permission" && this.#approvals.has(question, calledAt)) return { choice: "always" };
		const settled = new AbortController();
		void this.#runs
			.whenEnded(asker, AbortSignal.any([signal, settled.signal]))
			.then(() => answered.resolve({ choice: "deny" }));
		this.#questions.set(id, { question, resolve: answered.resolve });
		this.publish();
		const answer = await answered.promise;
		settled.abort();
		this.#questions.delete(id);
		this.publish();
		if (question.kind === "permission") this.#approvals.add(question, calledAt, answer.allows);
		return answer;
	}

	readonly #onViewChange = ({ sessionId, parent }: RunView): void => {
		if ((parent ?? sessionId) === this.#run.identity.sessionId)
			this.#publishTimer ??= setTimeout(() => this.publish(), PUBLISH_INTERVAL_MS);
	};

	#write(): void {
		const { view, state } = this.#run;
		// A pi puts the handle that it has for the kept run before the handle of each nested one.
		const nested = this.#runs
			.viewsInMemory()
			.filter(({ parent }) => parent === view.sessionId)
			.map((one) => ({ ...one, handle: one.handle.slice(one.handle.indexOf("/") + 1) }));
		const questions = [...this.#questions].map(([id, { question }]) => ({ id, question }));
		const { kept, places = [] } = state.facts;
		writeLiveState({ keeper: ownProcessIdentity(), hostPid: kept?.hostPid ?? 0, view, nested, places, questions });
	}

	/** The deadline goes by the clock, and so also counts time in the queue, in a question, and while the machine sleeps. */
	#enforceDeadline(): void {
		if (Date.now() < (this.#run.state.facts.kept?.deadline ?? Number.POSITIVE_INFINITY)) return;
		const { status, cause } = endingForTimeLimit(this.#detachedTimeoutMs, "PI_SUBAGENT_DETACHED_TIMEOUT_MS");
		const question = this.#questions.size > 0 ? " It was waiting for a person to answer its question." : "";
		this.#run.stop({ status, cause: cause + question });
	}

	#takeOrders(): void {
		for (const { path, order } of readOrders(this.#run.view).filter((one) => !this.#ordersInHand.has(one.path))) {
			this.#ordersInHand.add(path);
			void this.#carryOut(order)
				.finally(() => {
					// The sender reads the outcome as soon as the order's file is gone.
					this.publish();
					rmSync(path, { force: true });
					this.#ordersInHand.delete(path);
				})
				.catch((error: unknown) => logDebugError("carrying out an order", error));
		}
	}

	async #carryOut(order: KeeperOrder | undefined): Promise<void> {
		const { sessionId } = this.#run.identity;
		if (order?.action === "answer") this.#questions.get(order.id)?.resolve(order.answer);
		else if (order?.action === "detach")
			this.#run.dispatch({ type: "detached", deadline: Date.now() + this.#detachedTimeoutMs });
		else if (order) await this.#supervisor.stopOrSteer(order.sessionId, sessionId, order);
	}
}
