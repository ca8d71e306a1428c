// Loads pi's code, and becomes pi once the host sends the arguments. Plain JavaScript, since Node itself runs it.
import { once } from "node:events";
import { enableCompileCache } from "node:module";
import { pathToFileURL } from "node:url";

const [library, cli] = process.argv.slice(2);
const leave = () => process.exit(1);
process.once("disconnect", leave);
const order = once(process, "message");

enableCompileCache();
// If this fails, the import below only has more to load.
await import(pathToFileURL(library).href).catch(() => {});

const [{ args, variables }] = await order;
// From here on the bridge answers for the host's end, since there is a temporary folder to remove.
process.off("disconnect", leave);
Object.assign(process.env, variables);
if (variables.PI_SUBAGENT_KEYS) await import("./known-keys.mjs");
process.argv = [process.execPath, cli, ...args];
await import(pathToFileURL(cli).href);
