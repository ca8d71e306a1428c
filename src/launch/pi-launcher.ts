/**
 * Starts a separate pi process for each child: from a preloaded blank process if possible, and otherwise from scratch.
 */
import { statSync } from "node:fs";
import { removeScratchDirectory, scratchDirectory } from "../processes/marks.ts";
import { tryOrLog } from "../util/debug.ts";
import { explainWriteErrors } from "../util/files.ts";
import { type BlankProcess, discardSpareProcess, ensureSpareProcess, takeBlankProcess } from "./blank.ts";
import { piCommandWithCachedKeys } from "./host-command.ts";
import { filesPiReadsAtStart, type LaunchSpec, prepareChildArguments } from "./launch.ts";
import type { Launcher, ProcessReservation } from "./launcher.ts";
import { PiProcess } from "./pi-process.ts";
import { type MarkedSubprocess, newChildProcessMarks, spawnWithProcessMarks } from "./spawn.ts";

/**
 * The delays after a child's start and after its exit before the next spare process starts, so that loading the spare
 * does not compete for CPU with the child's start-up or the delivery of its result.
 */
const SPARE_AFTER_START_MS = 5000;
const SPARE_AFTER_EXIT_MS = 200;

/** The `Launcher` that runs each child as a pi subprocess, and can keep a spare process ready for the next call. */
export class PiLauncher implements Launcher {
	#keepsSpare: boolean;
	readonly #reservations = new Set<ProcessReservation>();
	#spareTimer: NodeJS.Timeout | undefined;

	constructor(keepsSpare: boolean) {
		this.#keepsSpare = keepsSpare;
	}

	reserve(): ProcessReservation {
		const blank = takeBlankProcess();
		const reservation: ProcessReservation = {
			start: (launch) => {
				this.#reservations.delete(reservation);
				const child = new PiProcess(spawnPi(launch, blank));
				this.#scheduleSpare(SPARE_AFTER_START_MS);
				void child.exited.then(() => this.#scheduleSpare(SPARE_AFTER_EXIT_MS));
				return child;
			},
			cancel: async () => {
				this.#reservations.delete(reservation);
				await blank?.discard();
			},
		};
		this.#reservations.add(reservation);
		return reservation;
	}

	fingerprint(launch: LaunchSpec): string {
		const files = filesPiReadsAtStart(launch).map((path) =>
			tryOrLog(`looking at ${path}`, () => statSync(path, { throwIfNoEntry: false })),
		);
		return JSON.stringify([launch, files.map((file) => [file?.size, file?.mtimeMs])]);
	}

	close(): Promise<void> {
		this.#keepsSpare = false;
		clearTimeout(this.#spareTimer);
		return discardSpareProcess();
	}

	/**
	 * Starts a spare process after the delay, unless a reservation is open then: at most one idle process should wait.
	 */
	#scheduleSpare(delayMs: number): void {
		clearTimeout(this.#spareTimer);
		const startSpare = (): unknown => this.#reservations.size === 0 && ensureSpareProcess();
		if (this.#keepsSpare) this.#spareTimer = setTimeout(startSpare, delayMs).unref();
	}
}

function spawnPi(launch: LaunchSpec, reserved: BlankProcess | undefined): MarkedSubprocess {
	const blank = reserved?.isUsable ? reserved : void reserved?.discard();
	const marks = blank?.marks ?? newChildProcessMarks();
	try {
		const args = explainWriteErrors("its temporary files", () =>
			prepareChildArguments(launch, scratchDirectory(marks)),
		);
		const { command, variables: keyVariables } = piCommandWithCachedKeys(launch.commandKeys);
		const spawnOptions = { cwd: launch.cwd, variables: { ...launch.variables, ...keyVariables } };
		return (
			blank?.becomeChild({ args, ...spawnOptions }) ?? spawnWithProcessMarks([...command, ...args], marks, spawnOptions)
		);
	} catch (error) {
		void blank?.discard();
		removeScratchDirectory(marks);
		throw error;
	}
}
