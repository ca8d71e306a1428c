// An extension for every pi of the evaluation. Only the host's choice is measured, so children get a scripted model.
import { appendFileSync } from "node:fs";

/** A host may read a file before it chooses. */
const MOST_TURNS = 2;

export default function (pi) {
	process.env.EVAL_HOST ??= String(process.pid);
	if (process.env.EVAL_HOST !== String(process.pid)) {
		pi.registerProvider("real", { baseUrl: process.env.EVAL_SCRIPTED_URL });
		pi.on("agent_start", () =>
			appendFileSync(process.env.EVAL_LOG, `${JSON.stringify({ childStartedAt: performance.timeOrigin })}\n`),
		);
		return;
	}
	let turns = 0;
	let hasChosen = false;
	pi.on("before_provider_request", ({ payload }) => ({ ...payload, temperature: 0 }));
	pi.on("message_end", ({ message }) => {
		if (message.role !== "assistant") return;
		const tools = message.content.flatMap((block) => block.name ?? []);
		hasChosen ||= tools.some((tool) => tool !== "read");
		if (tools.includes("subagent"))
			appendFileSync(process.env.EVAL_LOG, `${JSON.stringify({ calledAt: Date.now() })}\n`);
	});
	// A model may write anywhere, or run anything, and to have chosen that is all that counts.
	pi.on("tool_call", ({ toolName }) =>
		/^(read|subagent)$/.test(toolName) ? undefined : { block: true, reason: "Not run." },
	);
	pi.on("turn_start", (_event, ctx) => {
		if (ctx.model.provider === "real" && (hasChosen || ++turns > MOST_TURNS)) ctx.abort();
	});
}
