/**
 * A process that waits runs pi's code once, so that it is loaded and compiled when the real request is made.
 * All is made up and in memory, and `fetch` answers without any network.
 */
import { join } from "node:path";
import { InMemoryCredentialStore, type ProviderStreams } from "@earendil-works/pi-ai";
import {
	anthropicMessagesApi,
	googleGenerativeAIApi,
	normalizeContext,
	openAICompletionsApi,
	openAIResponsesApi,
} from "@earendil-works/pi-ai/compat";
import {
	createAgentSession,
	DefaultResourceLoader,
	ModelRuntime,
	SessionManager,
	SettingsManager,
} from "@earendil-works/pi-coding-agent";
import { once } from "../../util/lazy.ts";
import { PACKAGE_ROOT } from "../../util/paths.ts";

const PROVIDER = "rehearsal";
const NOWHERE = "http://127.0.0.1:0";
const MODEL = {
	...{ id: "none", name: "none", reasoning: false, input: ["text" as const], contextWindow: 100_000, maxTokens: 1000 },
	cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
};

/** Only protocols that are known to use the `fetch` that they are given, each with the least reply that it takes. */
const PROTOCOLS: Record<string, ProviderStreams["streamSimple"]> = {
	"openai-completions": answering(openAICompletionsApi, {
		choices: [{ delta: { content: "." }, finish_reason: "stop" }],
	}),
	"anthropic-messages": answering(
		anthropicMessagesApi,
		{ type: "message_start", message: { usage: {} } },
		{ type: "message_delta", delta: { stop_reason: "end_turn" }, usage: {} },
		{ type: "message_stop" },
	),
	"openai-responses": answering(openAIResponsesApi, { type: "response.completed", response: { status: "completed" } }),
	"google-generative-ai": answering(googleGenerativeAIApi, { candidates: [{ finishReason: "STOP" }] }),
};

function answering(api: () => ProviderStreams, ...events: object[]): ProviderStreams["streamSimple"] {
	const body = events
		.map((event) => `${"type" in event ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`)
		.join("");
	const fetch = async (): Promise<Response> => new Response(body, { headers: { "content-type": "text/event-stream" } });
	return (model, context) => api().streamSimple(model, context, { apiKey: "none", fetch, maxRetries: 0 });
}

/** Resolves with the reply's stop reason, or with undefined for a protocol that is not rehearsed. */
export async function rehearseRequest(api: string): Promise<string | undefined> {
	const context = normalizeContext({
		systemPrompt: ".",
		messages: [{ role: "user", content: [{ type: "text", text: "." }], timestamp: 0 }],
		tools: [{ name: "tool", description: ".", parameters: { type: "object", properties: {} } }],
	});
	const reply = await PROTOCOLS[api]?.({ ...MODEL, api, provider: PROVIDER, baseUrl: NOWHERE }, context).result();
	return reply?.stopReason;
}

export const rehearseSession: () => Promise<void> = once(async () => {
	const api = "openai-completions";
	const modelRuntime = await ModelRuntime.create({ credentials: new InMemoryCredentialStore(), modelsPath: null });
	const provider = { api, apiKey: "none", baseUrl: NOWHERE, streamSimple: PROTOCOLS[api], models: [MODEL] };
	modelRuntime.registerProvider(PROVIDER, provider);
	const folder = join(PACKAGE_ROOT, "src", "bridge");
	const place = { cwd: folder, agentDir: folder, settingsManager: SettingsManager.inMemory() };
	const { session } = await createAgentSession({
		...place,
		modelRuntime,
		model: { ...MODEL, api, provider: PROVIDER, baseUrl: NOWHERE },
		// It is never told to load anything.
		resourceLoader: new DefaultResourceLoader(place),
		sessionManager: SessionManager.inMemory(folder),
	});
	await session.prompt(".").finally(() => session.dispose());
});
