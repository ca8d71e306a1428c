/** In a child: passes the views of its own runs up, so that the top host sees the whole tree. */
import type { Place } from "../domain/changes.ts";
import type { RunView } from "../domain/view.ts";
import type { Uplink } from "../protocol/messages.ts";
import type { Registry } from "./registry.ts";

/** A busy run changes with every token, which is more often than the top host draws. */
const THROTTLE_MS = 100;

const standing = ({ status, work }: RunView): string => `${status} ${work}`;

/** The steps of a nested run are its parent's too. Those in the parent's worktree are part of that already. */
export function relayPlace(uplink: Uplink | undefined, place: Place): void {
	if (place.root !== uplink?.job?.isolation?.path) uplink?.report({ type: "recording", place });
}

export function relayViews(registry: Registry, uplink: Uplink): void {
	const sentStatus = new Map<string, string>();
	const pending = new Map<string, RunView>();
	const send = (view: RunView): void => {
		pending.delete(view.sessionId);
		sentStatus.set(view.sessionId, standing(view));
		uplink.send({ type: "nested", view });
	};

	registry.on("change", (view) => {
		// A change of status goes at once, so that the top host knows a run before it gets a question from it.
		if (sentStatus.get(view.sessionId) !== standing(view)) return send(view);
		if (pending.size === 0) setTimeout(() => pending.forEach(send), THROTTLE_MS).unref();
		pending.set(view.sessionId, view);
	});
}
