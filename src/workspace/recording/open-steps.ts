/**
 * Stores the recording steps that have begun and not yet ended. Each open step is a file, so that every pi process sees
 * the step, and the step survives if its host is killed.
 */
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { recordedDirectorySchema, ZOD_NO_JIT } from "../../domain/schemas.ts";
import { isProcessAlive } from "../../processes/liveness.ts";
import { tryOrLog } from "../../util/debug.ts";
import { writeFileAtomically } from "../../util/files.ts";
import { openStepsDirectory } from "../archive/locations.ts";
import { stepClaimantSchema, treeEntrySchema } from "./journal.ts";

/** How often a host updates the modification time of each of its open steps' files, to show that it is alive. */
export const OPEN_STEP_HEARTBEAT_MS = 200;

const openStepSchema = z.object({
	id: z.string(),
	place: recordedDirectorySchema,
	claimant: stepClaimantSchema,
	/**
	 * True if the run works in a worktree, so the step only checks whether the run also changes the original directory.
	 */
	watches: z.boolean(),
	/** Set for a step that changes one known file. A step without `edit` is a command, which may change any file. */
	edit: z
		.object({ path: z.string(), before: treeEntrySchema.optional(), missingFolders: z.array(z.string()) })
		.optional(),
	/** When the run was called, in epoch milliseconds. A file that was created earlier is not of the run's making. */
	since: z.number().optional(),
	/** The only real paths that the step's commands can write, if a sandbox confines them. */
	within: z.array(z.string()).optional(),
	/** Set for a step of the top host's own tools or of the user's `!` command, whose changes belong to no run. */
	isHost: z.literal(true).optional(),
	/** The identity of the host process that opened the step, for telling whether that host is still alive. */
	host: z.object({ pid: z.number(), started: z.string(), space: z.string() }),
});

export type OpenStep = z.infer<typeof openStepSchema>;
/**
 * An open step as read from disk. If the step's host has died, `aliveUntil` is the latest time at which it was alive.
 */
export type OpenStepWithLiveness = OpenStep & { aliveUntil?: number };

const fileOf = (id: string): string => join(openStepsDirectory(), `${id}.json`);

export function saveOpenStep(step: OpenStep): void {
	mkdirSync(openStepsDirectory(), { recursive: true, mode: 0o700 });
	writeFileAtomically(fileOf(step.id), JSON.stringify(step));
}

export const removeOpenStep = (id: string): void => rmSync(fileOf(id), { force: true });

/** Updates the modification time of an open step's file, which records the last time that the step's host was alive. */
export function touchOpenStep(id: string): void {
	tryOrLog("touching an open step", () => utimesSync(fileOf(id), new Date(), new Date()));
}

export function findOpenSteps(): OpenStepWithLiveness[] {
	const directory = openStepsDirectory();
	const names = existsSync(directory) ? readdirSync(directory).filter((name) => name.endsWith(".json")) : [];
	return names.flatMap(
		(name) => tryOrLog(`reading the open step ${name}`, () => readOpenStep(join(directory, name))) ?? [],
	);
}

function readOpenStep(file: string): OpenStepWithLiveness {
	const step = openStepSchema.parse(JSON.parse(readFileSync(file, "utf8")), ZOD_NO_JIT);
	const touchedAt = statSync(file).mtimeMs;
	return isProcessAlive(step.host, touchedAt) ? step : { ...step, aliveUntil: touchedAt + 2 * OPEN_STEP_HEARTBEAT_MS };
}
