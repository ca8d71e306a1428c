/** For commands that a POSIX shell reads. */
import { matchesWildcard } from "./text.ts";

export const quoteForShell = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;

/** @param patterns Names of this process's variables, with spaces between them. */
export function pickVariables(patterns: string): Record<string, string | undefined> {
	const wanted = patterns.split(/\s+/);
	return Object.fromEntries(
		Object.entries(process.env).filter(([name]) => wanted.some((pattern) => matchesWildcard(pattern, name))),
	);
}
