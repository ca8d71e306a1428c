/** The entry of the bridge: the extension that a host loads into each child. */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { preloadedOr } from "../util/lazy.ts";

export default async function (pi: ExtensionAPI): Promise<void> {
	(await preloadedOr("bridge", () => import("./serve.ts"))).serveOneJob(pi);
}
