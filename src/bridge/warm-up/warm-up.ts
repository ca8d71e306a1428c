/** What a child does while its task is still being written. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { debug } from "../../util/debug.ts";
import { rehearseRequest, rehearseSession } from "./rehearsals.ts";

export async function warmUp(ctx: ExtensionContext, hasTask: () => boolean): Promise<void> {
	try {
		if (ctx.model) await rehearseRequest(ctx.model.api);
		if (!hasTask()) await rehearseHttp();
		if (!hasTask()) await rehearseSession();
	} catch (error) {
		debug("warming up", error);
	}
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
