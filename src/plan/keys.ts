/** The API keys that a child cannot look up by itself, or only by troubling the person. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type ExtensionContext, getAgentDir, readStoredCredential } from "@earendil-works/pi-coding-agent";
import { z } from "zod";
import { decodeText } from "../agents/formats/decode.ts";
import { parseSettings } from "../agents/formats/settings-file.ts";
import type { Job } from "../domain/job.ts";
import type { ModelRef } from "../domain/model.ts";
import { attempt } from "../util/debug.ts";

/** pi runs a command in `models.json` at each request, as it may print a token that expires. */
const KEPT_MS = 5 * 60_000;
const modelsFile = z.object({ providers: z.record(z.string(), z.looseObject({ apiKey: z.unknown().optional() })) });

/** By command. */
const printed = new Map<string, { at: number; key: Promise<string | undefined> }>();

/** By provider, the keys that the host has only in its memory. */
export async function runtimeApiKeys({ modelRegistry }: ExtensionContext, models: ModelRef[]): Promise<Job["apiKeys"]> {
	const keys: Record<string, string> = {};
	for (const { provider } of models) {
		if (modelRegistry.getProviderAuthStatus(provider).source !== "runtime") continue;
		const key = await modelRegistry.getApiKeyForProvider(provider);
		if (key) keys[provider] = key;
	}
	return keys;
}

/** By command, what it printed. A pi runs those of `auth.json` as it starts, whichever provider it uses. */
export async function commandKeys(
	{ modelRegistry }: ExtensionContext,
	models: ModelRef[],
): Promise<Record<string, string>> {
	const keys: Record<string, string> = {};
	for (const provider of new Set(modelRegistry.getAll().map((model) => model.provider))) {
		const { source } = modelRegistry.getProviderAuthStatus(provider);
		const isUsed = models.some((model) => model.provider === provider);
		const written =
			source === "stored"
				? storedKey(provider)
				: source === "models_json_command" && isUsed
					? configuredKey(provider)
					: undefined;
		if (typeof written !== "string" || !written.startsWith("!")) continue;
		const earlier = printed.get(written);
		const fresh =
			earlier && Date.now() - earlier.at < KEPT_MS
				? earlier
				: { at: Date.now(), key: modelRegistry.getApiKeyForProvider(provider) };
		printed.set(written, fresh);
		const key = await fresh.key;
		if (key) keys[written.slice(1)] = key;
		else printed.delete(written);
	}
	return keys;
}

function storedKey(provider: string): string | undefined {
	const credential = readStoredCredential(provider);
	return credential?.type === "api_key" ? credential.key : undefined;
}

function configuredKey(provider: string): unknown {
	const read = (): unknown => parseSettings(decodeText(readFileSync(join(getAgentDir(), "models.json"))));
	return modelsFile.safeParse(attempt("reading models.json", read)).data?.providers[provider]?.apiKey;
}
