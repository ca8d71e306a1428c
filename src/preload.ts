/**
 * The extension of a blank process: loads what a child is likely to need, until the process gets its order.
 * No module that it loads may look at the directory, the arguments or a run's variables as it loads.
 */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { load, preload } from "./util/lazy.ts";

const rehearsals = (): Promise<typeof import("./bridge/warm-up/rehearsals.ts")> =>
	load(() => import("./bridge/warm-up/rehearsals.ts"));

/** What saves the most comes first. */
const STEPS: (() => Promise<unknown>)[] = [
	() => preload("setup", () => import("./setup.ts")),
	async () => (await rehearsals()).rehearseSession(),
	...["anthropic-messages", "openai-responses", "google-generative-ai"].map(
		(api) => async () => (await rehearsals()).rehearseRequest(api),
	),
	() => load(() => import("./bridge/guards/permissions.ts")),
	() => load(() => import("./bridge/guards/worktree.ts")),
	() => load(() => import("./bridge/context/fork.ts")),
];

export default async function (pi: ExtensionAPI): Promise<void> {
	const hasOrder = (): Promise<boolean> => new Promise((answer) => pi.events.emit("has-order", answer));
	await preload("bridge", () => import("./bridge/serve.ts"));
	for (const step of STEPS) {
		if (await hasOrder()) return;
		await step();
	}
}
