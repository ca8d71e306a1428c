// A blank process: loads pi's code and ours, and becomes pi when the host sends its order. Plain JavaScript, since Node itself runs it.
import { once } from "node:events";
import { enableCompileCache } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const [library, cli] = process.argv.slice(2);
process.argv = [process.execPath, cli];
const leave = () => process.exit(1);
process.once("disconnect", leave);
const order = once(process, "message");
let hasOrder = false;
process.once("message", () => {
	hasOrder = true;
});

enableCompileCache();
try {
	const { createEventBus, discoverAndLoadExtensions } = await import(pathToFileURL(library).href);
	const events = createEventBus();
	// The channel is read only between two turns of the event loop.
	events.on("has-order", (answer) => setImmediate(() => answer(hasOrder)));
	// This folder stands in for the project and the agent dir, so that no other extension is found.
	const here = import.meta.dirname;
	await discoverAndLoadExtensions([join(here, "..", "preload.ts")], here, here, events);
} catch {
	// pi's own start has more to load, and says so if it cannot.
}

const [{ cwd, args, variables }] = await order;
// From here on the bridge answers for the host's end, since there is a temporary folder to remove.
process.off("disconnect", leave);
process.chdir(cwd);
Object.assign(process.env, variables);
process.argv.push(...args);
if (variables.PI_SUBAGENT_KEYS) await import("./known-keys.mjs");
await import(pathToFileURL(cli).href);
