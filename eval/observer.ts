// An extension for every pi of the evaluation. Only the host's choice is measured, so children get a scripted model.
import { appendFileSync } from "node:fs";
import { isLook, runsOf } from "./score.ts";

/** A host may look around, or correct a refused call, within this many replies. */
const MOST_TURNS = 3;
const CARRIED_OUT = /^(read|subagent|subagent_control)$/;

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
		hasChosen ||= tools.some((tool) => !CARRIED_OUT.test(tool));
		if (tools.includes("subagent"))
			appendFileSync(process.env.EVAL_LOG, `${JSON.stringify({ calledAt: Date.now() })}\n`);
	});
	pi.on("tool_result", ({ toolName: name, input: args, isError, ...result }) => {
		hasChosen ||= name === "subagent" ? runsOf(result).length > 0 : !isError && !isLook({ name, args });
	});
	// A model may write anywhere, or run anything, and to have chosen that is all that counts.
	pi.on("tool_call", ({ toolName }) => (CARRIED_OUT.test(toolName) ? undefined : { block: true, reason: "Not run." }));
	pi.on("turn_start", (_event, ctx) => {
		if (ctx.model.provider === "real" && (hasChosen || ++turns > MOST_TURNS)) ctx.abort();
	});
}
