/** The environment variables. Each is read when it is needed, so a bad one refuses a call and not pi's start. */

export const DIALECTS = ["pi", "claude", "opencode", "codex"] as const;
export type Dialect = (typeof DIALECTS)[number];

const MAX_DEPTH = 2;
/** Node fires a longer timer at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export interface Settings {
	depth: number;
	activityTimeoutMs: number;
	hardTimeoutMs: number;
	maxConcurrency: number;
	maxCostUsd: number;
	earlyStart: boolean;
	sources: Dialect[];
}

export function readSettings(): Settings {
	const depth = wholeNumber("PI_SUBAGENT_DEPTH", 0);
	const concurrency = wholeNumber("PI_SUBAGENT_MAX_CONCURRENCY", 8, 1);
	flag("PI_CAN_DELEGATE");
	return {
		depth,
		activityTimeoutMs: wholeNumber("PI_SUBAGENT_ACTIVITY_TIMEOUT_MS", 600_000),
		hardTimeoutMs: wholeNumber("PI_SUBAGENT_HARD_TIMEOUT_MS", 0),
		maxConcurrency: depth === 0 ? concurrency : Math.max(1, Math.floor(concurrency / 2)),
		maxCostUsd: amount("PI_SUBAGENT_MAX_COST_USD"),
		earlyStart: flag("PI_SUBAGENT_EARLY_START"),
		sources: readSources(),
	};
}

export function readSources(): Dialect[] {
	const names =
		variable("PI_SUBAGENT_SOURCES")
			?.toLowerCase()
			.match(/[^\s,]+/g) ?? DIALECTS;
	if (names.some((name) => !DIALECTS.some((dialect) => dialect === name))) {
		throw invalid("PI_SUBAGENT_SOURCES", `a comma-separated list from ${DIALECTS.join(", ")}`);
	}
	return DIALECTS.filter((dialect) => names.includes(dialect));
}

/** Why this process may not delegate, if it may not. */
export function delegationBar(): string | undefined {
	if (Number(variable("PI_SUBAGENT_DEPTH")) >= MAX_DEPTH) return `the depth limit of ${MAX_DEPTH} is reached`;
	if (parseBoolean(variable("PI_CAN_DELEGATE") ?? "") === false) return "this agent may not delegate";
	return undefined;
}

export const mayDelegateAt = (depth: number): boolean => depth < MAX_DEPTH;

export function childVariables(settings: Settings, agent: string, canDelegate: boolean): Record<string, string> {
	return {
		PI_SUBAGENT_DEPTH: String(settings.depth + 1),
		PI_CAN_DELEGATE: String(canDelegate),
		PI_CURRENT_AGENT_NAME: agent,
		PI_SUBAGENT_ACTIVITY_TIMEOUT_MS: String(settings.activityTimeoutMs),
		PI_SUBAGENT_HARD_TIMEOUT_MS: String(settings.hardTimeoutMs),
	};
}

export function variable(name: string): string | undefined {
	return process.env[name]?.trim() || undefined;
}

export function parseBoolean(text: string): boolean | undefined {
	if (/^(true|yes|y|on|1)$/i.test(text)) return true;
	return /^(false|no|n|off|0)$/i.test(text) ? false : undefined;
}

function wholeNumber(name: string, fallback: number, least = 0): number {
	const text = variable(name);
	if (text === undefined) return fallback;
	if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= LONGEST_TIMER_MS) return Number(text);
	throw invalid(name, `a whole number from ${least} to ${LONGEST_TIMER_MS}`);
}

function amount(name: string): number {
	const text = variable(name) ?? "0";
	if (/^(\d+\.?\d*|\.\d+)$/.test(text)) return Number(text);
	throw invalid(name, "an amount in dollars, such as 2.50");
}

function flag(name: string): boolean {
	const value = parseBoolean(variable(name) ?? "true");
	if (value === undefined) throw invalid(name, "true or false");
	return value;
}

function invalid(name: string, expected: string): Error {
	return new Error(`${name} must be ${expected}, but it is "${variable(name)}". Fix or unset it, and restart pi.`);
}
