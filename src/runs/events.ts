/** Defines the events that change a run's state. */
import type { PassedCheck } from "../domain/checks.ts";
import type { RunEnding } from "../domain/status.ts";
import type { ChildEvent } from "../launch/events.ts";
import type { ChildReport } from "../protocol/child-messages.ts";
import type { WorkspaceEvent, WorkspaceOutcome } from "../workspace/workspace.ts";

/** Any event in the life of a run. `reduceRunState` applies each event to the run's state. */
export type RunEvent =
	/** The reports that the bridge in the child sends over IPC. */
	| ChildReport
	| { type: "waiting"; reason?: string }
	/** The progress events that the child's pi prints on stdout. */
	| ChildEvent
	/** `activity` is any output or IPC message from the child. It resets the inactivity timeout. */
	| { type: "activity" }
	| { type: "left_queue"; needsWorktree?: boolean }
	| { type: "child_assigned"; marks: string[]; keepProcesses: boolean }
	| { type: "steered"; text: string }
	| { type: "backgrounded" }
	/** `detached` lets a kept run outlive its host, until `deadline`. */
	| { type: "detached"; deadline: number }
	/** `decided` sets the run's final status because of a stop, a timeout, a limit or an early exit of the child. */
	| { type: "decided"; ending: RunEnding }
	/** `fault` is an error in the host itself, such as a failure to store the run's transcript or changes. */
	| { type: "fault"; cause: string }
	/** The events of the run's workspace. They can also arrive after the run has ended, as when its work is undone. */
	| WorkspaceEvent
	| { type: "workspace_concluded"; outcome: WorkspaceOutcome }
	/** `verified` says that checks have passed on the work together with the user's files. */
	| { type: "verified"; passed: PassedCheck[] }
	| { type: "ended" }
	/** `host_lost` ends a stored run whose record says that it is active, although no process holds its lock. */
	| { type: "host_lost" }
	/** `relabelled` replaces the final status of a run that has already ended. */
	| { type: "relabelled"; ending: RunEnding }
	/** `dismissed` means that the user has dismissed the question with which a run ended. */
	| { type: "dismissed" };
