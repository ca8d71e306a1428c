/** Collects the API keys that a child cannot look up itself, or whose lookup could prompt the user again. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type ExtensionContext, getAgentDir, readStoredCredential } from "@earendil-works/pi-coding-agent";
import { z } from "zod";
import { decodeConfigFile } from "../agents/formats/decode.ts";
import { parseJsonSettings } from "../agents/formats/settings-file.ts";
import type { Job } from "../domain/job.ts";
import type { ModelRef } from "../domain/model.ts";
import { tryOrLog } from "../util/debug.ts";

/**
 * How long the output of an API key command is reused. The output may be a token that expires, which is why pi itself
 * runs a command from `models.json` again at every request.
 */
const KEY_CACHE_MS = 5 * 60_000;
const modelsFile = z.object({ providers: z.record(z.string(), z.looseObject({ apiKey: z.unknown().optional() })) });

/** Maps each API key command to its cached output. */
const keyCache = new Map<string, { at: number; key: Promise<string | undefined> }>();

/** Maps each provider of `models` to its API key, if that key exists only in the host's memory, as with `--api-key`. */
export async function runtimeApiKeys({ modelRegistry }: ExtensionContext, models: ModelRef[]): Promise<Job["apiKeys"]> {
	const keys: Record<string, string> = {};
	for (const { provider } of models) {
		if (modelRegistry.getProviderAuthStatus(provider).source !== "runtime") continue;
		const key = await modelRegistry.getApiKeyForProvider(provider);
		if (key) keys[provider] = key;
	}
	return keys;
}

/**
 * Maps each API key command (such as `!pass show x`) that a child would run to its output, so that the child need not
 * run it. All commands in `auth.json` are included, because pi runs them at its start whichever provider it uses.
 */
export async function runApiKeyCommands(
	{ modelRegistry }: ExtensionContext,
	models: ModelRef[],
): Promise<Record<string, string>> {
	const keys: Record<string, string> = {};
	for (const provider of new Set(modelRegistry.getAll().map((model) => model.provider))) {
		const { source } = modelRegistry.getProviderAuthStatus(provider);
		const isUsed = models.some((model) => model.provider === provider);
		const configured =
			source === "stored"
				? storedKey(provider)
				: source === "models_json_command" && isUsed
					? configuredKey(provider)
					: undefined;
		if (typeof configured !== "string" || !configured.startsWith("!")) continue;
		const earlier = keyCache.get(configured);
		const fresh =
			earlier && Date.now() - earlier.at < KEY_CACHE_MS
				? earlier
				: { at: Date.now(), key: modelRegistry.getApiKeyForProvider(provider) };
		keyCache.set(configured, fresh);
		const key = await fresh.key;
		if (key) keys[configured.slice(1)] = key;
		else keyCache.delete(configured);
	}
	return keys;
}

function storedKey(provider: string): string | undefined {
	const credential = readStoredCredential(provider);
	return credential?.type === "api_key" ? credential.key : undefined;
}

function configuredKey(provider: string): unknown {
	const read = (): unknown => parseJsonSettings(decodeConfigFile(readFileSync(join(getAgentDir(), "models.json"))));
	return modelsFile.safeParse(tryOrLog("reading models.json", read)).data?.providers[provider]?.apiKey;
}
