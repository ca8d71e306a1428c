/**
 * Workarounds for events and interfaces that pi lacks. No other file uses a timer to put work in order.
 * `test/pi-contract.test.ts` demonstrates each gap, so a test fails when a new pi makes a workaround unnecessary.
 */
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type { ExtensionAPI, ExtensionContext, ModelRuntime, SessionManager } from "@earendil-works/pi-coding-agent";
import { tryOrLog } from "./debug.ts";
import { jsonLine } from "./text.ts";

const IDLE_POLL_MS = 250;
/** The time that a request's body gets to leave the socket's buffer, once the HTTP client has written it. */
const BODY_FLUSH_MS = 20;
/** The time after which a request counts as sent, if the HTTP client has not announced its body. */
const ASSUME_REQUEST_SENT_MS = 1000;
/** The diagnostics channel on which undici, pi's HTTP client, announces each request whose body it has written. */
export const REQUEST_BODY_SENT_CHANNEL = "undici:request:bodySent";
const CONTINUES_WITHIN_MS = 1500;
const SHUTDOWN_FOLLOWS_ABORT_MS = 100;

/**
 * Waits for one turn of the event loop. pi's `sendUserMessage` and `registerMcpServer` return before they take effect,
 * and no event says when they have.
 */
export function nextEventLoopTurn(): Promise<void> {
	return new Promise(setImmediate);
}

/**
 * Sends a prompt, and resolves with true once pi has finished running it. Resolves with false if pi is still idle after
 * `patienceMs`, because pi emits no event when a prompt cannot start or an extension consumes it as input.
 */
export async function sendPromptAndWait(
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
 * After an abort of unknown cause, waits to see whether pi continues. Resolves with true once pi has run and settled
 * again, or with false if pi stays idle. An extension that aborts in order to compact the session continues from a
 * callback, and no event announces that it will.
 */
export function continuesAfterAbort(pi: ExtensionAPI, ctx: ExtensionContext): Promise<boolean> {
	let idleFor = 0;
	return untilSettled(pi, IDLE_POLL_MS, () => {
		idleFor = ctx.isIdle() ? idleFor + IDLE_POLL_MS : 0;
		return idleFor >= CONTINUES_WITHIN_MS;
	});
}

/**
 * Resolves with true at pi's `agent_settled` event. Until `agent_start`, polls `willNotStart` at each interval, and
 * resolves with false if that returns true.
 */
async function untilSettled(pi: ExtensionAPI, intervalMs: number, willNotStart: () => boolean): Promise<boolean> {
	const { promise, resolve } = Promise.withResolvers<boolean>();
	const watchdog = setInterval(() => willNotStart() && resolve(false), intervalMs);
	const stopListening = [
		pi.on("agent_start", () => clearInterval(watchdog)),
		pi.on("agent_settled", () => {
			clearInterval(watchdog);
			// pi prints `agent_settled` only after its handlers have run, so a host that exited at once would lose it.
			void nextEventLoopTurn().then(() => resolve(true));
		}),
	];
	const hasSettled = await promise;
	clearInterval(watchdog);
	for (const stop of stopListening) stop();
	return hasSettled;
}

/**
 * Polls until pi is idle and then calls `callback`, because pi emits no event when it becomes idle after a compaction
 * or a cancelled branch summary. Returns a function that cancels the wait.
 */
export function whenPiIsIdle(ctx: ExtensionContext, callback: () => void): () => void {
	const timer = setInterval(() => {
		// `ctx.isIdle` throws once a program that embeds pi has disposed of the session.
		const isIdle = tryOrLog("asking whether pi is idle", () => ctx.isIdle());
		if (isIdle !== false) clearInterval(timer);
		if (isIdle) callback();
	}, IDLE_POLL_MS).unref();
	return () => clearInterval(timer);
}

/**
 * Calls `callback` on SIGTERM or SIGHUP, and returns a function that stops listening. pi announces a shutdown only
 * after the running event handlers have returned, so a handler that waits must listen for the signal itself. A signal
 * that pi does not handle is left alone, since adding a listener would keep it from ending the process.
 */
export function onTerminationSignal(callback: () => void): () => void {
	const signals = (["SIGTERM", "SIGHUP"] as const).filter((signal) => process.listenerCount(signal) > 0);
	for (const signal of signals) process.on(signal, callback);
	return () => {
		for (const signal of signals) process.off(signal, callback);
	};
}

/**
 * Returns a list in which the caller collects whatever the latest abort has ended. The list is emptied shortly after
 * the turn settles, so items still in it at a shutdown were aborted because of that shutdown. pi gives no reason for an
 * abort, and aborts before it announces a shutdown.
 */
export function createRecentlyAbortedList<Item>(pi: ExtensionAPI): Item[] {
	const items: Item[] = [];
	pi.on("agent_settled", () => {
		if (items.length > 0) setTimeout(() => items.splice(0), SHUTDOWN_FOLLOWS_ABORT_MS).unref();
	});
	return items;
}

const runtimeOf = ({ modelRegistry }: ExtensionContext): ModelRuntime | undefined =>
	(modelRegistry as unknown as { runtime?: ModelRuntime }).runtime;

/** Returns pi's private `ModelRuntime`. pi exports its model picker, but not the runtime that the picker requires. */
export function modelRuntimeOf(ctx: ExtensionContext): ModelRuntime {
	const runtime = runtimeOf(ctx);
	if (!runtime) throw new Error("This pi cannot lend its model picker. Give the model after the agent's name.");
	return runtime;
}

/** Sets a provider's API key in memory, as `--api-key` does, but without a command line that other users can read. */
export async function setRuntimeApiKey(ctx: ExtensionContext, provider: string, key: string): Promise<void> {
	const runtime = runtimeOf(ctx);
	if (!runtime?.setRuntimeApiKey) {
		throw new Error(`This pi cannot be handed the host's --api-key. Log in to ${provider}, or set its variable.`);
	}
	await runtime.setRuntimeApiKey(provider, key);
}

/**
 * Whether a model is virtual, meaning that it only routes requests to other models. pi exports no such test, and does
 * not list a virtual model's provider among those that extensions have registered.
 */
export const isVirtualModel = (model: { api: string } | undefined): boolean => model?.api === "pi-virtual";

/** The names of pi's built-in extensions. `--no-extensions` disables these too, and pi exports no list of them. */
export const BUILT_IN_EXTENSIONS: string[] = ["llama.cpp", "codemode", "tool-search", "mcp"];

/**
 * Writes the conversation's file if pi has not yet. pi waits for the first message to or from the model, so a
 * conversation with only slash commands in it could not be opened again.
 */
export function saveConversationNow(ctx: ExtensionContext): void {
	const manager = ctx.sessionManager as SessionManager;
	const file = manager.getSessionFile();
	if (!file || existsSync(file)) return;
	mkdirSync(dirname(file), { recursive: true });
	writeFileSync(file, [manager.getHeader() ?? {}, ...manager.getEntries()].map(jsonLine).join(""), { flag: "wx" });
	// Loading the file makes pi append to it from here on.
	manager.setSessionFile(file);
}

/**
 * Calls `work` once, when the session's first model request is on its way. pi has an event only for the moment before,
 * and slow work from then on would delay the request while it connects. Its HTTP client does say when a body is sent.
 * A provider that uses a WebSocket or another client gets a fixed time instead.
 */
export function afterFirstRequestIsSent(pi: ExtensionAPI, work: (ctx: ExtensionContext) => void): void {
	let cancel = (): void => {};
	const stopListening = pi.on("before_provider_request", (_event, ctx) => {
		cancel();
		const timers: NodeJS.Timeout[] = [];
		const run = (): void => {
			cancel();
			stopListening();
			work(ctx);
		};
		const runAfter = (delayMs: number): void => void timers.push(setTimeout(run, delayMs).unref());
		const onBodySent = (message: unknown): void => {
			if ((message as { request?: { method?: string } }).request?.method === "POST") runAfter(BODY_FLUSH_MS);
		};
		cancel = () => {
			for (const timer of timers) clearTimeout(timer);
			unsubscribe(REQUEST_BODY_SENT_CHANNEL, onBodySent);
		};
		subscribe(REQUEST_BODY_SENT_CHANNEL, onBodySent);
		runAfter(ASSUME_REQUEST_SENT_MS);
	});
	// After a quick reply pi may be about to exit, so the next request is waited for.
	pi.on("agent_end", () => cancel());
	pi.on("session_shutdown", () => cancel());
}
