/** The `/agents wait <run> [--json]` command, which waits for a run of any pi and gives its answer. */

import { adviceForUser } from "../../domain/advice.ts";
import { readStoredRunResult } from "../../history/stored-runs.ts";
import type { Host } from "../../host/host.ts";
import { formatResultWithHeading } from "../../host/result-text.ts";
import { markSeen } from "../../store/unseen.ts";
import { openRunViewer } from "../live-view/viewer.ts";
import { notifyUser } from "../notify.ts";
import { reportRefusalToScript, waitInScriptMode } from "../script-mode.ts";
import { requireRunView } from "./agent.ts";

export async function handleWaitCommand(host: Host, name: string, isJson: boolean): Promise<void> {
	const { ctx } = host;
	try {
		if (!/^\S+$/.test(name)) throw new Error("Usage: /agents wait <run> [--json]");
		const view = requireRunView(host, name);
		if (!ctx.hasUI) return await waitInScriptMode(host, view.sessionId, isJson);
		if (ctx.mode === "tui") return await openRunViewer(host, view);
		// The user's wait does not take the result away from the model.
		host.kept.follow(view.sessionId, true);
		await host.runs.whenEnded(view.sessionId);
		notifyUser(host, formatResultWithHeading(readStoredRunResult(view.sessionId, view.handle), adviceForUser(ctx)));
		markSeen(view.sessionId);
	} catch (error) {
		if (ctx.hasUI) throw error;
		reportRefusalToScript(host, error);
	}
}
