/** The interfaces through which a run starts, watches and ends its child process. */
import type { IpcChannel } from "../protocol/channel.ts";
import type { HostMessage } from "../protocol/messages.ts";
import type { ChildEvent } from "./events.ts";
import type { LaunchSpec } from "./launch.ts";

/**
 * How a child process ended: its exit code or signal and the end of its stderr, or the error that kept it from
 * starting.
 */
export type ChildExit =
	/** `survivors` is a warning about the child's processes that could not be ended. */
	| { code: number | undefined; signal: string | undefined; stderr: string; survivors?: string }
	/** The child process could not be spawned. The error's message gives the cause and what to do about it. */
	| { failedToStart: Error };

/** Receives what a child prints on stdout. */
export interface StdoutListener {
	onEvent(event: ChildEvent): void;
	/** Called for every chunk of the child's stdout, even one without an event, since any output counts as activity. */
	onOutput(): void;
}

/** The host's view of a child: a pi subprocess that serves at most one run. */
export interface Child {
	readonly channel: IpcChannel<HostMessage>;
	/** The random environment marks by which the child's processes are found: its ancestors' first, and its own last. */
	readonly marks: string[];
	readonly hasExited: boolean;
	/** Resolves when the child process exits. Its last stdout and IPC messages may not have been read yet. */
	readonly exited: Promise<void>;
	watch(listener: StdoutListener): void;
	/**
	 * Ends the child and every process that it started. Resolves when they are gone and the child's output has been read.
	 */
	kill(): Promise<ChildExit>;
	/**
	 * Gives a child that has answered time to exit by itself, and then ends it. Also ends the processes that it left
	 * running, unless `keepProcesses` is set.
	 */
	reap(keepProcesses: boolean): Promise<ChildExit>;
	/** Whether it is already known that `reap` may fail to end a process, so that the run's result should wait for it. */
	mayLeaveProcesses(): boolean;
}

/** A process that is reserved for a run, and that loads pi while the run waits for its slot and its directory. */
export interface ProcessReservation {
	start(launch: LaunchSpec): Child;
	cancel(): Promise<void>;
}

/** Starts child processes for runs. */
export interface Launcher {
	/**
	 * Reserves a process, and begins the part of a child's start-up that needs neither a slot nor a working directory.
	 */
	reserve(): ProcessReservation;
	/**
	 * Returns a string that identifies a launch and the files that pi reads at start-up. Two children that were started
	 * with the same fingerprint are interchangeable.
	 */
	fingerprint(launch: LaunchSpec): string;
	/** Ends the launcher's spare process, and stops it from starting another. */
	close(): Promise<void>;
}
