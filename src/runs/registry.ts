/** Every run of the host's session, nested and past ones too, under its handle. */
import { EventEmitter } from "node:events";
import { isActive } from "../domain/status.ts";
import type { Identity, RunView } from "../domain/view.ts";
import { nameKey } from "../util/text.ts";
import { unlessAborted } from "../util/waiting.ts";
import { HOST_LEFT } from "./endings.ts";

export interface KnownSession extends Identity {
	/** A fork inherits its host's handles, but those runs are not its own. */
	isInherited?: boolean;
}

/** `named` is emitted for a session's first handle, and `change` for each new view of a run under this host. */
export class Registry extends EventEmitter<{ named: [Identity]; change: [RunView] }> {
	/** In the order of their latest call. A pruned session stays, so that its handle never comes to mean another. */
	readonly #sessions = new Map<string, KnownSession>();
	/** The latest view of each run that this process has seen going. */
	readonly #seen = new Map<string, RunView>();
	readonly #storedView: (identity: Identity) => RunView | undefined;
	readonly #expandId: (shortId: string) => string;

	/** @param expandId Gives the session ID that ends in a short ID, and any other text as it is. */
	constructor(
		known: KnownSession[],
		storedView: (identity: Identity) => RunView | undefined,
		expandId: (shortId: string) => string = (text) => text,
	) {
		super();
		this.setMaxListeners(0);
		for (const session of known) this.#sessions.set(session.sessionId, session);
		this.#storedView = storedView;
		this.#expandId = expandId;
	}

	/** Each run is followed by those that it started. */
	all(): RunView[] {
		return asTree([...this.#sessions.keys()].flatMap((sessionId) => this.#current(sessionId) ?? []));
	}

	/** Like `all`, but only the runs that this process has seen going, and without a look at the disk. */
	seen(): RunView[] {
		return asTree([...this.#seen.values()]);
	}

	/** The session ID for a handle or a short ID. Anything else comes back as it is. */
	resolve(reference: string): string {
		const wanted = reference.toLowerCase();
		const sessions = [...this.#sessions.values()];
		return (
			sessions.find(({ sessionId, handle }) => handle === wanted || sessionId === wanted)?.sessionId ??
			this.#expandId(reference)
		);
	}

	find(reference: string): RunView | undefined {
		return this.#current(this.resolve(reference));
	}

	/** The sessions of this host's own runs, whether they can be read or not. */
	identities(): Identity[] {
		return [...this.#sessions.values()].filter((session) => !session.isInherited);
	}

	has(sessionId: string): boolean {
		return this.#sessions.has(sessionId);
	}

	/** The session's handle, or a free one for its agent. */
	handleFor(sessionId: string, agent: string): string {
		const stem = nameKey(agent.slice(agent.lastIndexOf("/") + 1)).replace(/[^\p{L}\p{N}-]/gu, "") || "agent";
		const taken = new Set([...this.#sessions.values()].map((session) => session.handle));
		let number = 1;
		while (taken.has(`${stem}-${number}`)) number++;
		return this.#sessions.get(sessionId)?.handle ?? `${stem}-${number}`;
	}

	/** Lists a session last. */
	add({ sessionId, handle, parent }: Identity): void {
		const isNew = !this.#sessions.delete(sessionId);
		this.#sessions.set(sessionId, { sessionId, handle, parent });
		if (isNew) this.emit("named", { sessionId, handle, parent });
	}

	update(view: RunView): void {
		const isNewCall = this.#seen.get(view.sessionId)?.calledAt !== view.calledAt;
		if (isNewCall) this.#seen.delete(view.sessionId);
		this.#seen.set(view.sessionId, view);
		if (isNewCall) this.add(view);
		this.emit("change", view);
	}

	/** Takes in a run that a child reports. Its handle is the path to it, as in `general-purpose-1/coder-1`. */
	updateNested(owner: RunView, nested: RunView): void {
		const isStale = nested.calledAt < (this.#seen.get(nested.sessionId)?.calledAt ?? 0);
		if (isStale || (!isActive(owner) && isActive(nested))) return;
		const handle = this.#sessions.get(nested.sessionId)?.handle ?? `${owner.handle}/${nested.handle}`;
		this.update({ ...nested, handle, parent: nested.parent ?? owner.sessionId });
	}

	/** A child that was killed could not report the end of its own runs, so their records are asked. */
	endNested(ownerId: string): void {
		for (const view of [...this.#seen.values()].filter((other) => other.parent === ownerId && isActive(other))) {
			const stored = this.#storedView(view);
			const cutOff = { status: HOST_LEFT.status, activity: HOST_LEFT.cause ?? "", endedAt: Date.now() };
			this.update(
				stored && !isActive(stored) ? stored : { ...view, ...cutOff, draft: undefined, waitingFor: undefined },
			);
		}
	}

	/** Call after a session that is not going was changed on disk, or deleted. */
	reread(sessionId: string): void {
		const seen = this.#seen.get(sessionId);
		if (!seen || isActive(seen)) return;
		const stored = this.#storedView(seen);
		if (stored && !isActive(stored)) this.update(stored);
		else this.#seen.delete(sessionId);
	}

	/** Counts a stored run of this session as seen, so that the live view has a row for it after a restart. */
	showStored(sessionId: string): void {
		const view = this.#current(sessionId);
		if (!view || isActive(view)) return;
		this.#seen.set(sessionId, view);
		this.emit("change", view);
	}

	/** Resolves at once for a session that is not going under this host. */
	async whenEnded(sessionId: string, signal?: AbortSignal): Promise<void> {
		const { promise, resolve } = Promise.withResolvers<void>();
		const check = (): void => {
			const view = this.#seen.get(sessionId);
			if (!view || !isActive(view)) resolve();
		};
		this.on("change", check);
		check();
		await unlessAborted(promise, signal);
		this.off("change", check);
	}

	/** Another pi may have resumed a session since this one saw it end. */
	#current(sessionId: string): RunView | undefined {
		const [session, seen] = [this.#sessions.get(sessionId), this.#seen.get(sessionId)];
		if (!session || session.isInherited || (seen && isActive(seen))) return seen;
		const stored = this.#storedView(session);
		return seen && stored && stored.calledAt <= seen.calledAt ? seen : stored;
	}
}

function asTree(views: RunView[]): RunView[] {
	const ids = new Set(views.map((view) => view.sessionId));
	const byParent = Map.groupBy(views, (view) => view.parent);
	const withNested = (view: RunView): RunView[] => [view, ...(byParent.get(view.sessionId) ?? []).flatMap(withNested)];
	return views.filter((view) => !ids.has(view.parent ?? "")).flatMap(withNested);
}
