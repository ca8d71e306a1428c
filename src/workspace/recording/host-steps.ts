/** Opens recording steps for what the top host and the user write while a run is going, so that no run is credited. */
import { randomUUID } from "node:crypto";
import type { ExpectedStepWrites, RecordedDirectory } from "../../domain/changes.ts";
import { ownProcessIdentity } from "../../processes/liveness.ts";
import { isInside, realPath } from "../../util/paths.ts";
import { isReadOnlyCommand } from "./command-text.ts";
import { OPEN_STEP_HEARTBEAT_MS, type OpenStep, removeOpenStep, touchOpenStep } from "./open-steps.ts";
import { recordedPathOf } from "./recorder.ts";
import { ChangeTimeline } from "./timeline.ts";

/** Ends a step of the host. `endedAt` is when its tool or command finished, in epoch milliseconds. */
export type EndHostStep = (endedAt: number) => Promise<void>;

/** Begins a step in `place` for an edit or a command of the host. Resolves with undefined if it writes nothing there. */
export async function beginHostStep(
	place: RecordedDirectory,
	{ file, command }: ExpectedStepWrites,
): Promise<EndHostStep | undefined> {
	const timeline = new ChangeTimeline(place);
	const claimant = { lineage: [], name: "the host" };
	const step: OpenStep = {
		id: randomUUID(),
		place,
		claimant,
		watches: false,
		isHost: true,
		host: ownProcessIdentity(),
	};
	if (command) {
		const cwd = realPath(command.cwd);
		// A model often sleeps or polls while a background run works, which must not make that run's changes doubtful.
		if (!(isInside(cwd, place.root) || isInside(place.root, cwd)) || (await isReadOnlyCommand(command)))
			return undefined;
		await timeline.beginHostCommand(step);
	} else {
		const path = file && recordedPathOf(file, place.root);
		if (!path || !(await timeline.beginEdit(step, path))) return undefined;
	}
	const heartbeat = setInterval(() => touchOpenStep(step.id), OPEN_STEP_HEARTBEAT_MS).unref();
	return async (endedAt) => {
		try {
			await timeline.end(({ id }) => id === step.id, command && endedAt);
		} finally {
			clearInterval(heartbeat);
			removeOpenStep(step.id);
		}
	};
}
