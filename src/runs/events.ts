import type { Ending } from "../domain/status.ts";
import type { ChildEvent } from "../launch/events.ts";
import type { Report } from "../protocol/child-messages.ts";
import type { Outcome, WorkspaceEvent } from "../workspace/workspace.ts";

/** All that can happen to a run. */
export type RunEvent =
	/** From the bridge, on the side channel. */
	| Report
	| { type: "waiting"; reason?: string }
	/** From pi, on the child's stdout. */
	| ChildEvent
	/** Any sign of life from the child. */
	| { type: "activity" }
	| { type: "left_queue"; needsWorktree?: boolean }
	| { type: "child_assigned"; marks: string[]; keepProcesses: boolean }
	| { type: "steered"; text: string }
	| { type: "backgrounded" }
	/** A stop, a timeout, a limit or an early exit. */
	| { type: "decided"; ending: Ending }
	/** The host could not do its part, such as storing the work. */
	| { type: "fault"; cause: string }
	/** From its workspace. These may come after the end too. */
	| WorkspaceEvent
	| { type: "workspace_concluded"; outcome: Outcome }
	| { type: "ended" }
	/** The record says that it is going, and no process has its lock. */
	| { type: "host_lost" }
	/** These come after the end. */
	| { type: "relabelled"; ending: Ending }
	| { type: "dismissed" };
