/**
 * The components of a `Host`, as an interface. `Host` imports the dispatcher, so the dispatcher depends on this
 * interface to avoid an import cycle.
 */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Uplink } from "../protocol/messages.ts";
import type { Registry } from "../runs/registry.ts";
import type { Run } from "../runs/run.ts";
import type { Supervisor } from "../runs/supervisor.ts";
import type { Trace } from "../runs/trace.ts";
import type { AbortedRuns } from "./aborted-runs.ts";
import type { Budget } from "./budget.ts";
import type { Delivery } from "./delivery.ts";
import type { Questions } from "./questions.ts";

export interface HostParts {
	readonly pi: ExtensionAPI;
	readonly ctx: ExtensionContext;
	/** The connection to this pi's own host, if this pi is a child. Undefined in the top host. */
	readonly uplink: Uplink | undefined;
	readonly runs: Registry;
	readonly supervisor: Supervisor;
	readonly delivery: Delivery;
	readonly questions: Questions;
	readonly budget: Budget;
	readonly trace: Trace;
	readonly abortedRuns: AbortedRuns;
	/** True once the host has begun to shut down. No new run may start after that. */
	readonly isClosed: boolean;
	emit(event: "end", run: Run): unknown;
}
