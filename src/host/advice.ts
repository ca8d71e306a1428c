/** What to do next, in terms of the tools that this host's model has. What it cannot do, the person can. */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

export interface Advice {
	/** Completes "To go on, …". */
	resume(handle: string): string;
	/** Completes "Next: …". */
	control(actions: string, handle: string): string;
	/** A person reads it, and no model. */
	isForPerson?: boolean;
}

/** For a shell, where a handle means nothing once pi has exited. */
export function adviceForShell(sessionId: string): Advice {
	return {
		isForPerson: true,
		resume: () => `run pi -p --subagent ${sessionId} "…" and`,
		control(actions) {
			const [first, ...others] = actions.split(/, | or /);
			return `pi -p "/agents ${first} ${sessionId}"${others.map((other) => `, or ${other}`).join("")}`;
		},
	};
}

export function adviceFor(pi: Pick<ExtensionAPI, "getActiveTools">): Advice {
	const has = (tool: string): boolean => pi.getActiveTools().includes(tool);
	return {
		resume: (handle) =>
			has("subagent") ? "call subagent with the sessionId below and" : `ask the user to run /agent ${handle} and`,
		control: (actions, handle) =>
			has("subagent_control")
				? `subagent_control ${actions}, with sessionId ${handle}`
				: `ask the user to run /agents ${actions} ${handle}`,
	};
}
