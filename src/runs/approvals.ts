/** Remembers the tools and commands that the user has allowed for the rest of a run. */
import type { QuestionForUser } from "../protocol/child-messages.ts";
import type { UserAnswer } from "../protocol/messages.ts";

type PermissionQuestion = Extract<QuestionForUser, { kind: "permission" }>;

/** Each key includes the time of the call, so a resumed session has to ask again. */
function keysOf({ sessionId, tool, detail }: PermissionQuestion, calledAt: number): Record<"tool" | "command", string> {
	const toolKey = JSON.stringify([sessionId, calledAt, tool]);
	return { tool: toolKey, command: toolKey + detail };
}

export class RunApprovals {
	readonly #keys = new Set<string>();

	has(question: PermissionQuestion, calledAt: number): boolean {
		return Object.values(keysOf(question, calledAt)).some((key) => this.#keys.has(key));
	}

	add(question: PermissionQuestion, calledAt: number, allows: UserAnswer["allows"]): void {
		if (allows) this.#keys.add(keysOf(question, calledAt)[allows]);
	}
}
