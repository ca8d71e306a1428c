/** Every run of the host's session, nested and past ones too, under its handle. */
import { existsSync } from "node:fs";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isActive } from "../domain/status.ts";
import type { RunView } from "../domain/view.ts";
import { isLocked } from "../store/lock.ts";
import { isSessionId, listSessions, sessionDirectory } from "../store/sessions.ts";
import { isRecord, nameKey } from "../util/text.ts";
import { HOST_LEFT } from "./endings.ts";
import type { Host } from "./host.ts";
import { type Identity, pastView, storedRecord } from "./views.ts";

/** The entry in the host's session that ties a handle to a stored session. */
const ENTRY = "subagent-run";

export class Roll {
	readonly #pi: ExtensionAPI;
	readonly #onChange: (view: RunView) => void;
	/** In the order of their latest launch. */
	readonly #views = new Map<string, RunView>();
	/** Also of sessions that were pruned, so that a handle never comes to mean another run. */
	readonly #handles = new Map<string, string>();

	constructor({ pi, uplink }: Host, ctx: ExtensionContext, onChange: (view: RunView) => void) {
		this.#pi = pi;
		this.#onChange = onChange;
		for (const entry of ctx.sessionManager.getEntries()) {
			const data = entry.type === "custom" && entry.customType === ENTRY && isRecord(entry.data) ? entry.data : {};
			const { sessionId, handle, parent } = data;
			if (typeof sessionId !== "string" || typeof handle !== "string" || !isSessionId(sessionId)) continue;
			this.#handles.set(sessionId, handle);
			// A fork has the entries of its host, whose runs are not its own.
			if (Date.parse(entry.timestamp) <= (uplink?.job?.forkedAt ?? 0)) continue;
			const record = storedRecord(sessionId);
			if (record)
				this.#views.set(
					sessionId,
					pastView({ sessionId, handle, parent: typeof parent === "string" ? parent : undefined }, record),
				);
		}
	}

	/** Each run is followed by those that it started. */
	all(): RunView[] {
		const views = [...this.#views.values()];
		const byParent = Map.groupBy(views, (view) => view.parent);
		const withNested = (view: RunView): RunView[] => [
			view,
			...(byParent.get(view.sessionId) ?? []).flatMap(withNested),
		];
		return views.filter((view) => !this.#views.has(view.parent ?? "")).flatMap(withNested);
	}

	/** The session ID for a handle. Anything else comes back as it is. */
	resolve(reference: string): string {
		const wanted = reference.toLowerCase();
		return [...this.#handles].find(([id, handle]) => handle === wanted || id === wanted)?.[0] ?? reference;
	}

	find(reference: string): RunView | undefined {
		return this.#views.get(this.resolve(reference));
	}

	handleFor(sessionId: string, agent: string): string {
		const stem = nameKey(agent.slice(agent.lastIndexOf("/") + 1)).replace(/[^\p{L}\p{N}-]/gu, "") || "agent";
		const taken = new Set(this.#handles.values());
		let number = 1;
		while (taken.has(`${stem}-${number}`)) number++;
		return this.#handles.get(sessionId) ?? `${stem}-${number}`;
	}

	add(view: RunView): void {
		const { sessionId, handle, parent } = view;
		if (!this.#handles.has(sessionId)) this.#pi.appendEntry<Identity>(ENTRY, { sessionId, handle, parent });
		this.#handles.set(sessionId, handle);
		this.#views.delete(sessionId);
		this.#views.set(sessionId, view);
		this.#onChange(view);
	}

	/** Takes in a run that a child reports. Its handle is the path to it, as in `general-purpose-1/coder-1`. */
	adopt(owner: RunView, nested: RunView): void {
		if (!isActive(owner) && isActive(nested)) return;
		const handle = this.#handles.get(nested.sessionId) ?? `${owner.handle}/${nested.handle}`;
		const view = { ...nested, handle, parent: nested.parent ?? owner.sessionId };
		const known = this.#views.get(view.sessionId);
		if (!known || (!isActive(known) && isActive(view))) {
			this.add(view);
			return;
		}
		// A field that has become undefined does not survive the channel.
		this.#onChange(Object.assign(known, { endedAt: undefined, waitingFor: undefined, draft: undefined }, view));
	}

	/** A child that was killed could not report the end of its own runs. */
	endNested(owner: RunView): void {
		for (const view of this.#views.values()) {
			if (view.parent !== owner.sessionId || !isActive(view)) continue;
			this.#onChange(
				Object.assign(view, {
					status: HOST_LEFT.status,
					activity: HOST_LEFT.cause,
					endedAt: Date.now(),
					draft: undefined,
				}),
			);
		}
	}

	/** Takes in the runs of this directory that no session lists, because theirs ended before pi first wrote it. */
	adoptOrphans(cwd: string): void {
		for (const sessionId of listSessions().filter((id) => !this.#handles.has(id))) {
			const record = storedRecord(sessionId);
			if (
				!record?.unwrittenParent ||
				record.project.cwd !== cwd ||
				existsSync(record.unwrittenParent) ||
				isLocked(sessionDirectory(sessionId))
			)
				continue;
			this.add(pastView({ sessionId, handle: this.handleFor(sessionId, record.agent) }, record));
		}
	}

	forget(sessionId: string): void {
		this.#views.delete(sessionId);
	}
}
