/**
 * The extension that runs in a blank process, which is a pi started before its agent is known. It imports the modules
 * that a child is likely to need, until the host sends the child's directory, arguments and variables. Those are not
 * set yet, so no module imported from here may read them at import time.
 */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { importSerially, preloadModule } from "./util/lazy.ts";

const loadRehearsals = (): Promise<typeof import("./bridge/warm-up/rehearsals.ts")> =>
	importSerially(() => import("./bridge/warm-up/rehearsals.ts"));

/** The preloading tasks, ordered by how much start-up time each saves, since the host may cut the list short. */
const PRELOAD_TASKS: (() => Promise<unknown>)[] = [
	() => preloadModule("setup", () => import("./setup.ts")),
	async () => (await loadRehearsals()).warmUpPiSession(),
	...["anthropic-messages", "openai-responses", "google-generative-ai"].map(
		(api) => async () => (await loadRehearsals()).warmUpModelRequest(api),
	),
	() => importSerially(() => import("./bridge/guards/permissions.ts")),
	() => importSerially(() => import("./bridge/guards/worktree.ts")),
	() => importSerially(() => import("./bridge/context/fork.ts")),
];

export default async function (pi: ExtensionAPI): Promise<void> {
	const hasInvocation = (): Promise<boolean> => new Promise((answer) => pi.events.emit("has-order", answer));
	await preloadModule("bridge", () => import("./bridge/serve.ts"));
	for (const task of PRELOAD_TASKS) {
		if (await hasInvocation()) return;
		await task();
	}
}
