import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { promptAndSettle } from "../util/pi-workarounds.ts";

const START_TIMEOUT_MS = 5000;

/** Starts a turn. A print or JSON host would exit before a turn that an extension starts, so there this waits for it. */
export async function runTurn(pi: ExtensionAPI, ctx: ExtensionContext, start: () => void): Promise<void> {
	if (ctx.hasUI) start();
	else await promptAndSettle(pi, ctx, START_TIMEOUT_MS, start);
}
