/**
 * A child that waits for its task rehearses a request, so that the provider's module is loaded and its code has run
 * once. The rehearsal has a made-up model, key and prompt, and its `fetch` answers without any network.
 */
import type { Api, Model } from "@earendil-works/pi-ai";
import {
	anthropicMessagesApi,
	normalizeContext,
	openAICompletionsApi,
	openAIResponsesApi,
} from "@earendil-works/pi-ai/compat";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { debug } from "../util/debug.ts";

/** Only protocols that are known to use the `fetch` that they are given, each with the least reply that it takes. */
const REHEARSALS = {
	"openai-completions": {
		api: openAICompletionsApi,
		events: [{ choices: [{ delta: { content: "." }, finish_reason: "stop" }] }],
	},
	"openai-responses": {
		api: openAIResponsesApi,
		events: [{ type: "response.completed", response: { status: "completed" } }],
	},
	"anthropic-messages": {
		api: anthropicMessagesApi,
		events: [
			{ type: "message_start", message: { usage: {} } },
			{ type: "message_delta", delta: { stop_reason: "end_turn" }, usage: {} },
			{ type: "message_stop" },
		],
	},
};

export async function warmUp(ctx: ExtensionContext, hasTask: () => boolean): Promise<void> {
	try {
		if (ctx.model) await rehearseRequest(ctx.model);
		if (!hasTask()) await rehearseHttp();
	} catch (error) {
		debug("warming up", error);
	}
}

async function rehearseRequest(model: Model<Api>): Promise<void> {
	if (!Object.hasOwn(REHEARSALS, model.api)) return;
	const { api, events } = REHEARSALS[model.api as keyof typeof REHEARSALS];
	const body = events
		.map((event) => `${"type" in event ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`)
		.join("");
	const context = normalizeContext({
		systemPrompt: ".",
		messages: [{ role: "user", content: [{ type: "text", text: "." }], timestamp: 0 }],
		tools: [{ name: "tool", description: ".", parameters: { type: "object", properties: {} } }],
	});
	const madeUp = { ...model, provider: "rehearsal", baseUrl: "http://127.0.0.1:0", headers: undefined };
	const fetch = async (): Promise<Response> => new Response(body, { headers: { "content-type": "text/event-stream" } });
	await api().streamSimple(madeUp, context, { apiKey: "none", fetch, maxRetries: 0 }).result();
}

/** The HTTP client compiles its parser at its first connection. This one goes to a server in this very process. */
async function rehearseHttp(): Promise<void> {
	if (Object.keys(process.env).some((name) => /^(https?|all)_proxy$/i.test(name))) return;
	const server = process
		.getBuiltinModule("node:http")
		.createServer((_request, response) => response.setHeader("connection", "close").end("."));
	try {
		await new Promise<void>((resolve, reject) => server.once("error", reject).listen(0, "127.0.0.1", resolve));
		const address = server.address();
		if (typeof address !== "object" || !address) return;
		await (
			await fetch(`http://127.0.0.1:${address.port}`, { method: "POST", body: ".", signal: AbortSignal.timeout(1000) })
		).text();
	} finally {
		server.close();
	}
}
