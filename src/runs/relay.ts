/**
 * In a child that delegates in turn, forwards its nested runs' views and recorded directories to its own host, so that
 * the top host sees the whole tree of runs.
 */
import type { RecordedDirectory } from "../domain/changes.ts";
import type { RunView } from "../domain/view.ts";
import type { Uplink } from "../protocol/messages.ts";
import type { RunRegistry } from "./registry.ts";

/**
 * The minimum interval between forwarded view updates. A busy run changes with every streamed token, which is more
 * often than the top host redraws.
 */
const THROTTLE_MS = 100;

const statusKeyOf = ({ status, work }: RunView): string => `${status} ${work}`;

/**
 * Tells this child's host about a directory in which a nested run records changes, because those changes count as this
 * child's too. The child's own worktree is skipped, since its changes already belong to the child's work.
 */
export function relayRecordedDirectory(uplink: Uplink | undefined, place: RecordedDirectory): void {
	if (place.root !== uplink?.job?.isolation?.path) uplink?.report({ type: "recording", place });
}

export function relayRunViewsToHost(registry: RunRegistry, uplink: Uplink): void {
	const sentStatus = new Map<string, string>();
	const pending = new Map<string, RunView>();
	const send = (view: RunView): void => {
		pending.delete(view.sessionId);
		sentStatus.set(view.sessionId, statusKeyOf(view));
		uplink.send({ type: "nested", view });
	};

	registry.on("change", (view) => {
		// A status change is sent without throttling, so that the top host knows of a run before the run asks a question.
		if (sentStatus.get(view.sessionId) !== statusKeyOf(view)) return send(view);
		if (pending.size === 0) setTimeout(() => pending.forEach(send), THROTTLE_MS).unref();
		pending.set(view.sessionId, view);
	});
}
