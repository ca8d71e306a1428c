/** In a child: passes its own runs up, and orders down, so that the top host sees and governs the whole tree. */
import type { RunView } from "../domain/view.ts";
import type { Uplink } from "../protocol/messages.ts";
import type { Runs } from "./runs.ts";

const INTERVAL_MS = 100;

export function relayUpward(runs: Runs, uplink: Uplink): void {
	const sentStatus = new WeakMap<RunView, string>();
	const pending = new Set<RunView>();
	const send = (view: RunView): void => {
		pending.delete(view);
		sentStatus.set(view, view.status);
		uplink.send({ type: "nested", view });
	};

	runs.on("change", (view) => {
		// A change of status goes at once, so that the top host knows a run before it gets a question from it.
		if (sentStatus.get(view) !== view.status) return send(view);
		if (pending.size === 0) setTimeout(() => pending.forEach(send), INTERVAL_MS).unref();
		pending.add(view);
	});
	runs.on("span", (span) => uplink.send({ type: "span", span }));

	uplink.below = {
		control: (sessionId, control) => runs.control(sessionId, control),
		limit: (cause) => runs.limit(cause),
		hasUnreported: () => runs.calls.size > 0,
		wake: () => runs.emit("wake"),
	};
}
