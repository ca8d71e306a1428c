/**
 * Holds a child and all that it starts in a Windows job object. Windows has no process groups or signals, and forgets a
 * process's descendants when it exits, but no process can leave a job. The host has the job's only handle, so Windows
 * also ends the job's processes if the host is killed.
 */
import { setTimeout as delay } from "node:timers/promises";
import { kernel32 } from "./kernel32.ts";

/** The constants and struct layouts of `winnt.h`, on 64-bit Windows. */
const EXTENDED_LIMITS = { infoClass: 9, size: 144, flagsOffset: 16 };
const ACCOUNTING = { infoClass: 1, size: 48, activeProcessesOffset: 40 };
const KILL_ON_JOB_CLOSE = 0x2000;
const PROCESS_TERMINATE_AND_SET_QUOTA = 0x0101;

const POLL_MS = 25;

export class WindowsJob {
	readonly #handle: number;

	/** Puts a process, which must not have started any other yet, in a new job. Throws if that cannot be done. */
	constructor(pid: number) {
		const { createJob, openProcess, assignProcess, closeHandle } = kernel32();
		this.#handle = createJob(null, null);
		const member = openProcess(PROCESS_TERMINATE_AND_SET_QUOTA, 0, pid);
		const isAssigned = this.#setLimits(KILL_ON_JOB_CLOSE) && assignProcess(this.#handle, member);
		closeHandle(member);
		if (isAssigned) return;
		closeHandle(this.#handle);
		throw new Error("Windows refused a job object");
	}

	/** Ends the job's processes, and resolves with whether all of them were gone within the time limit. */
	async terminate(timeLimitMs: number): Promise<boolean> {
		const deadline = performance.now() + timeLimitMs;
		kernel32().terminateJob(this.#handle, 1);
		while (!this.#isEmpty() && performance.now() < deadline) await delay(POLL_MS);
		return this.#isEmpty();
	}

	/** Closes the job's handle, and lets any process that is still in the job go on. */
	release(): void {
		this.#setLimits(0);
		kernel32().closeHandle(this.#handle);
	}

	#setLimits(flags: number): boolean {
		const limits = Buffer.alloc(EXTENDED_LIMITS.size);
		limits.writeUInt32LE(flags, EXTENDED_LIMITS.flagsOffset);
		return kernel32().setInformation(this.#handle, EXTENDED_LIMITS.infoClass, limits, limits.length) !== 0;
	}

	#isEmpty(): boolean {
		const counts = Buffer.alloc(ACCOUNTING.size);
		const isKnown = kernel32().queryInformation(this.#handle, ACCOUNTING.infoClass, counts, counts.length, null);
		return isKnown !== 0 && counts.readUInt32LE(ACCOUNTING.activeProcessesOffset) === 0;
	}
}
