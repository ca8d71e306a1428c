/** Records the steps of one call. A failure here is noted in the result, and never stops the run. */
import { randomUUID } from "node:crypto";
import pLimit from "p-limit";
import { GAP_TOPIC, type Place } from "../../domain/changes.ts";
import type { Job } from "../../domain/job.ts";
import { noteOf } from "../../domain/note.ts";
import { debug } from "../../util/debug.ts";
import { isInside, realPath } from "../../util/paths.ts";
import { errorMessage, someOf } from "../../util/text.ts";
import { type RawPath, rawPath, textOf } from "../git/raw-paths.ts";
import { OverLimit } from "../tracker/walk.ts";
import type { RunLink, StepRecorder } from "../workspace.ts";
import type { Claimant } from "./journal.ts";
import { HEARTBEAT_MS, removeOpenStep, thisHost, touchOpenStep } from "./open-steps.ts";
import { placeOf } from "./project.ts";
import { Timeline } from "./timeline.ts";

interface Options {
	place: Place;
	claimant: Claimant;
	/** The run is in a worktree, and `place` is the original. */
	watches: boolean;
	link: RunLink;
}

export class Recorder implements StepRecorder {
	readonly #options: Options;
	readonly #timeline: Timeline;
	readonly #inOrder = pLimit(1);
	/** By the child's name for each. */
	readonly #open = new Map<string, { id: string; heartbeat: NodeJS.Timeout }>();
	readonly #edited = new Set<RawPath>();
	readonly #missed: string[] = [];
	#isOverLimit = false;
	#hasBegun = false;

	constructor(options: Options) {
		this.#options = options;
		this.#timeline = new Timeline(options.place, options.link.signal);
	}

	/** For a run that works in the user's own files. */
	static async inCheckout(options: Pick<Options, "claimant" | "link">, cwd: string, job: Job): Promise<Recorder> {
		return new Recorder({ ...options, place: await placeOf(cwd, job.project.cwd, job.isolation), watches: false });
	}

	begin(name: string, file?: string): Promise<void> {
		const { place, claimant, watches, link } = this.#options;
		const step = { id: randomUUID(), place, claimant, watches, host: thisHost() };
		return this.#inTurn(file, async () => {
			if (link.signal.aborted || (file === undefined ? this.#isOverLimit : watches)) return;
			link.report({ type: "recording", place });
			// A run that ignores a file and then deletes it has still deleted it.
			const keepsKnown = this.#hasBegun;
			this.#hasBegun = true;
			const path = file === undefined ? undefined : this.#pathOf(file);
			if (file !== undefined && path === undefined) return;
			if (path === undefined)
				this.#noteExcess(await this.#timeline.beginCommand(step, { forced: [...this.#edited], keepsKnown }));
			else if (await this.#timeline.beginEdit(step, path)) this.#edited.add(path);
			else throw new Error("it is too large");
			this.#open.set(name, { id: step.id, heartbeat: setInterval(() => touchOpenStep(step.id), HEARTBEAT_MS).unref() });
		});
	}

	end(name: string): Promise<void> {
		const { signal } = this.#options.link;
		return this.#inTurn(undefined, async () => {
			const step = this.#open.get(name);
			// What a stopped run leaves open is ended once its processes are gone.
			if (!step || signal.aborted) return;
			try {
				this.#noteExcess(await this.#timeline.end(({ id }) => id === step.id));
			} catch (error) {
				if (!signal.aborted) removeOpenStep(step.id);
				throw error;
			} finally {
				clearInterval(step.heartbeat);
				this.#open.delete(name);
			}
		});
	}

	close(): Promise<string[]> {
		return this.#inOrder(() => {
			for (const { heartbeat } of this.#open.values()) clearInterval(heartbeat);
			return this.#missed;
		});
	}

	/** Undefined for a file outside the project, or of git's own. */
	#pathOf(file: string): RawPath | undefined {
		const [real, { root }] = [realPath(file), this.#options.place];
		const path = isInside(real, root) ? rawPath(real, root) : "";
		return path === "" || /(^|\/)\.git(\/|$)/i.test(path) ? undefined : path;
	}

	#inTurn(file: string | undefined, work: () => Promise<void>): Promise<void> {
		const { link, place, watches } = this.#options;
		return this.#inOrder(work).catch((error: unknown) => {
			debug("recording changes", error);
			if (link.signal.aborted) return;
			this.#isOverLimit ||= error instanceof OverLimit;
			if (file !== undefined) this.#missed.push(file);
			const cause = error instanceof OverLimit ? `${place.root} has ${error.message}` : errorMessage(error);
			const lacking = file === undefined ? "What its commands changed" : `Its edit of ${file}`;
			const text = watches
				? `It was not checked whether its commands changed the original checkout: ${cause}.`
				: `${lacking} was not recorded, and cannot be undone: ${cause}.`;
			link.report({ type: "note", note: noteOf(text, `${GAP_TOPIC} ${file ?? ""}`) });
		});
	}

	#noteExcess(folders: RawPath[]): void {
		if (folders.length === 0) return;
		const text = `These new folders were not recorded, because together they are too large: ${someOf(folders.map(textOf), 10)}`;
		this.#options.link.report({ type: "note", note: noteOf(text, `${GAP_TOPIC} excess`) });
	}
}
