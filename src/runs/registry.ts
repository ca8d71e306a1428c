/** The registry of all runs in the host's pi session, including nested and ended runs, and of their handles. */
import { EventEmitter } from "node:events";
import { isRunActive } from "../domain/status.ts";
import type { RunView, SessionIdentity } from "../domain/view.ts";
import { normalizeAgentName } from "../util/text.ts";
import { unlessAborted } from "../util/waiting.ts";
import { ENDING_HOST_LEFT } from "./endings.ts";

/** A subagent session that has a handle in the host's pi session. */
export interface KnownSubagentSession extends SessionIdentity {
	/** True if this pi is a forked subagent and the handle was copied from its host, so the run is not this pi's own. */
	isInherited?: boolean;
}

/**
 * Finds the runs of the host's pi session by handle or session ID. Emits `named` when a session first gets a handle,
 * and `change` whenever the view of a run under this host is updated.
 */
export class RunRegistry extends EventEmitter<{ named: [SessionIdentity]; change: [RunView] }> {
	/**
	 * The known sessions by ID, in the order of their latest call. A session that was deleted from disk stays in the map,
	 * so that its handle is never reused for another session.
	 */
	readonly #sessions = new Map<string, KnownSubagentSession>();
	/** The latest view of each run that has been active in this process or was added by `showStored`, by session ID. */
	readonly #views = new Map<string, RunView>();
	/** The handles that have been handed out for runs which a keeper has not admitted yet, by session ID. */
	readonly #reserved = new Map<string, string>();
	readonly #readStoredView: (identity: SessionIdentity) => RunView | undefined;
	readonly #expandId: (shortId: string) => string;

	/** @param expandId Expands the last characters of a session ID to the full ID, and returns other text unchanged. */
	constructor(
		known: KnownSubagentSession[],
		storedView: (identity: SessionIdentity) => RunView | undefined,
		expandId: (shortId: string) => string = (text) => text,
	) {
		super();
		this.setMaxListeners(0);
		for (const session of known) this.#sessions.set(session.sessionId, session);
		this.#readStoredView = storedView;
		this.#expandId = expandId;
	}

	/** Returns the views of all the session's runs, with each run followed by the nested runs that it started. */
	all(): RunView[] {
		return inTreeOrder([...this.#sessions.keys()].flatMap((sessionId) => this.#currentView(sessionId) ?? []));
	}

	/** Returns the run views that are held in memory, in tree order, without reading stored runs from disk. */
	viewsInMemory(): RunView[] {
		return inTreeOrder([...this.#views.values()]);
	}

	/** Resolves a handle or a shortened session ID to the full session ID. Any other text is returned unchanged. */
	resolve(reference: string): string {
		const wanted = reference.toLowerCase();
		const sessions = [...this.#sessions.values()];
		return (
			sessions.find(({ sessionId, handle }) => handle === wanted || sessionId === wanted)?.sessionId ??
			this.#expandId(reference)
		);
	}

	find(reference: string): RunView | undefined {
		return this.#currentView(this.resolve(reference));
	}

	/** The ID and handle of each of this host's own sessions, including those whose record cannot be read. */
	identities(): SessionIdentity[] {
		return [...this.#sessions.values()].filter((session) => !session.isInherited);
	}

	has(sessionId: string): boolean {
		return this.#sessions.has(sessionId);
	}

	/** Returns a session's existing handle, or else the first unused handle for its agent, such as `coder-2`. */
	handleFor(sessionId: string, agent: string): string {
		const stem = normalizeAgentName(agent.slice(agent.lastIndexOf("/") + 1)).replace(/[^\p{L}\p{N}-]/gu, "") || "agent";
		const taken = new Set([
			...[...this.#sessions.values()].map((session) => session.handle),
			...this.#reserved.values(),
		]);
		let number = 1;
		while (taken.has(`${stem}-${number}`)) number++;
		return this.#sessions.get(sessionId)?.handle ?? `${stem}-${number}`;
	}

	/** Calls `start` with a session's handle, which no other session gets meanwhile. */
	async withReservedHandle<T>(sessionId: string, agent: string, start: (handle: string) => Promise<T>): Promise<T> {
		const handle = this.handleFor(sessionId, agent);
		this.#reserved.set(sessionId, handle);
		return start(handle).finally(() => this.#reserved.delete(sessionId));
	}

	/** Adds a session to the end of the registry's order, or moves it there if it is already known. */
	add({ sessionId, handle, parent }: SessionIdentity): void {
		const isNew = !this.#sessions.delete(sessionId);
		this.#sessions.set(sessionId, { sessionId, handle, parent });
		if (isNew) this.emit("named", { sessionId, handle, parent });
	}

	update(view: RunView): void {
		const isNewCall = this.#views.get(view.sessionId)?.calledAt !== view.calledAt;
		if (isNewCall) this.#views.delete(view.sessionId);
		this.#views.set(view.sessionId, view);
		if (isNewCall) this.add(view);
		this.emit("change", view);
	}

	/**
	 * Updates a nested run that a child has reported. The handle of a nested run starts with its parent's handle, as in
	 * `general-purpose-1/coder-1`.
	 */
	updateNested(owner: RunView, nested: RunView): void {
		const isStale = nested.calledAt < (this.#views.get(nested.sessionId)?.calledAt ?? 0);
		if (isStale || (!isRunActive(owner) && isRunActive(nested))) return;
		const handle = this.#sessions.get(nested.sessionId)?.handle ?? `${owner.handle}/${nested.handle}`;
		this.update({ ...nested, handle, parent: nested.parent ?? owner.sessionId });
	}

	/**
	 * Ends the nested runs that still show as active after their parent has ended. A killed child cannot report how its
	 * own runs ended, so each status is read from the stored record, or else set to "interrupted".
	 */
	endNested(ownerId: string): void {
		for (const view of [...this.#views.values()].filter((other) => other.parent === ownerId && isRunActive(other))) {
			const stored = this.#readStoredView(view);
			const interrupted = {
				status: ENDING_HOST_LEFT.status,
				activity: ENDING_HOST_LEFT.cause ?? "",
				endedAt: Date.now(),
			};
			this.update(
				stored && !isRunActive(stored) ? stored : { ...view, ...interrupted, draft: undefined, waitingFor: undefined },
			);
		}
	}

	/** Reloads the view of an ended run. Call this after the run's record was changed on disk or deleted. */
	reloadFromDisk(sessionId: string): void {
		const seen = this.#views.get(sessionId);
		if (!seen || isRunActive(seen)) return;
		const stored = this.#readStoredView(seen);
		if (stored && !isRunActive(stored)) this.update(stored);
		else this.#views.delete(sessionId);
	}

	/** Loads an ended run of this session into memory, so that the live view has a row for it after a restart of pi. */
	showStored(sessionId: string): void {
		const view = this.#currentView(sessionId);
		if (!view || isRunActive(view)) return;
		this.#views.set(sessionId, view);
		this.emit("change", view);
	}

	/** Resolves when a run ends or `signal` aborts, and immediately if the run is not active under this host. */
	async whenEnded(sessionId: string, signal?: AbortSignal): Promise<void> {
		const { promise, resolve } = Promise.withResolvers<void>();
		const check = (): void => {
			const view = this.#views.get(sessionId);
			if (!view || !isRunActive(view)) resolve();
		};
		this.on("change", check);
		check();
		await unlessAborted(promise, signal);
		this.off("change", check);
	}

	/**
	 * Returns the newest view of a session. For an ended run the stored record is checked too, because another pi may
	 * have resumed the session since this process saw it end.
	 */
	#currentView(sessionId: string): RunView | undefined {
		const [session, seen] = [this.#sessions.get(sessionId), this.#views.get(sessionId)];
		if (!session || session.isInherited || (seen && isRunActive(seen))) return seen;
		const stored = this.#readStoredView(session);
		return seen && stored && stored.calledAt <= seen.calledAt ? seen : stored;
	}
}

function inTreeOrder(views: RunView[]): RunView[] {
	const ids = new Set(views.map((view) => view.sessionId));
	const byParent = Map.groupBy(views, (view) => view.parent);
	const withNested = (view: RunView): RunView[] => [view, ...(byParent.get(view.sessionId) ?? []).flatMap(withNested)];
	return views.filter((view) => !ids.has(view.parent ?? "")).flatMap(withNested);
}
