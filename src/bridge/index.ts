/** The entry point of the bridge, which is the pi extension that a host loads into each child process. */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { preloadedOrImport } from "../util/lazy.ts";

export default async function (pi: ExtensionAPI): Promise<void> {
	(await preloadedOrImport("bridge", () => import("./serve.ts"))).connectToHostAndAwaitJob(pi);
}
