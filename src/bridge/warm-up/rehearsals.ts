/**
 * Dry runs of a model request and of a pi session, for a process that is waiting for its task. They get pi's code
 * loaded and compiled before the real request. All their data is fake and in memory, and a stub `fetch` replies, so
 * nothing reaches the network.
 */
import { join } from "node:path";
import { InMemoryCredentialStore, InMemoryModelsStore, type ProviderStreams } from "@earendil-works/pi-ai";
import {
	anthropicMessagesApi,
	googleGenerativeAIApi,
	normalizeContext,
	openAICompletionsApi,
	openAIResponsesApi,
} from "@earendil-works/pi-ai/compat";
import {
	createAgentSessionFromServices,
	createAgentSessionServices,
	ModelRuntime,
	SessionManager,
	SettingsManager,
} from "@earendil-works/pi-coding-agent";
import { PACKAGE_ROOT } from "../../util/paths.ts";

const PROVIDER = "rehearsal";
const UNUSED_BASE_URL = "http://127.0.0.1:0";
const MODEL = {
	...{ id: "none", name: "none", reasoning: false, input: ["text" as const], contextWindow: 100_000, maxTokens: 1000 },
	cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
};

/**
 * The provider APIs that can be warmed up, each with the smallest reply that it accepts. Only APIs that are known to
 * use the `fetch` passed to them are listed, since any other would make a real connection.
 */
const STUBBED_APIS: Record<string, ProviderStreams["streamSimple"]> = {
	"openai-completions": withStubReply(openAICompletionsApi, {
		choices: [{ delta: { content: "." }, finish_reason: "stop" }],
	}),
	"anthropic-messages": withStubReply(
		anthropicMessagesApi,
		{ type: "message_start", message: { usage: {} } },
		{ type: "message_delta", delta: { stop_reason: "end_turn" }, usage: {} },
		{ type: "message_stop" },
	),
	"openai-responses": withStubReply(openAIResponsesApi, {
		type: "response.completed",
		response: { status: "completed" },
	}),
	"google-generative-ai": withStubReply(googleGenerativeAIApi, { candidates: [{ finishReason: "STOP" }] }),
};

/** Returns a provider's stream function with a stub `fetch` that replies with the given server-sent events. */
function withStubReply(api: () => ProviderStreams, ...events: object[]): ProviderStreams["streamSimple"] {
	const body = events
		.map((event) => `${"type" in event ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`)
		.join("");
	const fetch = async (): Promise<Response> => new Response(body, { headers: { "content-type": "text/event-stream" } });
	return (model, context) => api().streamSimple(model, context, { apiKey: "none", fetch, maxRetries: 0 });
}

/**
 * Runs one fake model request through a provider API's client code. Resolves with the reply's stop reason, or with
 * undefined for an API that has no warm-up.
 */
export async function warmUpModelRequest(api: string): Promise<string | undefined> {
	const context = normalizeContext({
		systemPrompt: ".",
		messages: [{ role: "user", content: [{ type: "text", text: "." }], timestamp: 0 }],
		tools: [{ name: "tool", description: ".", parameters: { type: "object", properties: {} } }],
	});
	const reply = await STUBBED_APIS[api]?.(
		{ ...MODEL, api, provider: PROVIDER, baseUrl: UNUSED_BASE_URL },
		context,
	).result();
	return reply?.stopReason;
}

/** Runs one prompt through an in-memory pi session with a fake model. */
export async function warmUpPiSession(): Promise<void> {
	const [api, folder] = ["openai-completions", join(PACKAGE_ROOT, "src", "bridge", "warm-up")];
	// pi compiles a validator when it first reads a file of models, so the rehearsal has one.
	const modelRuntime = await ModelRuntime.create({
		credentials: new InMemoryCredentialStore(),
		modelsStore: new InMemoryModelsStore(),
		modelsPath: join(folder, "rehearsal-models.json"),
	});
	const provider = { api, apiKey: "none", baseUrl: UNUSED_BASE_URL, streamSimple: STUBBED_APIS[api], models: [MODEL] };
	modelRuntime.registerProvider(PROVIDER, provider);
	const services = await createAgentSessionServices({
		...{ cwd: folder, agentDir: folder, modelRuntime },
		settingsManager: SettingsManager.inMemory({}, { projectTrusted: false }),
		resourceLoaderOptions: {
			noExtensions: true,
			noSkills: true,
			noPromptTemplates: true,
			noThemes: true,
			noContextFiles: true,
		},
	});
	const { session } = await createAgentSessionFromServices({
		services,
		model: { ...MODEL, api, provider: PROVIDER, baseUrl: UNUSED_BASE_URL },
		sessionManager: SessionManager.inMemory(folder),
	});
	await session.prompt(".").finally(() => session.dispose());
}
