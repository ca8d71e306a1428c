// The main script of a blank process: preloads pi's code and this extension's, and runs pi's CLI once the host sends a
// directory, arguments and variables. The file is plain JavaScript because Node runs it without pi's TypeScript loader.
import { once } from "node:events";
import { enableCompileCache } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { setFlagsFromString } from "node:v8";

const [library, cli] = process.argv.slice(2);
process.argv = [process.execPath, cli];
const exitOnDisconnect = () => process.exit(1);
process.once("disconnect", exitOnDisconnect);
const invocation = once(process, "message");
let hasInvocation = false;
process.once("message", () => {
	hasInvocation = true;
});

// V8 compiles a function at its first call, which is most of what pi's start would still have to do.
setFlagsFromString("--no-lazy");
enableCompileCache();
try {
	const { createEventBus, discoverAndLoadExtensions } = await import(pathToFileURL(library).href);
	const events = createEventBus();
	// `preload.ts` asks whether the host's message has arrived. The answer waits for `setImmediate`, because Node reads
	// the IPC channel only between turns of the event loop.
	events.on("has-order", (answer) => setImmediate(() => answer(hasInvocation)));
	// This script's directory is passed as both the project and the agent directory, so that pi discovers no other
	// extension.
	const here = import.meta.dirname;
	await discoverAndLoadExtensions([join(here, "..", "preload.ts")], here, here, events);
} catch {
	// A failed preload is harmless: pi's normal start-up loads whatever is missing, and reports any error itself.
}

const [{ cwd, args, variables }] = await invocation;
// The user's extensions load while the call waits, so only the parts of them that run are to be compiled.
setFlagsFromString("--lazy");
// From this point the bridge handles the host's disconnecting, because the child has a temporary directory to remove.
process.off("disconnect", exitOnDisconnect);
process.chdir(cwd);
for (const [name, value] of Object.entries(variables)) {
	if (value === null) delete process.env[name];
	else process.env[name] = value;
}
process.argv.push(...args);
if (variables.PI_SUBAGENT_KEYS) await import("./known-keys.mjs");
await import(pathToFileURL(cli).href);
