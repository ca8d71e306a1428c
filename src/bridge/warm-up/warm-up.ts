/** Warms up a child that was started early, while the host's model is still writing the child's task. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { logDebugError } from "../../util/debug.ts";
import { warmUpModelRequest } from "./rehearsals.ts";

/** Exercises the model client and the HTTP client, and stops early once the task has arrived. */
export async function warmUpEarlyChild(ctx: ExtensionContext, hasTask: () => boolean): Promise<void> {
	try {
		if (ctx.model) await warmUpModelRequest(ctx.model.api);
		if (!hasTask()) await warmUpHttpClient();
	} catch (error) {
		logDebugError("warming up", error);
	}
}

/**
 * Makes one HTTP request to a loopback server in this same process, because Node's HTTP client compiles its parser on
 * the first connection. Skipped when a proxy is configured, which might receive the request.
 */
async function warmUpHttpClient(): Promise<void> {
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
