/**
 * The components of a `Host`, as an interface. `Host` imports the dispatcher, so the dispatcher depends on this
 * interface to avoid an import cycle.
 */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { SessionIdentity } from "../domain/view.ts";
import type { Uplink } from "../protocol/messages.ts";
import type { RunRegistry } from "../runs/registry.ts";
import type { SavedRunFacts } from "../runs/state.ts";
import type { RunSupervisor } from "../runs/supervisor.ts";
import type { ChromeTrace } from "../runs/trace.ts";
import type { RecentlyAbortedRuns } from "./aborted-runs.ts";
import type { SubagentCostBudget } from "./budget.ts";
import type { ResultDelivery } from "./delivery.ts";
import type { KeptRuns } from "./kept-runs.ts";
import type { UserQuestionQueue } from "./questions.ts";

export interface HostComponents {
	readonly pi: ExtensionAPI;
	readonly ctx: ExtensionContext;
	/** The connection to this pi's own host, if this pi is a child. Undefined in the top host. */
	readonly uplink: Uplink | undefined;
	readonly runs: RunRegistry;
	readonly supervisor: RunSupervisor;
	readonly delivery: ResultDelivery;
	readonly questions: UserQuestionQueue;
	readonly budget: SubagentCostBudget;
	readonly kept: KeptRuns;
	readonly trace: ChromeTrace;
	readonly abortedRuns: RecentlyAbortedRuns;
	/** True once the host has begun to shut down. No new run may start after that. */
	readonly isClosed: boolean;
	emit(event: "end", facts: SavedRunFacts, identity: SessionIdentity): unknown;
	emit(event: "recording"): unknown;
}
