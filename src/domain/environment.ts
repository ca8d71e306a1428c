/** What a pi needs to know about itself as it starts. `settings.ts` validates these variables when a call is made. */
import { parseBoolean } from "../util/text.ts";

export const DIALECTS = ["pi", "claude", "opencode", "codex", "copilot", "gemini", "cursor"] as const;
export type Dialect = (typeof DIALECTS)[number];
/** The files in these tools' folders rank above the bundled agents. All others rank below them. */
export const LEADING_DIALECTS: readonly Dialect[] = ["pi", "claude", "opencode", "codex"];
/** What `PI_SUBAGENT_SOURCES` chooses among. */
export const SOURCES = [...DIALECTS, "packages", "plugins"] as const;
export type SourceName = (typeof SOURCES)[number];

/** The `pi.events` channel on which the extension in a child asks its bridge for the `Uplink`. */
export const UPLINK_EVENT = "subagent-isolation:uplink";

const MAX_DEPTH = 2;

/** A blank variable counts as unset. */
export function variable(name: string): string | undefined {
	return process.env[name]?.trim() || undefined;
}

export const splitSources = (text: string): string[] => text.toLowerCase().match(/[^\s,]+/g) ?? [...SOURCES];

export const readSources = (text = ""): SourceName[] => SOURCES.filter((name) => splitSources(text).includes(name));

export const mayDelegateAt = (depth: number): boolean => depth < MAX_DEPTH;

/** Why this process may not delegate, if it may not. */
export function whyNoDelegation(): string | undefined {
	if (Number(variable("PI_SUBAGENT_DEPTH")) >= MAX_DEPTH) return `the depth limit of ${MAX_DEPTH} is reached`;
	if (parseBoolean(variable("PI_CAN_DELEGATE") ?? "") === false) return "this agent may not delegate";
	return undefined;
}
