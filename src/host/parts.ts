/** The parts that a `Host` is made of. Its dispatcher depends on this and not on the class, which would be a cycle. */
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
	/** The link to the host above, if this pi is a child. */
	readonly uplink: Uplink | undefined;
	readonly runs: Registry;
	readonly supervisor: Supervisor;
	readonly delivery: Delivery;
	readonly questions: Questions;
	readonly budget: Budget;
	readonly trace: Trace;
	readonly abortedRuns: AbortedRuns;
	/** True once the host has begun to leave its pi session. */
	readonly isClosed: boolean;
	emit(event: "end", run: Run): unknown;
}
