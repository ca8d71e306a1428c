/**
 * The environment variables that are read at pi's start, when zod must not load. They are parsed leniently here, and
 * `settings.ts` validates them when a call is made.
 */
import { parseBoolean } from "../util/text.ts";

/** The coding tools whose agent file formats can be read. */
export const AGENT_DIALECTS = ["pi", "claude", "opencode", "codex", "copilot", "gemini", "cursor"] as const;
export type AgentDialect = (typeof AGENT_DIALECTS)[number];
/** The dialects whose agent files win a name clash with a bundled agent. The files of the other dialects lose it. */
export const DIALECTS_OVERRIDING_BUNDLED: readonly AgentDialect[] = ["pi", "claude", "opencode", "codex"];
/** The values that `PI_SUBAGENT_SOURCES` can list, to choose where agent files are loaded from. */
export const AGENT_SOURCE_NAMES = [...AGENT_DIALECTS, "packages", "plugins"] as const;
export type AgentSourceName = (typeof AGENT_SOURCE_NAMES)[number];

/** The `pi.events` channel on which this extension, when loaded in a child, asks the bridge for the `Uplink`. */
export const UPLINK_REQUEST_EVENT = "subagent-isolation:uplink";

const MAX_DEPTH = 2;

/** Returns the trimmed value of an environment variable. A blank variable counts as unset. */
export function readEnvVariable(name: string): string | undefined {
	return process.env[name]?.trim() || undefined;
}

/** Splits the value of `PI_SUBAGENT_SOURCES` into names, without validating them. A blank value means all sources. */
export const splitAgentSources = (text: string): string[] =>
	text.toLowerCase().match(/[^\s,]+/g) ?? [...AGENT_SOURCE_NAMES];

/** The agent sources that a value of `PI_SUBAGENT_SOURCES` enables. Unknown names are ignored. */
export const parseAgentSources = (text = ""): AgentSourceName[] =>
	AGENT_SOURCE_NAMES.filter((name) => splitAgentSources(text).includes(name));

/** Splits the value of `PI_SUBAGENT_MODELS` into patterns, without validating them. */
export const splitModelPatterns = (text: string): string[] => text.match(/[^\s,]+/g) ?? [];

/** Whether processes may be started ahead of their calls. */
export const isEarlyStartAllowed = (): boolean =>
	parseBoolean(readEnvVariable("PI_SUBAGENT_EARLY_START") ?? "true") === true;

/** Whether a pi at this nesting depth may start subagents. The top host has depth 0. */
export const mayDelegateAtDepth = (depth: number): boolean => depth < MAX_DEPTH;

/** The reason why this pi process may not start subagents, or undefined if it may. */
export function whyNoDelegation(): string | undefined {
	if (Number(readEnvVariable("PI_SUBAGENT_DEPTH")) >= MAX_DEPTH) return `the depth limit of ${MAX_DEPTH} is reached`;
	if (parseBoolean(readEnvVariable("PI_CAN_DELEGATE") ?? "") === false) return "this agent may not delegate";
	return undefined;
}
