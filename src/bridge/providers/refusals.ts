/**
 * Keeps a run going when its provider refuses. pi retries first. Then the agent's fallback models are tried, and then
 * the run waits for the model whose limit ends soonest.
 */
import type { AssistantMessage } from "@earendil-works/pi-ai";
import { type ExtensionContext, SettingsManager } from "@earendil-works/pi-coding-agent";
import { type ModelRef, qualifiedModelName } from "../../domain/model.ts";
import { formatDuration } from "../../util/text.ts";
import type { BridgeContext } from "../bridge-context.ts";
import { type ProviderFailure, providerLimitOf } from "./limit-errors.ts";
import { ProviderRequestGate } from "./request-gate.ts";

const SHORTEST_WAIT_MS = 1000;
const LONGEST_BACKOFF_MS = 5 * 60_000;

/** A model that was refused for a limit. `isStated` is false if `until` is only a backoff. */
interface LimitedModel {
	model: ModelRef;
	until: number;
	isStated: boolean;
	message?: string;
}

/** Call `handleProviderRefusals` after the other features, so that their handlers have run before a request waits. */
export function handleProviderRefusals(bridge: BridgeContext): void {
	const { pi, ctx, link, job } = bridge;
	const retry = SettingsManager.inMemory(pi.getSettings()).getRetrySettings();
	const gate = new ProviderRequestGate(bridge, retry.enabled && job.limitWaitMs !== 0);
	const untried = [...job.fallbacks];
	const limited = new Map<string, LimitedModel>();
	let response: Omit<ProviderFailure, "message"> = {};
	let waitedMsAtLastAnswer = 0;

	/** The backoff goes on from pi's last delay, and doubles with the time that the run has waited in vain. */
	const backoffMs = (): number =>
		Math.min(
			LONGEST_BACKOFF_MS,
			Math.max(retry.baseDelayMs * 2 ** retry.maxRetries, gate.allowance.waitedMs - waitedMsAtLastAnswer),
		);

	const soonestModel = (): LimitedModel | undefined => [...limited.values()].sort((a, b) => a.until - b.until)[0];

	const switchTo = async (next: ModelRef): Promise<boolean> => {
		const candidate = ctx.modelRegistry.find(next.provider, next.id);
		if (!candidate || !(await pi.setModel(candidate))) return false;
		pi.setThinkingLevel(job.thinking);
		return true;
	};

	const switchToFallback = async (cause: string): Promise<boolean> => {
		for (let next = untried.shift(); next; next = untried.shift()) {
			if (!(await switchTo(next))) continue;
			link.note(`${cause}, so it went on with ${qualifiedModelName(next)}.`);
			return true;
		}
		return false;
	};

	/** Announces the wait for a model's limit. Resolves with false if the run may not wait so long, and has failed. */
	const beginWait = async ({ model, until, isStated, message }: LimitedModel): Promise<boolean> => {
		const bound = await gate.allowance.bound();
		if (!isStated && bound.time < Date.now() + SHORTEST_WAIT_MS) {
			const cause = `${model.provider} still refused after ${formatDuration(gate.allowance.waitedMs)}, and ${bound.description}. The provider said: ${message?.slice(0, 1000)}`;
			bridge.ending ??= { status: "failed", cause };
			return false;
		}
		// A backoff is only a guess, so it is shortened to leave room for a last try.
		const end = isStated ? until : Math.min(until, bound.time - SHORTEST_WAIT_MS / 2);
		if (!(await gate.mayWaitUntil(model.provider, end, message))) return false;
		gate.announceWait(model.provider, end);
		return true;
	};

	const recordFailure = (
		model: ModelRef,
		{ errorMessage: message = "" }: AssistantMessage,
	): LimitedModel | undefined => {
		const [now, name] = [Date.now(), qualifiedModelName(model)];
		const limit = gate.waitsForLimits ? providerLimitOf({ ...response, message }, now) : undefined;
		if (!limit) return void limited.delete(name);
		const until = Math.max(limit.resetsAt ?? now + backoffMs(), now + SHORTEST_WAIT_MS);
		return limited.set(name, { model, until, isStated: limit.resetsAt !== undefined, message }).get(name);
	};

	/** Moves to a fallback before asking a provider that another run of the tree is waiting for. */
	const avoidLimitedProvider = async (): Promise<undefined> => {
		const { model } = ctx;
		const until = model && untried.length > 0 ? gate.limitedUntil(model.provider) : 0;
		if (!model || until <= Date.now()) return;
		if (!untried.some(({ provider }) => gate.limitedUntil(provider) <= Date.now())) return;
		limited.set(qualifiedModelName(model), { model, until, isStated: true });
		if (await switchToFallback(`${model.provider} was at its limit`)) await avoidLimitedProvider();
	};
	pi.on("before_agent_start", avoidLimitedProvider);
	pi.on("turn_end", ({ toolResults }) => (toolResults.length > 0 ? avoidLimitedProvider() : undefined));

	// The wait comes before pi looks up the provider's key, since a subscription's token can expire in a long wait.
	const openGate = async ({ model }: ExtensionContext, signal: AbortSignal | undefined): Promise<undefined> => {
		response = {};
		if (model && !signal?.aborted) await gate.open(model.provider, signal);
	};
	pi.on("context_with_system", async ({ messages }, eventCtx) => {
		const known = link.steeringInbox.length;
		await openGate(eventCtx, eventCtx.signal);
		// pi has built this request before the wait, and would hold back a message that came meanwhile until the next one.
		const text = link.steeringInbox.slice(known).join("\n\n");
		if (text === "") return undefined;
		return { messages: [...messages, { role: "user", content: [{ type: "text", text }], timestamp: Date.now() }] };
	});
	pi.on("session_before_compact", ({ signal }, eventCtx) => openGate(eventCtx, signal));
	pi.on("after_provider_response", ({ status, headers }) => {
		response = { status, headers };
	});
	pi.on("message_update", () => gate.endTurn());
	pi.on("message_end", async ({ message }) => {
		if (message.role !== "assistant") return;
		const { model } = ctx;
		if (message.stopReason !== "error") waitedMsAtLastAnswer = gate.allowance.waitedMs;
		const limit = message.stopReason === "error" && model ? recordFailure(model, message) : undefined;
		// If the first try after a wait is refused, the others must not ask while pi retries.
		const hasNoBetterModel = untried.length === 0 && limit === soonestModel();
		if (limit && gate.isTryingAfterWait && hasNoBetterModel && !(await beginWait(limit))) ctx.abort();
		gate.close();
	});
	pi.on("session_compact", () => gate.close());
	pi.on("session_compact_failed", () => gate.close());
	pi.on("agent_settled", () => gate.dispose());
	process.once("exit", () => gate.dispose());

	pi.on("agent_before_settle", async (event) => {
		const failed = ctx.sessionManager
			.getBranch()
			.findLast((entry) => entry.type === "message" && entry.message.role === "assistant");
		if (event.outcome !== "error" || bridge.ending || failed?.type !== "message" || failed.message.role !== "assistant")
			return undefined;
		const { provider, model, errorMessage = "" } = failed.message;
		const cause = `${provider}/${model} failed (${errorMessage.slice(0, 200)})`;
		if (!(await switchToFallback(cause))) {
			const soonest = soonestModel();
			if (!soonest || !(await beginWait(soonest))) return undefined;
			const name = qualifiedModelName(soonest.model);
			if (!ctx.model || name !== qualifiedModelName(ctx.model)) {
				if (!(await switchTo(soonest.model))) return undefined;
				link.note(`${cause}, so it went back to ${name}.`, `back to ${name}`);
			}
		}
		// pi cannot continue when the last message is the assistant's, so the failed reply is removed from the context.
		return {
			entries: [...event.entries, { type: "context_edit", targetId: failed.id, replacement: null }],
			continue: true,
		};
	});
}
