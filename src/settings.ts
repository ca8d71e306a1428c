/**
 * Validates the `PI_SUBAGENT_*` environment variables. They are read at each call, so an invalid value refuses that
 * call and does not break pi's start.
 */
import { z } from "zod";
import { AGENT_SOURCE_NAMES, readEnvVariable, splitAgentSources, splitModelPatterns } from "./domain/environment.ts";
import { SANDBOX_MODES, type SandboxMode } from "./domain/sandbox.ts";
import { parseBoolean } from "./util/text.ts";

/** The largest value of a numeric variable. As a timeout this is 24 days, so a larger value has to be a mistake. */
const MAX_WHOLE_NUMBER = 2 ** 31 - 1;

function wholeNumber(least: number): z.ZodType<number, string> {
	const error = `a whole number from ${least} to ${MAX_WHOLE_NUMBER}`;
	const inRange = z.number(error).min(least, error).max(MAX_WHOLE_NUMBER, error);
	return z.string().regex(/^\d+$/, error).transform(Number).pipe(inRange);
}

const flag = z.string().transform(parseBoolean).pipe(z.boolean("true or false"));
const sourceList = z.array(z.enum(AGENT_SOURCE_NAMES, `a comma-separated list from ${AGENT_SOURCE_NAMES.join(", ")}`));

const SLOTS = "a list such as ollama=1,anthropic=4, which names each provider once with a number above 0";
const providerSlots: z.ZodType<Record<string, number>, string> = z
	.string()
	.transform((text): string[] => text.replace(/\s*=\s*/g, "=").match(/[^\s,]+/g) ?? [])
	.pipe(z.array(z.string().regex(/^[^="']+=[1-9]\d{0,5}$/, SLOTS)).min(1, SLOTS))
	.transform((items) => items.map((item) => item.toLowerCase().split("=")))
	.refine((pairs) => new Set(pairs.map(([provider]) => provider)).size === pairs.length, SLOTS)
	.transform((pairs) => Object.fromEntries(pairs.map(([provider, slots]) => [provider, Number(slots)])));

const MODELS = "a comma-separated list of models such as ollama/*,anthropic/claude-haiku-*, in which only * is special";
const modelPatterns = z.array(z.string().regex(/^[^!?{}=;"']+$/, MODELS)).min(1, MODELS);

/** The error message of each variable's schema completes the sentence "NAME must be ...". */
const variables = z.object({
	PI_SUBAGENT_DEPTH: wholeNumber(0).default(0),
	PI_SUBAGENT_MAX_CONCURRENCY: wholeNumber(1).default(8),
	PI_CAN_DELEGATE: flag.default(true),
	PI_SUBAGENT_ACTIVITY_TIMEOUT_MS: wholeNumber(0).default(600_000),
	PI_SUBAGENT_HARD_TIMEOUT_MS: wholeNumber(0).default(0),
	PI_SUBAGENT_DETACHED_TIMEOUT_MS: wholeNumber(1).default(12 * 60 * 60 * 1000),
	PI_SUBAGENT_MAX_COST_USD: z
		.string()
		.regex(/^(\d+\.?\d*|\.\d+)$/, "an amount in dollars, such as 2.50")
		.transform(Number)
		.default(0),
	PI_SUBAGENT_REPEAT_LIMIT: wholeNumber(0).default(10),
	PI_SUBAGENT_LIMIT_WAIT_MS: wholeNumber(0).optional(),
	PI_SUBAGENT_PROVIDER_SLOTS: providerSlots.default({}),
	PI_SUBAGENT_MODELS: z.string().transform(splitModelPatterns).pipe(modelPatterns).optional(),
	PI_SUBAGENT_MAX_MEMORY_MB: wholeNumber(0).default(0),
	PI_SUBAGENT_EARLY_START: flag.default(true),
	PI_SUBAGENT_SANDBOX: z
		.string()
		.toLowerCase()
		.pipe(z.enum([...SANDBOX_MODES, "off"], "read-only, workspace-write or off"))
		.default("off"),
	PI_SUBAGENT_RECORD: flag.default(true),
	PI_SUBAGENT_SOURCES: z.string().transform(splitAgentSources).pipe(sourceList).optional(),
});

/** The validated values of the environment variables. For a timeout or a limit, 0 means off. */
export interface EnvSettings {
	depth: number;
	activityTimeoutMs: number;
	hardTimeoutMs: number;
	detachedTimeoutMs: number;
	maxConcurrency: number;
	maxCostUsd: number;
	repeatLimit: number;
	/** How long a run may wait for providers' limits in all. Unset, that depends on whether the run is detached. */
	limitWaitMs?: number;
	/** The most requests that a tree of runs may have open, by the provider's ID in lower case. */
	providerSlots: Record<string, number>;
	maxMemoryMb: number;
	earlyStart: boolean;
	record: boolean;
	/** The minimum sandbox mode of every run. An agent's file can make the mode stricter, but not looser. */
	sandbox?: SandboxMode;
}

const parseVariables = (): z.ZodSafeParseResult<z.output<typeof variables>> =>
	variables.safeParse(Object.fromEntries(Object.keys(variables.shape).map((name) => [name, readEnvVariable(name)])));

/** One message for each variable whose value is not valid. */
export function listInvalidEnvVariables(): string[] {
	const issuesByName = Map.groupBy(parseVariables().error?.issues ?? [], ({ path }) => String(path[0]));
	return [...issuesByName].map(
		([name, [issue]]) =>
			`${name} must be ${issue?.message}, but it is "${readEnvVariable(name)}". Fix or unset it, and restart pi.`,
	);
}

/** Reads the settings from the environment. Throws an error that names each variable whose value is not valid. */
export function readEnvSettings(): EnvSettings {
	const { data, error } = parseVariables();
	if (error) throw new Error(listInvalidEnvVariables().join("\n"), { cause: error });
	const { PI_SUBAGENT_DEPTH: depth, PI_SUBAGENT_MAX_CONCURRENCY: concurrency } = data;
	return {
		depth,
		activityTimeoutMs: data.PI_SUBAGENT_ACTIVITY_TIMEOUT_MS,
		hardTimeoutMs: data.PI_SUBAGENT_HARD_TIMEOUT_MS,
		detachedTimeoutMs: data.PI_SUBAGENT_DETACHED_TIMEOUT_MS,
		maxConcurrency: depth === 0 ? concurrency : Math.max(1, Math.floor(concurrency / 2)),
		maxCostUsd: data.PI_SUBAGENT_MAX_COST_USD,
		repeatLimit: data.PI_SUBAGENT_REPEAT_LIMIT,
		limitWaitMs: data.PI_SUBAGENT_LIMIT_WAIT_MS,
		providerSlots: data.PI_SUBAGENT_PROVIDER_SLOTS,
		maxMemoryMb: data.PI_SUBAGENT_MAX_MEMORY_MB,
		earlyStart: data.PI_SUBAGENT_EARLY_START,
		record: data.PI_SUBAGENT_RECORD,
		sandbox: data.PI_SUBAGENT_SANDBOX === "off" ? undefined : data.PI_SUBAGENT_SANDBOX,
	};
}

/**
 * The environment variables that tell a child its depth, its agent's name, its timeouts and whether it may delegate.
 */
export function childEnvVariables(settings: EnvSettings, agent: string, canDelegate: boolean): Record<string, string> {
	return {
		PI_SUBAGENT_DEPTH: String(settings.depth + 1),
		PI_CAN_DELEGATE: String(canDelegate),
		PI_CURRENT_AGENT_NAME: agent,
		PI_SUBAGENT_ACTIVITY_TIMEOUT_MS: String(settings.activityTimeoutMs),
		PI_SUBAGENT_HARD_TIMEOUT_MS: String(settings.hardTimeoutMs),
	};
}
