/**
 * Records every file, environment variable and trust decision that agent discovery consults. A later start of pi
 * repeats just these checks to tell whether the cached list of agents is still valid.
 */
import { type Stats, statSync } from "node:fs";
import { readEnvVariable } from "../../domain/environment.ts";
import type { HostProject } from "../../domain/job.ts";
import { errorCode, errorMessage } from "../../util/text.ts";
import { isDirectoryTrusted } from "./trust.ts";

const OBSERVERS = {
	version: (path: string): string => {
		const stats = tryStat(path);
		return stats ? fileVersionOf(stats) : "";
	},
	exists: mayExist,
	variable: (name: string): string => readEnvVariable(name) ?? "",
	trust: (directory: string, project: HostProject): boolean => isDirectoryTrusted(project, directory),
};

type Kind = keyof typeof OBSERVERS;
/** The result of each check that agent discovery made, by kind of check. The roster cache stores this as JSON. */
export type AgentDiscoveryCheckResults = Record<Kind, Record<string, string | boolean>>;

/** Gives agent discovery its view of files, environment variables and project trust, and records each answer. */
export class AgentDiscoveryInputs {
	readonly project: HostProject;
	readonly seen: AgentDiscoveryCheckResults = { version: {}, exists: {}, variable: {}, trust: {} };

	constructor(project: HostProject) {
		this.project = project;
	}

	/**
	 * Records and returns the version of a file or folder: a string that changes whenever its content may have, and is
	 * empty for a missing path. Call this method before reading the path, so that a concurrent change is not missed.
	 */
	recordVersion(path: string, stats?: Stats): string {
		this.seen.version[path] = stats ? fileVersionOf(stats) : OBSERVERS.version(path);
		return this.seen.version[path];
	}

	mayExist(path: string): boolean {
		this.seen.exists[path] ??= mayExist(path);
		return this.seen.exists[path] === true;
	}

	variable(name: string): string | undefined {
		this.seen.variable[name] = OBSERVERS.variable(name);
		return readEnvVariable(name);
	}

	trusts(directory: string): boolean {
		this.seen.trust[directory] ??= OBSERVERS.trust(directory, this.project);
		return this.seen.trust[directory] === true;
	}
}

/** Whether every check that agent discovery recorded still gives the same result. */
export function areDiscoveryInputsUnchanged(seen: AgentDiscoveryCheckResults, project: HostProject): boolean {
	return (Object.keys(OBSERVERS) as Kind[]).every((kind) =>
		Object.entries(seen[kind]).every(([subject, value]) => OBSERVERS[kind](subject, project) === value),
	);
}

export const fileVersionOf = ({ ino, size, mtimeMs, ctimeMs }: Stats): string => `${ino}:${size}:${mtimeMs}:${ctimeMs}`;

export const isMissingPathError = (error: unknown): boolean => ["ENOENT", "ENOTDIR"].includes(errorCode(error) ?? "");

/** Returns an error's message without the system call and path that Node appends: "EACCES: permission denied". */
export const shortErrorMessageOf = (error: unknown): string => errorMessage(error).replace(/, \w+ '.*$/s, "");

/** Returns false only if `path` is known to be missing. After any other error, reading the path reports the cause. */
function mayExist(path: string): boolean {
	try {
		return statSync(path, { throwIfNoEntry: false }) !== undefined;
	} catch (error) {
		return !isMissingPathError(error);
	}
}

/** Like `statSync`, but returns undefined for a missing or inaccessible path, a dangling symlink or a symlink loop. */
export function tryStat(path: string): Stats | undefined {
	try {
		return statSync(path, { throwIfNoEntry: false });
	} catch {
		return undefined;
	}
}
