/** The functions of Windows's process API that Node does not offer. */
import { once, requireLazily } from "../util/lazy.ts";

/** The part of koffi, a library for calling C functions, that is used here. */
interface Koffi {
	load(library: string): { func(prototype: string): (...args: unknown[]) => number };
}

const PROCESS_QUERY_LIMITED_INFORMATION = 0x1000;

/** Loads the functions. Throws if the optional package that calls them is not installed. */
export const kernel32 = once(() => {
	// This is koffi's binary for Windows. Unlike the `koffi` package, it is installed on no other system.
	const library = requireLazily<Koffi>(`@koromix/koffi-win32-${process.arch}`).load("kernel32.dll");
	return {
		createJob: library.func("intptr_t CreateJobObjectW(void *, void *)"),
		setInformation: library.func("int SetInformationJobObject(intptr_t, int, void *, uint32_t)"),
		queryInformation: library.func("int QueryInformationJobObject(intptr_t, int, void *, uint32_t, void *)"),
		openProcess: library.func("intptr_t OpenProcess(uint32_t, int, uint32_t)"),
		getProcessTimes: library.func("int GetProcessTimes(intptr_t, void *, void *, void *, void *)"),
		assignProcess: library.func("int AssignProcessToJobObject(intptr_t, intptr_t)"),
		terminateJob: library.func("int TerminateJobObject(intptr_t, uint32_t)"),
		closeHandle: library.func("int CloseHandle(intptr_t)"),
	};
});

/** A process's creation time, as a string of digits. Undefined if Windows does not let this user see it. */
export function windowsStartTimeOf(pid: number): string | undefined {
	const { openProcess, getProcessTimes, closeHandle } = kernel32();
	const [created, unused] = [Buffer.alloc(8), Buffer.alloc(8)];
	const handle = openProcess(PROCESS_QUERY_LIMITED_INFORMATION, 0, pid);
	const isKnown = handle !== 0 && getProcessTimes(handle, created, unused, unused, unused) !== 0;
	closeHandle(handle);
	return isKnown ? String(created.readBigUInt64LE()) : undefined;
}
