/**
 * The extension that runs in a blank process, which is a pi started before its agent is known. It imports the modules
 * that a child needs and rehearses a session, until the host sends the child's directory, arguments and variables. Those are not
 * set yet, so no module imported from here may read them at import time.
 */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { importSerially, preloadModule } from "./util/lazy.ts";

export default async function (pi: ExtensionAPI): Promise<void> {
	const hasInvocation = (): Promise<boolean> => new Promise((answer) => pi.events.emit("has-order", answer));
	await preloadModule("bridge", () => import("./bridge/serve.ts"));
	if (await hasInvocation()) return;
	await preloadModule("setup", () => import("./setup.ts"));
	if (await hasInvocation()) return;
	await (await importSerially(() => import("./bridge/warm-up/rehearsals.ts"))).warmUpPiSession();
}
