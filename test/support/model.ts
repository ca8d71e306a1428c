// A scripted model on loopback, for the tests, the demo and the benchmark.
import { once } from "node:events";
import { createServer } from "node:http";
import { text as readText } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { anthropic, openAi } from "./wire.ts";

export const call = (name, args) => ({ calls: [{ name, args }] });
export const together = (...replies) => ({ calls: replies.flatMap((reply) => reply.calls) });
export const delegate = (args) => call("subagent", args);
export const control = (action, sessionId, message) => call("subagent_control", { action, sessionId, message });
export const bash = (command) => call("bash", { command });
export const never = () => new Promise(() => {});

/** A reply that is held back until `open` is called. `reached` resolves when it has been asked for. */
export function gate(reply) {
	const [reached, opened] = [Promise.withResolvers(), Promise.withResolvers()];
	const step = (request) => {
		reached.resolve(request);
		return opened.promise.then(() => reply);
	};
	return Object.assign(step, { reached: reached.promise, open: opened.resolve });
}

/**
 * A script maps the start or the end of a user message to the replies that follow it, one for each turn; after the
 * last, the model says "done". A reply is text, a function of the request, or an object:
 * `{ text | texts, thinking, calls, stop, tokens, status, headers, writeMs, beforeEnd }`. Each costs $0.01.
 */
export async function startModel() {
	const requests = [];
	const scripts = new Map();
	let callCount = 0;

	function match(messages) {
		for (let index = messages.length - 1; index >= 0; index--) {
			const { role, text } = messages[index];
			const keys =
				role === "user" ? [...scripts.keys()].filter((key) => text.startsWith(key) || text.endsWith(`\n${key}`)) : [];
			const [key] = keys.sort((a, b) => b.length - a.length);
			if (key !== undefined)
				return { key, turn: messages.slice(index).filter((message) => message.role === "assistant").length };
		}
		return { turn: 0 };
	}

	async function answer(incoming, response) {
		const raw = await readText(incoming);
		const at = performance.now();
		const protocol = incoming.url.includes("/messages") ? anthropic : openAi;
		const body = JSON.parse(raw);
		const { messages, tools } = protocol.read(body);
		const system = messages
			.filter((message) => message.role === "system")
			.map((message) => message.text)
			.join("\n");
		const request = {
			at,
			body,
			bytes: Buffer.byteLength(raw),
			headers: incoming.headers,
			messages,
			tools,
			system,
			last: messages.at(-1).text,
			...match(messages),
		};
		request.text = messages.map((message) => message.text).join("\n");
		requests.push(request);

		let step = hasUnpairedCall(messages)
			? { status: 400, text: "unpaired tool call" }
			: (scripts.get(request.key)?.[request.turn] ?? "done");
		while (typeof step === "function") step = await step(request);
		const reply = typeof step === "string" ? { text: step } : step;
		if (reply.status) {
			response.writeHead(reply.status, { "content-type": "application/json", ...reply.headers });
			response.end(JSON.stringify({ error: { message: reply.text ?? "scripted failure" } }));
			return;
		}
		const calls = (reply.calls ?? []).map((one) => ({ id: `call_${++callCount}`, ...one }));
		const events = [...protocol.write({ tokens: 10, texts: reply.text ? [reply.text] : [], ...reply, calls })];
		response.writeHead(200, { "content-type": "text/event-stream" });
		for (const event of events) {
			if (event === "end") await reply.beforeEnd?.();
			else if (!response.write(event)) await once(response, "drain");
			if (reply.writeMs && event !== "end" && event !== events.at(-1)) await delay(reply.writeMs / events.length);
		}
		response.end();
		request.answeredAt = performance.now();
	}

	const server = createServer((incoming, response) =>
		answer(incoming, response).catch((error) => response.destroy(error)),
	);
	await once(server.listen(0, "127.0.0.1"), "listening");
	return {
		url: `http://127.0.0.1:${server.address().port}`,
		requests,
		script(entries) {
			for (const [key, replies] of Object.entries(entries)) scripts.set(key, replies);
		},
		/** The requests that one key of the script answered. */
		of: (key) => requests.filter((request) => request.key === key),
		/** What the calls in the last of them had returned. */
		outputs: (key) =>
			requests
				.findLast((request) => request.key === key)
				.messages.flatMap(({ role, text }) => (role === "tool" ? text : [])),
		close() {
			server.closeAllConnections();
			server.close();
		},
	};
}

/** Real providers reject this too. */
function hasUnpairedCall(messages) {
	const open = new Set();
	for (const message of messages) {
		if (message.role === "tool" ? !open.delete(message.answers) : open.size > 0) return true;
		for (const id of message.calls) open.add(id);
	}
	return open.size > 0;
}
