/** Helpers for building the command line and the environment of a command that a POSIX shell runs. */
import { matchesWildcard } from "./text.ts";

export const quoteForShell = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;

/**
 * Returns the environment variables of this process whose names match one of the patterns.
 *
 * @param patterns Variable names separated by whitespace, in which `*` is a wildcard.
 */
export function pickEnvVariables(patterns: string): Record<string, string | undefined> {
	const wanted = patterns.split(/\s+/);
	return Object.fromEntries(
		Object.entries(process.env).filter(([name]) => wanted.some((pattern) => matchesWildcard(pattern, name))),
	);
}
