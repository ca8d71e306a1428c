/** The seam between a run and its process. */
import type { Channel } from "../protocol/channel.ts";
import type { HostMessage } from "../protocol/messages.ts";
import type { ChildEvent } from "./events.ts";
import type { Launch } from "./launch.ts";

export type Exit =
	| { code: number | undefined; signal: string | undefined; stderr: string }
	/** The process never ran. The message says why, and what to do. */
	| { failedToStart: Error };

export interface StdoutListener {
	onEvent(event: ChildEvent): void;
	/** Called for any output, whether it holds an event or not. */
	onOutput(): void;
}

/** A pi process that serves at most one run. */
export interface Child {
	readonly channel: Channel<HostMessage>;
	/** What its processes can be found by, its own mark last. */
	readonly marks: string[];
	readonly hasExited: boolean;
	/** Resolves when the process exits. What it wrote last may still be on its way. */
	readonly exited: Promise<void>;
	watch(listener: StdoutListener): void;
	/** Ends it now, with all that it started. Resolves when they are gone and their output is read. */
	kill(): Promise<Exit>;
	/** Lets a child that has answered exit, and then ends what is left. */
	reap(keepProcesses: boolean): Promise<Exit>;
}

/** A child's start, begun before its launch can be. */
export interface Reservation {
	start(launch: Launch): Child;
	cancel(): Promise<void>;
}

export interface Launcher {
	/** Does as much of a child's start as needs neither a slot nor the child's directory. */
	reserve(): Reservation;
	/** Two children that were started under the same fingerprint can stand in for each other. */
	fingerprint(launch: Launch): string;
	/** Ends what it keeps ready. */
	close(): Promise<void>;
}
