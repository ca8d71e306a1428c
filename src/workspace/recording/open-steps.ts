/** The steps that have begun and not ended. Each is a file, so that every pi knows them and a kill loses none. */
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { placeSchema, UNCOMPILED } from "../../domain/schemas.ts";
import { processSpace, startOfProcess } from "../../processes/table.ts";
import { attempt } from "../../util/debug.ts";
import { replaceFile } from "../../util/files.ts";
import { once } from "../../util/lazy.ts";
import { openStepsDirectory } from "../archive/locations.ts";
import { claimantSchema, entrySchema } from "./journal.ts";

export const HEARTBEAT_MS = 200;
/** For a host whose process cannot be looked up from here. */
const STALE_AFTER_MS = 30_000;

const openStepSchema = z.object({
	id: z.string(),
	place: placeSchema,
	claimant: claimantSchema,
	/** It runs in a worktree, and only watches this place. */
	watches: z.boolean(),
	/** Set for a step that changes one known file. The others are commands. */
	edit: z.object({ path: z.string(), before: entrySchema.optional(), missingFolders: z.array(z.string()) }).optional(),
	host: z.object({ pid: z.number(), started: z.string(), space: z.string() }),
});

export type OpenStep = z.infer<typeof openStepSchema>;
/** `aliveUntil` is set if its host is gone. */
export type FoundStep = OpenStep & { aliveUntil?: number };

export const thisHost = once((): OpenStep["host"] => ({
	pid: process.pid,
	started: startOfProcess(process.pid) ?? "",
	space: processSpace(),
}));

const fileOf = (id: string): string => join(openStepsDirectory(), `${id}.json`);

export function saveOpenStep(step: OpenStep): void {
	mkdirSync(openStepsDirectory(), { recursive: true, mode: 0o700 });
	replaceFile(fileOf(step.id), JSON.stringify(step));
}

export const removeOpenStep = (id: string): void => rmSync(fileOf(id), { force: true });

/** The time of the file says until when the step's host was alive. */
export function touchOpenStep(id: string): void {
	attempt("touching an open step", () => utimesSync(fileOf(id), new Date(), new Date()));
}

export function findOpenSteps(): FoundStep[] {
	const directory = openStepsDirectory();
	const names = existsSync(directory) ? readdirSync(directory).filter((name) => name.endsWith(".json")) : [];
	return names.flatMap((name) => attempt(`reading the open step ${name}`, () => read(join(directory, name))) ?? []);
}

function read(file: string): FoundStep {
	const step = openStepSchema.parse(JSON.parse(readFileSync(file, "utf8")), UNCOMPILED);
	const { pid, started, space } = step.host;
	const touchedAt = statSync(file).mtimeMs;
	const isAlive =
		space === thisHost().space ? startOfProcess(pid) === started : Date.now() - touchedAt < STALE_AFTER_MS;
	return isAlive ? step : { ...step, aliveUntil: touchedAt + 2 * HEARTBEAT_MS };
}
