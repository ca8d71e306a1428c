/** `journal.jsonl` and `undone.json` in an archive: who changed what, and which of it has been taken back. */
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { UNCOMPILED } from "../../domain/schemas.ts";
import { replaceFile, writing } from "../../util/files.ts";
import { jsonLine, parseRecord } from "../../util/text.ts";
import type { Archive } from "../archive/archive.ts";

/** It cannot lead out of its directory. */
const path = z.string().refine((text) => text !== "" && !/(^|\/)(\.\.|\.git|)(\/|$)/i.test(text));

export const entrySchema = z.object({ mode: z.number(), oid: z.string().regex(/^[0-9a-f]{40}$/) });

export const claimantSchema = z.object({
	/** The session of a run, after those of the runs above it. The change counts as that of each. */
	lineage: z.array(z.string()),
	/** What another run's result calls it. */
	name: z.string(),
	/** The session of the host in which that name holds. */
	host: z.string().optional(),
});

const stepSchema = z.object({
	id: z.string(),
	at: z.number(),
	root: z.string(),
	/**
	 * Only `own` changes are undone. `applied` ones are own changes that came from a worktree. `watched` ones were made
	 * while a run's commands ran in its worktree, and `late` ones after the last sign of life of a run that was killed.
	 */
	kind: z.enum(["own", "applied", "watched", "late"]),
	/** With more than one, it is in doubt whose the changes are. */
	claimants: z.array(claimantSchema),
	changes: z.array(z.object({ path, before: entrySchema.optional(), after: entrySchema.optional() })),
	folders: z.array(z.object({ path, before: z.number().optional(), after: z.number().optional() })),
	/** Ignored paths that were moved. */
	carried: z.array(z.object({ from: path, to: path })).optional(),
	/** Files that changed and are too large, cannot be read, or are git's own. */
	unrecorded: z.array(z.string()).optional(),
	/** HEAD, the stash and the branches that moved. */
	moved: z.array(z.string()).optional(),
	/** The directory itself is gone after it. */
	removedRoot: z.literal(true).optional(),
	/** The undone steps whose changes this one has brought again. */
	replaces: z.array(z.string()).optional(),
});

export type Claimant = z.infer<typeof claimantSchema>;
export type Step = z.infer<typeof stepSchema>;

export const isUndoable = ({ kind }: Step): boolean => kind === "own" || kind === "applied";
export const isOfSession = ({ lineage }: Claimant, sessionId: string): boolean => lineage.includes(sessionId);

/** Write to it under the archive's lock. */
export class Journal {
	readonly #steps: string;
	readonly #undone: string;

	constructor({ directory }: Archive) {
		this.#steps = join(directory, "journal.jsonl");
		this.#undone = join(directory, "undone.json");
	}

	append(step: Step): void {
		// The line break in front parts it from a line that a crash cut short.
		writing("the record of changes", () => appendFileSync(this.#steps, `\n${jsonLine(step)}`, { mode: 0o600 }));
	}

	/** Oldest first. A step that was written again takes the place of the first. */
	read(sessionId?: string): Step[] {
		const steps = this.#lines()
			.filter((line) => line.includes(sessionId ?? ""))
			.flatMap((line) => stepSchema.safeParse(parseRecord(line), UNCOMPILED).data ?? [])
			.filter(({ claimants }) => !sessionId || claimants.some((claimant) => isOfSession(claimant, sessionId)));
		const latest = [...new Map(steps.map((step) => [step.id, step])).values()];
		const replaced = new Set(sessionId ? latest.flatMap(({ replaces }) => replaces ?? []) : []);
		return latest.filter(({ id }) => !replaced.has(id));
	}

	/** Drops the steps of which no session is left. Returns whether any is left. */
	keepOnly(sessionIds: string[]): boolean {
		const kept = this.#lines().filter((line) => sessionIds.some((id) => line.includes(id)));
		replaceFile(this.#steps, kept.map((line) => `${line}\n`).join(""));
		return kept.length > 0;
	}

	/** For each step that is out, when it was undone. */
	undone(): Map<string, number> {
		if (!existsSync(this.#undone)) return new Map();
		const times = z.record(z.string(), z.number()).parse(JSON.parse(readFileSync(this.#undone, "utf8")));
		return new Map(Object.entries(times));
	}

	/** Without a time, they are in again. */
	setUndone(steps: Step[], at: number | undefined): void {
		const undone = { ...Object.fromEntries(this.undone()), ...Object.fromEntries(steps.map(({ id }) => [id, at])) };
		writing("the record of changes", () => replaceFile(this.#undone, JSON.stringify(undone)));
	}

	#lines(): string[] {
		return existsSync(this.#steps) ? readFileSync(this.#steps, "utf8").split("\n").filter(Boolean) : [];
	}
}
