/** The `--json` output of `/agents`, `/agents history` and `/agents cost`. Scripts depend on these field names. */
import { currentActivityOf, needsUserAction, type RunView, sessionCostUsd } from "../../domain/view.ts";

/** Escapes the characters that the terminal's sanitizing would drop or turn into line breaks, so that the JSON stays whole. */
export const formatJsonForScript = (value: object): string =>
	JSON.stringify(value).replace(
		/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu,
		(character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
	);

export function runAsJson(view: RunView): object {
	const { sessionId, handle, parent, agent, description, status, calledAt, endedAt, work, hasWorktree, files } = view;
	return {
		...{ sessionId, handle: handle === sessionId ? undefined : handle, parent, agent, description, status },
		detached: view.kept === "detached",
		needsUser: needsUserAction(view) || view.waitingFor === "approval",
		activity: currentActivityOf(view),
		startedAt: new Date(calledAt).toISOString(),
		endedAt: endedAt && new Date(endedAt).toISOString(),
		...{ costUsd: sessionCostUsd(view), work, hasWorktree, files },
	};
}
