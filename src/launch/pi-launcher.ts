/** Starts a whole pi for each child: from a blank process where there can be one, and cold elsewhere. */
import { statSync } from "node:fs";
import { removeScratch, scratchDirectory } from "../processes/marks.ts";
import { attempt } from "../util/debug.ts";
import { writing } from "../util/files.ts";
import { type Blank, dropSpare, keepSpare, takeBlank } from "./blank.ts";
import { piKnowing } from "./host-command.ts";
import { filesReadAtStart, type Launch, prepareArguments } from "./launch.ts";
import type { Launcher, Reservation } from "./launcher.ts";
import { PiProcess } from "./pi-process.ts";
import { newMarks, type Spawned, spawnMarked } from "./spawn.ts";

/** The next spare loads when neither a child's start nor its result needs the processor. */
const SPARE_AFTER_START_MS = 5000;
const SPARE_AFTER_EXIT_MS = 200;

export class PiLauncher implements Launcher {
	#keepsSpare: boolean;
	readonly #reservations = new Set<Reservation>();
	#nextSpare: NodeJS.Timeout | undefined;

	constructor(keepsSpare: boolean) {
		this.#keepsSpare = keepsSpare;
	}

	reserve(): Reservation {
		const blank = takeBlank();
		const reservation: Reservation = {
			start: (launch) => {
				this.#reservations.delete(reservation);
				const child = new PiProcess(spawnPi(launch, blank));
				this.#keepSpareIn(SPARE_AFTER_START_MS);
				void child.exited.then(() => this.#keepSpareIn(SPARE_AFTER_EXIT_MS));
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

	fingerprint(launch: Launch): string {
		const files = filesReadAtStart(launch).map((path) =>
			attempt(`looking at ${path}`, () => statSync(path, { throwIfNoEntry: false })),
		);
		return JSON.stringify([launch, files.map((file) => [file?.size, file?.mtimeMs])]);
	}

	close(): Promise<void> {
		this.#keepsSpare = false;
		clearTimeout(this.#nextSpare);
		return dropSpare();
	}

	/** While a call's process waits, no other does. */
	#keepSpareIn(delayMs: number): void {
		clearTimeout(this.#nextSpare);
		if (this.#keepsSpare)
			this.#nextSpare = setTimeout(() => this.#reservations.size === 0 && keepSpare(), delayMs).unref();
	}
}

function spawnPi(launch: Launch, reserved: Blank | undefined): Spawned {
	const blank = reserved?.isUsable ? reserved : void reserved?.discard();
	const marks = blank?.marks ?? newMarks();
	try {
		const args = writing("its temporary files", () => prepareArguments(launch, scratchDirectory(marks)));
		const { command, variables: keys } = piKnowing(launch.commandKeys);
		const place = { cwd: launch.cwd, variables: { ...launch.variables, ...keys } };
		return blank?.become({ args, ...place }) ?? spawnMarked([...command, ...args], marks, place);
	} catch (error) {
		void blank?.discard();
		removeScratch(marks);
		throw error;
	}
}
