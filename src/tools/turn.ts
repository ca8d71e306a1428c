import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

const POLL_MS = 250;
/** pi tells nobody when a prompt cannot start, as with no API key. */
const START_TIMEOUT_MS = 5000;

/** Starts a turn. A print or JSON host would exit before a turn that an extension starts, so there this waits for it. */
export async function runTurn(pi: ExtensionAPI, ctx: ExtensionContext, start: () => void): Promise<void> {
	if (ctx.hasUI) return start();
	const { promise, resolve } = Promise.withResolvers<void>();
	const began = Date.now();
	const stopListening = pi.on("agent_settled", () => void setImmediate(resolve));
	const watchdog = setInterval(() => Date.now() - began > START_TIMEOUT_MS && ctx.isIdle() && resolve(), POLL_MS);
	start();
	await promise;
	clearInterval(watchdog);
	stopListening();
}
