/**
 * Holds a child and all that it starts in a Windows job object. Windows has no process groups or signals, and forgets a
 * process's descendants when it exits, but no process can leave a job. The host has the job's only handle, so Windows
 * also ends the job's processes if the host is killed.
 */
import { setTimeout as delay } from "node:timers/promises";
import { once, requireLazily } from "../util/lazy.ts";

/** The part of koffi, a library for calling C functions, that is used here. */
interface Koffi {
	load(library: string): { func(prototype: string): (...args: unknown[]) => number };
}

/** The constants and struct layouts of `winnt.h`, on 64-bit Windows. */
const EXTENDED_LIMITS = { infoClass: 9, size: 144, flagsOffset: 16 };
const ACCOUNTING = { infoClass: 1, size: 48, activeProcessesOffset: 40 };
const KILL_ON_JOB_CLOSE = 0x2000;
const PROCESS_TERMINATE_AND_SET_QUOTA = 0x0101;

const POLL_MS = 25;

const kernel32 = once(() => {
	// This is koffi's binary for Windows. Unlike the `koffi` package, it is installed on no other system.
	const library = requireLazily<Koffi>(`@koromix/koffi-win32-${process.arch}`).load("kernel32.dll");
	return {
		createJob: library.func("intptr_t CreateJobObjectW(void *, void *)"),
		setInformation: library.func("int SetInformationJobObject(intptr_t, int, void *, uint32_t)"),
		queryInformation: library.func("int QueryInformationJobObject(intptr_t, int, void *, uint32_t, void *)"),
		openProcess: library.func("intptr_t OpenProcess(uint32_t, int, uint32_t)"),
		assignProcess: library.func("int AssignProcessToJobObject(intptr_t, intptr_t)"),
		terminateJob: library.func("int TerminateJobObject(intptr_t, uint32_t)"),
		closeHandle: library.func("int CloseHandle(intptr_t)"),
	};
});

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
