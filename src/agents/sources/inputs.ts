/** All that a listing of the agents has looked at, so that a later start can tell at a glance whether it still holds. */
import { type Stats, statSync } from "node:fs";
import { variable } from "../../domain/environment.ts";
import type { Project } from "../../domain/job.ts";
import { errorCode, errorMessage } from "../../util/text.ts";
import { trustsDirectory } from "./trust.ts";

const OBSERVERS = {
	version: (path: string): string => {
		const stats = stat(path);
		return stats ? versionOf(stats) : "";
	},
	exists: mayExist,
	variable: (name: string): string => variable(name) ?? "",
	trust: (directory: string, project: Project): boolean => trustsDirectory(project, directory),
};

type Kind = keyof typeof OBSERVERS;
export type Observations = Record<Kind, Record<string, string | boolean>>;

export class Inputs {
	readonly project: Project;
	readonly seen: Observations = { version: {}, exists: {}, variable: {}, trust: {} };

	constructor(project: Project) {
		this.project = project;
	}

	/** Call before a file or a folder is read. Returns what changes whenever its content may have. */
	watch(path: string, stats?: Stats): string {
		this.seen.version[path] = stats ? versionOf(stats) : OBSERVERS.version(path);
		return this.seen.version[path];
	}

	mayExist(path: string): boolean {
		this.seen.exists[path] ??= mayExist(path);
		return this.seen.exists[path] === true;
	}

	variable(name: string): string | undefined {
		this.seen.variable[name] = OBSERVERS.variable(name);
		return variable(name);
	}

	trusts(directory: string): boolean {
		this.seen.trust[directory] ??= OBSERVERS.trust(directory, this.project);
		return this.seen.trust[directory] === true;
	}
}

export function stillHold(seen: Observations, project: Project): boolean {
	return (Object.keys(OBSERVERS) as Kind[]).every((kind) =>
		Object.entries(seen[kind]).every(([subject, value]) => OBSERVERS[kind](subject, project) === value),
	);
}

export const versionOf = ({ ino, size, mtimeMs, ctimeMs }: Stats): string => `${ino}:${size}:${mtimeMs}:${ctimeMs}`;

export const isMissing = (error: unknown): boolean => ["ENOENT", "ENOTDIR"].includes(errorCode(error) ?? "");

/** Such as "EACCES: permission denied", without the call and the path that Node appends. */
export const systemCause = (error: unknown): string => errorMessage(error).replace(/, \w+ '.*$/s, "");

/** False only for a path that is known to be missing. Reading any other shows what is wrong with it. */
function mayExist(path: string): boolean {
	try {
		return statSync(path, { throwIfNoEntry: false }) !== undefined;
	} catch (error) {
		return !isMissing(error);
	}
}

/** Undefined for what is missing or out of reach, and for a link that leads nowhere or to itself. */
export function stat(path: string): Stats | undefined {
	try {
		return statSync(path, { throwIfNoEntry: false });
	} catch {
		return undefined;
	}
}
