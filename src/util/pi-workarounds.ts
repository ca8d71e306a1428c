/**
 * Where pi has no event or interface for what is needed. Nothing else in the package orders work by a timer.
 * `test/pi-contract.test.ts` shows each gap, so that a pi which closes one is noticed.
 */
import type { ExtensionAPI, ExtensionContext, ModelRuntime } from "@earendil-works/pi-coding-agent";
import { attempt } from "./debug.ts";

const IDLE_POLL_MS = 250;
const CONTINUES_WITHIN_MS = 1500;
const SHUTDOWN_FOLLOWS_ABORT_MS = 100;

/** `sendUserMessage` and `registerMcpServer` return before they take effect, and nothing says when they have. */
export function untilPiHasActed(): Promise<void> {
	return new Promise(setImmediate);
}

/**
 * Sends a prompt, and resolves with true when pi has settled after it. pi tells nobody when a prompt cannot start, or
 * when an extension takes it as input, so this resolves with false if pi is still idle after `patienceMs`.
 */
export async function promptAndSettle(
	pi: ExtensionAPI,
	ctx: ExtensionContext,
	patienceMs: number,
	send: () => void,
): Promise<boolean> {
	const settling = untilSettled(pi, patienceMs, () => ctx.isIdle());
	send();
	return settling;
}

/**
 * Call after an abort that nobody explained. Resolves with true once pi has run and settled again, and with false if it
 * stays idle. An extension that compacts goes on from a callback, and no event says that it means to.
 */
export function settlesAgain(pi: ExtensionAPI, ctx: ExtensionContext): Promise<boolean> {
	let idleFor = 0;
	return untilSettled(pi, IDLE_POLL_MS, () => {
		idleFor = ctx.isIdle() ? idleFor + IDLE_POLL_MS : 0;
		return idleFor >= CONTINUES_WITHIN_MS;
	});
}

/** Until pi starts, `willNotStart` is asked at each interval. If it says so, this resolves with false. */
async function untilSettled(pi: ExtensionAPI, intervalMs: number, willNotStart: () => boolean): Promise<boolean> {
	const { promise, resolve } = Promise.withResolvers<boolean>();
	const watchdog = setInterval(() => willNotStart() && resolve(false), intervalMs);
	const stopListening = [
		pi.on("agent_start", () => clearInterval(watchdog)),
		pi.on("agent_settled", () => {
			clearInterval(watchdog);
			// pi prints this event after its handlers have run, and a host that exits first would lose it.
			void untilPiHasActed().then(() => resolve(true));
		}),
	];
	const hasSettled = await promise;
	clearInterval(watchdog);
	for (const stop of stopListening) stop();
	return hasSettled;
}

/** Calls back once pi is idle. No event marks that after a compaction, or a branch summary that was cancelled. */
export function whenIdle(ctx: ExtensionContext, callback: () => void): () => void {
	const timer = setInterval(() => {
		// The context throws once a program that embeds pi has disposed of the session.
		const isIdle = attempt("asking whether pi is idle", () => ctx.isIdle());
		if (isIdle !== false) clearInterval(timer);
		if (isIdle) callback();
	}, IDLE_POLL_MS).unref();
	return () => clearInterval(timer);
}

/**
 * Calls back when pi is told to end. pi announces a shutdown only once the running handlers have returned, so a
 * handler that waits has to hear the signal itself. Where pi has no listener, ours would swallow the signal.
 */
export function onEndingSignal(callback: () => void): () => void {
	const signals = (["SIGTERM", "SIGHUP"] as const).filter((signal) => process.listenerCount(signal) > 0);
	for (const signal of signals) process.on(signal, callback);
	return () => {
		for (const signal of signals) process.off(signal, callback);
	};
}

/**
 * Returns the list for what the latest abort has ended. pi gives no reason with an abort, and aborts before it
 * announces a shutdown. The list empties soon after the turn, so whatever it holds at a shutdown was ended for that.
 */
export function listOfJustAborted<Item>(pi: ExtensionAPI): Item[] {
	const items: Item[] = [];
	pi.on("agent_settled", () => {
		if (items.length > 0) setTimeout(() => items.splice(0), SHUTDOWN_FOLLOWS_ABORT_MS).unref();
	});
	return items;
}

const runtimeOf = ({ modelRegistry }: ExtensionContext): ModelRuntime | undefined =>
	(modelRegistry as unknown as { runtime?: ModelRuntime }).runtime;

/** pi exports its model picker, but not what that takes the models from. */
export function modelRuntimeOf(ctx: ExtensionContext): ModelRuntime {
	const runtime = runtimeOf(ctx);
	if (!runtime) throw new Error("This pi cannot lend its model picker. Give the model after the agent's name.");
	return runtime;
}

/** Does what `--api-key` does, without a command line that other users can read. */
export async function setRuntimeApiKey(ctx: ExtensionContext, provider: string, key: string): Promise<void> {
	const runtime = runtimeOf(ctx);
	if (!runtime?.setRuntimeApiKey) {
		throw new Error(`This pi cannot be handed the host's --api-key. Log in to ${provider}, or set its variable.`);
	}
	await runtime.setRuntimeApiKey(provider, key);
}

/** Whether a model only routes to others. pi lists no extension's provider for one, and exports no test for it. */
export const isVirtualModel = (model: { api: string } | undefined): boolean => model?.api === "pi-virtual";

/** `--no-extensions` leaves out pi's own as well, and pi exports no list of them. */
export const BUILT_IN_EXTENSIONS: string[] = ["llama.cpp", "codemode", "tool-search", "mcp"];
