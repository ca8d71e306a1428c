/** The files in one folder of agents, at any depth. */
import { lstatSync, readdirSync, type Stats, statSync } from "node:fs";
import { sep } from "node:path";
import type { SourceName } from "../../domain/environment.ts";
import { realPath } from "../../util/paths.ts";
import { errorCode } from "../../util/text.ts";
import type { AgentFile, Source } from "../agent.ts";
import { type Inputs, isMissing, systemCause } from "./inputs.ts";

/** A folder, or an entry of one, that is there but cannot be read. It may hold an agent of any name. */
export interface Unreadable {
	path: string;
	cause: string;
	source: SourceName;
	/** How many of the listing's files rank above whatever it holds. */
	filesAbove: number;
}

/** A listing while it is made. */
export interface Findings {
	inputs: Inputs;
	/** In the order of precedence. */
	files: AgentFile[];
	/** In the order of precedence. */
	unreadable: Unreadable[];
	/** What the project has that was not read, because pi does not trust it. */
	untrusted: string[];
	/** Settings of other tools that could not be used, so that the agents which they declare are missing. */
	problems: string[];
}

export function addFolder({ inputs, files, unreadable }: Findings, folder: Source, yieldsName = false): void {
	const extension = folder.dialect === "codex" ? /\.toml$/i : /\.(md|markdown)$/i;
	const source = folder.bundle ? (`${folder.bundle.kind}s` as const) : folder.dialect;
	const tryToRead = <T>(path: string, read: () => T): T | undefined => {
		try {
			return read();
		} catch (error) {
			// Inside the folder, a link that points at itself holds nothing.
			const isLinkLoop = errorCode(error) === "ELOOP" && path !== folder.path;
			if (!isMissing(error) && !isLinkLoop)
				unreadable.push({ path, cause: systemCause(error), source, filesAbove: files.length });
			return undefined;
		}
	};
	const visited = new Set<string>();
	// Breadth first, so that a folder is found by its own name before it is found through a link.
	const directories = [{ path: folder.path, prefix: "" }];
	for (const { path: directory, prefix } of directories) {
		if (visited.has(realPath(directory))) continue;
		visited.add(realPath(directory));
		if (inputs.watch(directory) === "" && !inputs.mayExist(directory)) continue;
		for (const name of tryToRead(directory, () => visibleNames(directory, folder)) ?? []) {
			const path = directory + sep + name;
			const stats = tryToRead(path, () => statOrLink(path));
			if (stats?.isDirectory()) directories.push({ path, prefix: `${prefix}${name}/` });
			// What is missing now may be a folder later.
			const version = inputs.watch(path, stats?.isSymbolicLink() ? undefined : stats);
			if (!stats || !(stats.isFile() || stats.isSymbolicLink()) || !extension.test(name)) continue;
			// A link that leads nowhere keeps its name, so that a call does not fall through to a lower agent.
			const fault = stats.isSymbolicLink() ? { path, cause: "it is a link to a file that is missing" } : undefined;
			const stem = prefix + name.replace(extension, "");
			files.push({ source: { ...folder, path }, stem, size: stats.size, version, yieldsName, fault });
		}
	}
}

const statOrLink = (path: string): Stats => statSync(path, { throwIfNoEntry: false }) ?? lstatSync(path);

function visibleNames(directory: string, { dialect }: Source): string[] {
	// Gemini CLI takes a leading underscore to turn a file off.
	const hidden = dialect === "gemini" ? /^[._]|^node_modules$/ : /^\.|^node_modules$/;
	return readdirSync(directory)
		.filter((name) => !hidden.test(name))
		.sort();
}

/** For a file that a manifest or a settings file names. One that is missing gives a broken agent. */
export function namedFile({ inputs }: Findings, source: Source, stem: string): AgentFile {
	const version = inputs.watch(source.path);
	const size = version === "" ? 0 : statSync(source.path).size;
	return { source, stem, size, version, yieldsName: true };
}

/** Runs the reading of another tool's settings. A fault there costs only the agents that they declare. */
export function unlessBroken<T>({ problems }: Findings, path: string, read: () => T): T | undefined {
	try {
		return read();
	} catch (error) {
		problems.push(`${path} could not be used: ${systemCause(error)}`);
		return undefined;
	}
}
