/**
 * A keeper runs the background runs of one host, with the same admission, supervisor and workspaces as a host. When the
 * host's process is gone, it ends the runs that are not detached. It exits after its last run, and starts none by itself.
 */
import { resultNoteOf } from "../domain/note.ts";
import { readStoredRunView } from "../history/stored-runs.ts";
import { admitCall } from "../host/admission.ts";
import {
	KEEPER_PROTOCOL,
	type KeeperSpanMessage,
	type KeeperStartReply,
	type KeeperStartRequest,
} from "../host/keeper-messages.ts";
import { type RunOwner, startAdmittedRun } from "../host/run-wiring.ts";
import { RunWorkspaces } from "../host/workspaces.ts";
import { PiLauncher } from "../launch/pi-launcher.ts";
import { IpcChannel } from "../protocol/channel.ts";
import { describeCostLimitReached, ENDING_HOST_LEFT, ENDING_KEEPER_LOST } from "../runs/endings.ts";
import { RunRegistry } from "../runs/registry.ts";
import { RunSupervisor } from "../runs/supervisor.ts";
import { appendSpending, createSpendingLog } from "../store/kept.ts";
import { costKeyOf, SharedLimits } from "../store/shared-limits.ts";
import { markUnseen } from "../store/unseen.ts";
import { logDebugError } from "../util/debug.ts";
import { errorMessage } from "../util/text.ts";
import { RunService } from "./run-service.ts";

const COST_POLL_MS = 1000;

export class Keeper {
	readonly #channel = new IpcChannel<KeeperSpanMessage>(process);
	readonly #runs = new RunRegistry([], readStoredRunView);
	readonly #supervisor = new RunSupervisor(new PiLauncher(false));
	/** What the first call tells about the host. All calls to one keeper come from the same conversation. */
	#conversation: { limits: SharedLimits; workspaces: RunWorkspaces } | undefined;
	#maxCostUsd = 0;
	#openRequests = 0;
	#isEnding = false;

	constructor() {
		// stderr is a pipe to the host, and a write to it fails once the host is gone.
		process.stderr.on("error", () => {});
		process.on("SIGHUP", () => {});
		for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => this.#interruptAll());
		process.on("unhandledRejection", (error) => logDebugError("in the keeper", error));
		process.on("disconnect", () => this.#onHostGone());
		// The host's messages are not validated, since it runs this same package, and `protocol` tells if it does not.
		this.#channel.listen((request) => this.#answer(request as KeeperStartRequest));
		setInterval(() => this.#enforceCostCap(), COST_POLL_MS);
		if (!process.connected) this.#onHostGone();
	}

	async #answer(request: KeeperStartRequest): Promise<KeeperStartReply> {
		this.#openRequests++;
		try {
			await this.#start(request);
			return { isAdmitted: true };
		} catch (error) {
			return { refusal: errorMessage(error) };
		} finally {
			this.#openRequests--;
			// The reply to a refused call has to be sent before the keeper exits.
			setTimeout(() => this.#exitIfIdle(), 100);
		}
	}

	async #start({ protocol, plan, handle, caller, isDetached, hostPid, costs }: KeeperStartRequest): Promise<void> {
		if (protocol !== KEEPER_PROTOCOL)
			throw new Error("The extension was updated while pi ran. Run /reload, and try again.");
		this.#conversation ??= {
			limits: new SharedLimits(caller.host.sessionId),
			workspaces: new RunWorkspaces(caller.hostCwd, undefined),
		};
		const { limits, workspaces } = this.#conversation;
		const { maxCostUsd, detachedTimeoutMs } = plan.settings;
		limits.mergeCosts(costs);
		this.#maxCostUsd = maxCostUsd;
		this.#supervisor.queue.shareThrough(limits.slots);
		const workspaceFor = await workspaces.factoryFor(plan);
		if (this.#isEnding || (!isDetached && !process.connected))
			throw new Error("The run did not start, because its keeper is ending.");

		const { sessionId } = plan.session;
		const kept = { hostPid, deadline: isDetached ? Date.now() + detachedTimeoutMs : undefined };
		const admitted = admitCall(plan, { ...caller, kept });
		const call = { sessionId, calledAt: admitted.state.facts.calledAt };
		const owner: RunOwner = {
			runs: this.#runs,
			supervisor: this.#supervisor,
			ask: (question, signal) => service.ask(question, signal),
			addSpending: (run, spending) => {
				limits.addCost(costKeyOf(call), spending.usage.cost.total);
				try {
					appendSpending(call, spending);
				} catch (error) {
					run.dispatch({
						type: "note",
						note: resultNoteOf(`pi's total lacks some of its cost. ${errorMessage(error)}`, "billing"),
					});
				}
				return this.#whyExhausted();
			},
			addSpan: (span) => this.#channel.send({ span }),
			onRecording: () => service.publish(),
			onEnd: () => service.close(),
		};
		const { run, exited } = startAdmittedRun(owner, {
			...admitted,
			identity: { sessionId, handle },
			plan,
			workspaceFor,
		});
		const service = new RunService(run, this.#runs, this.#supervisor, detachedTimeoutMs);
		void exited.then(() => this.#exitIfIdle());
		markUnseen(sessionId);
		try {
			createSpendingLog(call, caller.host.sessionId);
			service.open();
		} catch (error) {
			run.fail(error);
		}
	}

	#whyExhausted(): string | undefined {
		const limits = this.#maxCostUsd > 0 ? this.#conversation?.limits : undefined;
		limits?.exchangeCosts();
		return limits && limits.totalCostUsd >= this.#maxCostUsd ? describeCostLimitReached(this.#maxCostUsd) : undefined;
	}

	/** The host's own runs, or those of another keeper, may be the ones that reach the cap. */
	#enforceCostCap(): void {
		const cause = this.#whyExhausted();
		if (cause) this.#supervisor.notifyLimitReached(cause);
	}

	#onHostGone(): void {
		for (const run of this.#supervisor.activeRuns) if (run.view.kept !== "detached") run.stop(ENDING_HOST_LEFT);
		this.#exitIfIdle();
	}

	#interruptAll(): void {
		this.#isEnding = true;
		void this.#supervisor.shutDown(ENDING_KEEPER_LOST).then(() => this.#exitIfIdle());
	}

	#exitIfIdle(): void {
		if (this.#openRequests > 0 || !this.#supervisor.isIdle) return;
		this.#conversation?.limits.removeIfUnused();
		process.exit(0);
	}
}
