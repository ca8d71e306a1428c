// Providers' limits, the list of models, ports, variables and free memory, without pi.
import { once } from "node:events";
import { createServer } from "node:net";
import { afterEach, expect, test, vi } from "vitest";
import { agentWithDefaults } from "../../src/agents/agent.ts";
import { parseFrontmatterFile } from "../../src/agents/formats/frontmatter.ts";
import { chooseModel } from "../../src/agents/models.ts";
import { withLocalVariables } from "../../src/bridge/executor/command-variables.ts";
import { providerLimitOf } from "../../src/bridge/providers/limit-errors.ts";
import { parseEnvField, parseEnvValue } from "../../src/domain/env-values.ts";
import { claimPorts } from "../../src/processes/ports.ts";
import { readEnvSettings } from "../../src/settings.ts";
import { formatClockTime, formatDuration } from "../../src/util/text.ts";

afterEach(() => void vi.unstubAllEnvs());

const NOW = Date.parse("2030-01-01T12:00:00Z");
const NEVER = "never";
const BACKOFF = undefined;

test.for([
	["Retry-After in seconds", 429, "slow", { "retry-after": "7" }, 7000],
	["Retry-After as a date", 429, "slow", { "retry-after": "Tue, 01 Jan 2030 12:01:00 GMT" }, 60_000],
	["retry-after-ms first", 429, "slow", { "retry-after": "2", "retry-after-ms": "1500" }, 1500],
	["a Retry-After that is no time", 429, "slow", { "retry-after": "soon" }, BACKOFF],
	[
		"OpenAI's used-up quota, not its other one",
		429,
		"Rate limit reached",
		{
			...{ "x-ratelimit-remaining-requests": "0", "x-ratelimit-reset-requests": "1m30.5s" },
			...{ "x-ratelimit-remaining-tokens": "900", "x-ratelimit-reset-tokens": "6m0s" },
		},
		90_500,
	],
	["OpenAI's text", 429, "Rate limit reached. Please try again in 20ms. Add a payment method at /billing.", {}, 20],
	[
		"Anthropic's reset",
		429,
		'429 {"error":{"type":"rate_limit_error"}}',
		{
			"anthropic-ratelimit-input-tokens-remaining": "0",
			"anthropic-ratelimit-input-tokens-reset": "2030-01-01T12:00:45Z",
		},
		45_000,
	],
	[
		"a Claude subscription",
		429,
		"rate_limit_error",
		{ "anthropic-ratelimit-unified-status": "rejected", "anthropic-ratelimit-unified-reset": `${NOW / 1000 + 7200}` },
		7_200_000,
	],
	[
		"an overload, which no quota's reset is about",
		529,
		"Overloaded",
		{ "anthropic-ratelimit-unified-status": "allowed", "anthropic-ratelimit-unified-reset": `${NOW / 1000 + 7200}` },
		BACKOFF,
	],
	["an overload within a stream", 200, '{"type":"overloaded_error"}', {}, BACKOFF],
	["Google's text", 0, "Check your plan and billing details. RESOURCE_EXHAUSTED. Please retry in 15.5s.", {}, 15_500],
	["Google's retryDelay", 0, 'RESOURCE_EXHAUSTED billing \\"retryDelay\\": \\"34s\\"', {}, 34_000],
	["Google AI Ultra", 0, "Monthly Google AI Ultra allowance reached (resets in 2 days and 3 hours).", {}, 183_600_000],
	["ChatGPT", 0, "You have hit your ChatGPT usage limit (plus plan). Try again in ~43 min.", {}, 2_580_000],
	["ChatGPT, shared", 429, "subscription_sharing_usage_limit_exceeded", {}, BACKOFF],
	["OpenCode", 429, "GoUsageLimitError: use your available balance at /billing", { "retry-after": "60" }, 60_000],
	["Z.ai", 429, '429 {"code":"1308"}', {}, BACKOFF],
	["Bedrock", 0, "Throttling error: Too many tokens", {}, BACKOFF],
	["OpenAI's bill", 429, "insufficient_quota: You exceeded your current quota", { "retry-after": "5" }, NEVER],
	["a bill with no code", 429, "You exceeded your current quota, please check your plan and billing.", {}, NEVER],
	["Anthropic's credit", 400, "Your credit balance is too low", {}, NEVER],
	["Anthropic's spending cap", 400, "You have reached your specified API usage limits.", {}, NEVER],
	["a key", 401, "Invalid API key; rate limit applies", {}, NEVER],
	["a model that Google's plan lacks", 0, "RESOURCE_EXHAUSTED, limit: 0. Please retry in 5s.", {}, NEVER],
	["a request larger than a minute's tokens", 429, "Request too large for the model on tokens per min", {}, NEVER],
	["a workspace's cap", 429, "subscription_sharing_workplace_individual_usage_limit_exceeded", {}, NEVER],
	["a server that is down", 503, "503 down", {}, NEVER],
	["no connection", 0, "Connection error.", {}, NEVER],
])("the wait after %s", ([, status, message, headers, expected]) => {
	const limit = providerLimitOf({ status, message, headers }, NOW);
	expect(limit ? limit.resetsAt && limit.resetsAt - NOW : NEVER).toBe(expected);
});

test("times and durations read plainly", () => {
	const evening = new Date(2030, 0, 1, 18, 30).getTime();
	expect([
		formatClockTime(evening, evening - 600_000),
		formatClockTime(evening, evening - 1000),
		formatClockTime(evening, 0),
	]).toEqual(["18:30", "18:30:00", "2030-01-01 18:30"]);
	expect([400, 125_000, 900_000, 11_405_000].map(formatDuration)).toEqual(["1 s", "2 min 5 s", "15 min", "3 h 10 min"]);
});

test.for([
	["PI_SUBAGENT_LIMIT_WAIT_MS", "15m"],
	["PI_SUBAGENT_MAX_MEMORY_MB", "2GB"],
	...["ollama", "ollama=0", "ollama=1,ollama=2", "4", "ollama=1.5", ","].map((value) => [
		"PI_SUBAGENT_PROVIDER_SLOTS",
		value,
	]),
	...[",", "!openai/*", "a/{b,c}"].map((value) => ["PI_SUBAGENT_MODELS", value]),
])("%s=%s is refused by name", ([name, value]) => {
	vi.stubEnv(name, value);
	expect(readEnvSettings).toThrow(`${name} must be `);
});

test("slots are read as people write them", () => {
	vi.stubEnv("PI_SUBAGENT_PROVIDER_SLOTS", " Ollama = 1, anthropic=4,");
	expect(readEnvSettings().providerSlots).toEqual({ ollama: 1, anthropic: 4 });
});

test.for([
	["cloud/*", [], undefined, "cloud/opus-5"],
	["local/*", ["cloud/opus-5", "local/small", "cloud/sonnet-4"], undefined, "local/small"],
	["SMALL", ["local/small"], "cloud/opus-5", "local/small"],
	["sonnet-4", [], "sonnet", "cloud/sonnet-4"],
	["cloud/sonnet-*", ["cloud/sonnet-4", "local/small", "cloud/sonnet-5"], undefined, "cloud/sonnet-4 cloud/sonnet-5"],
	["local/*", [], undefined, /^cloud\/opus-5 is not in PI_SUBAGENT_MODELS \(local\/\*\).*such as local\/small/],
	["cloud/*", [], "router/cloud/opus-5", /^router\/cloud\/opus-5 is not in PI_SUBAGENT_MODELS/],
	["typo/*", [], undefined, /matches no model in `pi --list-models`/],
])("with PI_SUBAGENT_MODELS=%s, an agent with %j that is called with %s", ([list, models, requested, expected]) => {
	vi.stubEnv("PI_SUBAGENT_MODELS", list);
	const all = ["cloud opus-5", "cloud sonnet-4", "cloud sonnet-5", "local small", "router cloud/opus-5"]
		.map((name) => name.split(" "))
		.map(([provider, id]) => ({ provider, id }));
	const modelRegistry = {
		getAvailable: () => all,
		find: (provider, id) => all.find((model) => model.provider === provider && model.id === id),
		hasConfiguredAuth: () => true,
	};
	const agent = { ...agentWithDefaults("a", { path: "/a.md", dialect: "pi", scope: "user" }), models };
	const choose = () => {
		const { model, fallbacks } = chooseModel({ model: all[0], modelRegistry }, agent, requested);
		return [model, ...fallbacks].map(({ provider, id }) => `${provider}/${id}`).join(" ");
	};
	if (typeof expected === "string") expect(choose()).toBe(expected);
	else expect(choose).toThrow(expected);
});

test("ports that another run has, or on which something listens, are passed over", async () => {
	const first = await claimPorts();
	const block = (first.first - 20_000) / 20;
	const second = await claimPorts(block);
	expect(Math.abs(second.first - first.first)).toBeGreaterThanOrEqual(20);
	first.release();
	const server = createServer().listen(first.first + 9, "127.0.0.1");
	await once(server, "listening");
	const third = await claimPorts(block);
	expect([first.first, second.first]).not.toContain(third.first);
	for (const claim of [second, third]) claim.release();
	server.close();
});

// biome-ignore-start lint/suspicious/noTemplateCurlyInString: these are references in the syntax of the env field
test.for([
	["$A/x:${A}", "a/x:a"],
	["${UNSET:-fall back}${A:-no}$UNSET", "fall backa"],
	["5$ $$A `id` 'q\"", "5$ $A `id` 'q\""],
])("the env value %s is %s", ([value, expected]) => {
	expect(withLocalVariables({ A: "a" }, { V: parseEnvValue(value) }).V).toBe(expected);
});

test.for(["$(id)", "${A", "${A%x}", "${PI_SUBAGENT_PORT+10}", "${A:-$B}"])("the env value %s is refused", (value) => {
	expect(() => parseEnvValue(value)).toThrow("Write $$ for a dollar sign");
});
test("env keeps numbers as written, and an entry can use an earlier one", () => {
	const { fields } = parseFrontmatterFile(
		"---\nenv:\n  PY: 3.10\n  MASK: 0022\n  BIN: ~/py${PY}\n  A: $A:$MASK\n---\n",
	);
	expect(withLocalVariables({ HOME: "/h", A: "a" }, parseEnvField(fields.find("env").value))).toMatchObject({
		PY: "3.10",
		BIN: "/h/py3.10",
		A: "a:0022",
	});
});
// biome-ignore-end lint/suspicious/noTemplateCurlyInString: as above
