/** The way in to the actions on a run's changes. What they do loads when one is used. */

import { finishAbandoned } from "../history/abandoned-runs.ts";
import type { Preview, WorkAction, WorkRequest } from "../history/work-actions.ts";
import type { Uplink } from "../protocol/messages.ts";
import type { Registry } from "../runs/registry.ts";
import { requireSession } from "../store/sessions.ts";
import { load } from "../util/lazy.ts";
import { relayPlace } from "./relay.ts";

export class Work {
	readonly #registry: Registry;
	readonly #uplink: Uplink | undefined;

	constructor(registry: Registry, uplink: Uplink | undefined) {
		this.#registry = registry;
		this.#uplink = uplink;
	}

	/** Resolves with what to tell whoever asked. */
	async act(action: WorkAction, reference: string, withMarkers = false): Promise<string> {
		const request = { ...(await this.#request(action, reference)), withMarkers };
		return (await load(() => import("../history/work-actions.ts"))).WORK_ACTIONS[action](request);
	}

	async preview(action: Exclude<WorkAction, "diff">, reference: string): Promise<Preview> {
		const request = await this.#request(action, reference);
		return (await load(() => import("../history/work-actions.ts"))).preview(action, request);
	}

	async #request(action: WorkAction, name: string): Promise<WorkRequest> {
		const [registry, uplink] = [this.#registry, this.#uplink];
		if (uplink && !registry.find(name)) throw new Error(`A subagent may ${action} only the work of its own runs.`);
		const sessionId = registry.resolve(name);
		await finishAbandoned(requireSession(sessionId).id);
		return {
			sessionId,
			name,
			lineage: uplink?.job?.lineage ?? [],
			onAmended: (amended) => registry.reread(amended),
			onWritten: (place) => relayPlace(uplink, place),
		};
	}
}
