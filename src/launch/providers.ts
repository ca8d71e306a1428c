/**
 * Finds out which extensions register which model providers. pi keeps no record of that, and loading an extension a
 * second time in the host could disturb its running copy, so a separate pi process loads the extensions.
 */
import { once } from "node:events";
import { join } from "node:path";
import { z } from "zod";
import type { ProviderRegistration } from "../domain/job.ts";
import { PACKAGE_ROOT } from "../util/paths.ts";
import { awaitWithTimeout } from "../util/waiting.ts";
import { piCommandWithCachedKeys } from "./host-command.ts";
import { PiProcess } from "./pi-process.ts";
import { newChildProcessMarks, spawnWithProcessMarks } from "./spawn.ts";

const PROBE_TIMEOUT_MS = 60_000;
const replySchema = z.array(z.tuple([z.string(), z.string()]));

/**
 * The probe results, cached by the JSON of the list of extension paths. `/reload` clears the cache by reloading this
 * module.
 */
const cachedProbes = new Map<string, Promise<ProviderRegistration[]>>();

/**
 * Resolves with a `[provider, extension path]` pair for each model provider that the extensions register.
 * @param keys The API keys that the host got from key commands, so that the probe's pi does not run those again.
 */
export function probeExtensionProviders(
	extensions: string[],
	cwd: string,
	keys: Record<string, string>,
): Promise<ProviderRegistration[]> {
	const extensionsJson = JSON.stringify(extensions);
	const probing = cachedProbes.get(extensionsJson) ?? runProbe(extensionsJson, cwd, keys);
	cachedProbes.set(extensionsJson, probing);
	probing.catch(() => cachedProbes.delete(extensionsJson));
	return probing;
}

async function runProbe(
	extensionsJson: string,
	cwd: string,
	keys: Record<string, string>,
): Promise<ProviderRegistration[]> {
	const probe = join(PACKAGE_ROOT, "src", "launch", "provider-probe.ts");
	const args = ["--mode", "json", "--no-session", "--no-approve", "--no-extensions", "-e", probe];
	const { command, variables } = piCommandWithCachedKeys(keys);
	const spawned = spawnWithProcessMarks([...command, ...args], newChildProcessMarks(), {
		cwd,
		variables: { ...variables, PI_SUBAGENT_PROBE: extensionsJson },
	});
	const child = new PiProcess(spawned);
	let reply: unknown;
	const replied = once(spawned.subprocess.nodeChildProcess, "message").then(([message]) => {
		reply = message;
	});
	await awaitWithTimeout(PROBE_TIMEOUT_MS, Promise.race([replied.catch(() => {}), child.exited]));
	const exit = await child.kill();
	const { data } = replySchema.safeParse(reply);
	if (data) return data;
	const cause =
		"failedToStart" in exit ? exit.failedToStart.message : exit.stderr.trim().slice(-500) || "pi gave no answer";
	throw new Error(`The extension that provides its model could not be found: ${cause}`);
}
