/**
 * Recognizes an unknown key that was probably meant as a limit, such as `checks` or `maxCost`. The agent still runs,
 * since files for other tools have keys of their own, but its results and `/agents doctor` name the intended field.
 */
import { AGENT_OVERRIDES_FILE, type AgentSource } from "../agent.ts";
import { fieldRowsOfDialect } from "../dialects/dialects.ts";
import { findClosestSpelling, hasSwappedLetters } from "../fields/nearest.ts";
import { normalizeFieldKey } from "../fields/spelling.ts";

/** The fields that limit a run, each with a pattern for the other names that people guess for it, once normalized. */
const LIMIT_FIELDS: Record<string, RegExp | undefined> = {
	check: /^(check|verify)(command|cmd)s?$|^verify$/,
	maxTurns: /^(max(imum|num)?(turn|step|iter|iteration|round)s?|turns|(turn|step)s?(limit|budget)|steps)$/,
	maxCostUsd: /^(max(imum)?(cost|budget|spend|price|usd|dollars)|budget|cost(limit|cap|budget))(limit|usd|dollars)?$/,
	maxMemoryMb: /^(max(imum)?(mem|memory|ram)|(mem|memory|ram)(limit|cap))(mb|mib|gb)?$/,
	timeoutMs: /^(time(out|limit)|max(time|duration|runtime))(ms|s|secs?|seconds|mins?|minutes)?$/,
	toolBudget: /^(maxtoolcalls?|toolcalls?limit)$/,
	toolTimeoutMs: /^(tool|command)timeout$/,
	isolation: /^isolate$/,
	worktree: /^(use|git)worktree$/,
	maxSubagentDepth: /^maxdepth$/,
	unixSockets: undefined,
	allowedAgents: undefined,
	extensions: undefined,
	hooks: undefined,
};

const SETS_NO_LIMIT = "is not known, and sets no limit";

export const isNoteOnMisspeltLimit = (note: string): boolean => note.includes(SETS_NO_LIMIT);

/** The limiting field that an unknown key resembles, if any. */
export function findSimilarLimitField(written: string): string | undefined {
	const key = normalizeFieldKey(written);
	return Object.entries(LIMIT_FIELDS).find(([field, otherNames]) => {
		const name = normalizeFieldKey(field);
		const isTypo = hasSwappedLetters(key, name) || findClosestSpelling(key, [name], name.length > 7 ? 2 : 1);
		return otherNames?.test(key) || (isTypo && key[0] === name[0]);
	})?.[0];
}

/** The note for the results of an agent whose unknown key resembles a limit. Undefined for any other key. */
export function noteOnMisspeltLimit(written: string, path: string, { dialect }: AgentSource): string | undefined {
	const meant = findSimilarLimitField(written);
	if (!meant) return undefined;
	const keys = fieldRowsOfDialect(dialect).flatMap((row) => row.keys);
	const own = [meant, ...(meant === "maxTurns" ? ["steps"] : [])].find((key) => keys.includes(key));
	const next = own ? `Did you mean "${own}"?` : `Set "${meant}" in ${AGENT_OVERRIDES_FILE}.`;
	return `The field "${written}" in ${path} ${SETS_NO_LIMIT}. ${next}`;
}
