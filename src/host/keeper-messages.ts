/**
 * What a host and its keeper send over IPC. A plan holds API keys, so it goes this way and never into a file. Everything
 * that a later pi must be able to send or see goes through the files of `store/kept.ts`.
 */
import type { TraceSpan } from "../domain/view.ts";
import type { Plan } from "../plan/plan.ts";
import type { AdmittingHost } from "./admission.ts";

/** The version of these messages. A host can be older than its keeper, if the extension was updated while pi ran. */
export const KEEPER_PROTOCOL = 1;

export interface KeeperStartRequest {
	protocol: number;
	plan: Plan;
	handle: string;
	caller: AdmittingHost;
	isDetached: boolean;
	hostPid: number;
	/** What the conversation has spent so far, as `SharedLimits` counts it. */
	costs: Record<string, number>;
}

export type KeeperStartReply = { isAdmitted: true } | { refusal: string };

export interface KeeperSpanMessage {
	span: TraceSpan;
}
