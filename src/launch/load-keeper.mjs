// The main script of a keeper: loads pi's library, and with it the keeper's code as an extension, whose factory never
// returns. The file is plain JavaScript because Node runs it without pi's TypeScript loader.
import { enableCompileCache } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const [library, cli] = process.argv.slice(2);
process.argv = [process.execPath, cli];

enableCompileCache();
const { discoverAndLoadExtensions } = await import(pathToFileURL(library).href);
// This script's directory is passed as both the project and the agent directory, so that pi discovers no other extension.
const here = import.meta.dirname;
const { errors } = await discoverAndLoadExtensions([join(here, "..", "keeper", "main.ts")], here, here);
console.error(errors.map(({ error }) => error).join("\n"));
process.exit(1);
