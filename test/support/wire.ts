// The two provider protocols that the scripted model speaks: reading a request, and writing a reply as events.

const textOf = (content) =>
	typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("");

/** A piece may end inside a surrogate pair, which JSON carries and the client joins again. */
function pieces(text, size) {
	return Array.from({ length: Math.ceil(text.length / size) }, (_, index) =>
		text.slice(index * size, (index + 1) * size),
	);
}

const argumentPieces = (call, reply) => call.pieces ?? pieces(JSON.stringify(call.args), reply.writeMs ? 8 : 4096);

export const openAi = {
	read(body) {
		const messages = body.messages.map((message) => ({
			role: message.role === "developer" ? "system" : message.role,
			text: textOf(message.content),
			calls: message.tool_calls?.map((call) => call.id) ?? [],
			answers: message.tool_call_id,
		}));
		return { messages, tools: body.tools?.map((tool) => tool.function.name) ?? [] };
	},
	*write(reply) {
		const chunk = (delta, finish = null, rest = {}) =>
			`data: ${JSON.stringify({ id: "r", choices: [{ index: 0, delta, finish_reason: finish }], ...rest })}\n\n`;
		if (reply.thinking) yield chunk({ reasoning_content: reply.thinking });
		for (const content of pieces(reply.texts.join(""), reply.pieceLength ?? 16_384)) yield chunk({ content });
		for (const [index, call] of reply.calls.entries()) {
			yield chunk({
				tool_calls: [{ index, id: call.id, type: "function", function: { name: call.name, arguments: "" } }],
			});
			for (const piece of argumentPieces(call, reply))
				yield chunk({ tool_calls: [{ index, function: { arguments: piece } }] });
		}
		yield "end";
		const usage = { prompt_tokens: reply.tokens, completion_tokens: 0 };
		yield `${chunk({}, reply.stop ?? (reply.calls.length > 0 ? "tool_calls" : "stop"), { usage })}data: [DONE]\n\n`;
	},
};

export const anthropic = {
	read(body) {
		const messages = body.messages.flatMap(({ role, content }) => {
			const blocks = typeof content === "string" ? [{ type: "text", text: content }] : content;
			const results = blocks.filter((block) => block.type === "tool_result");
			const calls = blocks.filter((block) => block.type === "tool_use").map((block) => block.id);
			return [
				...results.map((block) => ({
					role: "tool",
					text: textOf(block.content),
					calls: [],
					answers: block.tool_use_id,
				})),
				...(results.length < blocks.length ? [{ role, text: textOf(blocks), calls }] : []),
			];
		});
		return {
			messages: [{ role: "system", text: textOf(body.system), calls: [] }, ...messages],
			tools: body.tools?.map((tool) => tool.name) ?? [],
		};
	},
	*write(reply) {
		const event = (type, rest = {}) => `event: ${type}\ndata: ${JSON.stringify({ type, ...rest })}\n\n`;
		const thought = [
			{ type: "thinking_delta", thinking: reply.thinking },
			{ type: "signature_delta", signature: "signed" },
		];
		const blocks = [
			...(reply.thinking ? [[{ type: "thinking", thinking: "" }, thought]] : []),
			...reply.texts.map((text) => [{ type: "text", text: "" }, [{ type: "text_delta", text }]]),
			...reply.calls.map((call) => [
				{ type: "tool_use", id: call.id, name: call.name, input: {} },
				argumentPieces(call, reply).map((piece) => ({ type: "input_json_delta", partial_json: piece })),
			]),
		];
		yield event("message_start", {
			message: { id: "r", role: "assistant", content: [], usage: { input_tokens: reply.tokens, output_tokens: 0 } },
		});
		for (const [index, [block, deltas]] of blocks.entries()) {
			yield event("content_block_start", { index, content_block: block });
			for (const delta of deltas) yield event("content_block_delta", { index, delta });
			yield event("content_block_stop", { index });
		}
		yield "end";
		yield event("message_delta", {
			delta: { stop_reason: reply.calls.length > 0 ? "tool_use" : "end_turn" },
			usage: { output_tokens: 0 },
		}) + event("message_stop");
	},
};
