/** Where agent files lie, in the order of their precedence. */
import { readdirSync, type Stats, statSync } from "node:fs";
import { homedir } from "node:os";
import { join, sep } from "node:path";
import { CONFIG_DIR_NAME, getAgentDir } from "@earendil-works/pi-coding-agent";
import { type Dialect, readSources, variable } from "../domain/environment.ts";
import type { Project } from "../domain/job.ts";
import { ancestors, PACKAGE_ROOT, realPath } from "../util/paths.ts";
import { errorCode, errorMessage } from "../util/text.ts";
import type { Source } from "./agent.ts";
import { trustsDirectory } from "./trust.ts";

export interface AgentFile {
	source: Source;
	/** The path under the folder, without its extension. */
	stem: string;
	size: number;
	/** Changes whenever the content may have. */
	version: string;
}

/** A folder, or an entry of one, that is there but cannot be read. It may hold an agent of any name. */
export interface Unreadable {
	path: string;
	cause: string;
	dialect: Dialect;
	/** How many of the listing's files rank above whatever it holds. */
	filesAbove: number;
}

export interface Listing {
	/** In the order of precedence. */
	files: AgentFile[];
	/** Project folders that were not read, because pi does not trust them. */
	untrusted: string[];
	/** In the order of precedence. */
	unreadable: Unreadable[];
}

const PROJECT_FOLDERS: Record<Dialect, string[]> = {
	pi: [join(CONFIG_DIR_NAME, "agents")],
	claude: [join(".claude", "agents")],
	opencode: [join(".opencode", "agents"), join(".opencode", "agent")],
	codex: [join(".codex", "agents")],
};

export const claudeHome = (): string => variable("CLAUDE_CONFIG_DIR") ?? join(homedir(), ".claude");

function userFolders(dialect: Dialect): string[] {
	const openCode = join(variable("XDG_CONFIG_HOME") ?? join(homedir(), ".config"), "opencode");
	return {
		pi: [join(getAgentDir(), "agents")],
		claude: [join(claudeHome(), "agents")],
		opencode: [join(openCode, "agents"), join(openCode, "agent")],
		codex: [join(variable("CODEX_HOME") ?? join(homedir(), ".codex"), "agents")],
	}[dialect];
}

/** The nearest directory, from the project's upward, that holds one of these paths or may hide one. */
export function nearestHolding(project: Project, paths: string[]): string | undefined {
	return ancestors(project.cwd).find((directory) => paths.some((path) => mayExist(join(directory, path))));
}

export function findAgentFiles(project: Project): Listing {
	const dialects = readSources();
	const user = dialects.flatMap((dialect) =>
		userFolders(dialect).map((path): Source => ({ path, dialect, scope: "user" })),
	);
	const untrusted: string[] = [];
	const inProject = dialects.flatMap((dialect): Source[] => {
		const root = nearestHolding(project, PROJECT_FOLDERS[dialect]);
		if (root === undefined) return [];
		// The search upward reaches the home directory, whose folders are the user's.
		const paths = PROJECT_FOLDERS[dialect]
			.map((folder) => join(root, folder))
			.filter((path) => mayExist(path) && !userFolders(dialect).some((other) => realPath(other) === realPath(path)));
		if (paths.length === 0 || trustsDirectory(project, root))
			return paths.map((path) => ({ path, dialect, scope: "project" }));
		untrusted.push(...paths);
		return [];
	});
	const bundled: Source = { path: join(PACKAGE_ROOT, "agents"), dialect: "pi", scope: "bundled" };
	const listing: Listing = { files: [], untrusted, unreadable: [] };
	for (const folder of [...inProject, ...user, bundled]) addFolder(listing, folder);
	return listing;
}

function addFolder({ files, unreadable }: Listing, folder: Source): void {
	const extension = folder.dialect === "codex" ? /\.toml$/i : /\.(md|markdown)$/i;
	const tryToRead = <T>(path: string, read: () => T): T | undefined => {
		try {
			return read();
		} catch (error) {
			// Inside the folder, a link that points at itself holds nothing, like one that dangles.
			const isLinkLoop = errorCode(error) === "ELOOP" && path !== folder.path;
			if (!isMissing(error) && !isLinkLoop)
				unreadable.push({ path, cause: systemCause(error), dialect: folder.dialect, filesAbove: files.length });
			return undefined;
		}
	};
	const visited = new Set<string>();
	// Breadth first, so that a folder is found by its own name before it is found through a link.
	const directories = [{ path: folder.path, prefix: "" }];
	for (const { path: directory, prefix } of directories) {
		if (visited.has(realPath(directory))) continue;
		visited.add(realPath(directory));
		for (const name of tryToRead(directory, () => visibleNames(directory)) ?? []) {
			const path = directory + sep + name;
			const stats = tryToRead(path, () => statSync(path));
			if (stats?.isDirectory()) directories.push({ path, prefix: `${prefix}${name}/` });
			if (!stats?.isFile() || !extension.test(name)) continue;
			files.push({
				source: { ...folder, path },
				stem: prefix + name.replace(extension, ""),
				size: stats.size,
				version: versionOf(stats),
			});
		}
	}
}

export const versionOf = ({ ino, size, mtimeMs, ctimeMs }: Stats): string => `${ino}:${size}:${mtimeMs}:${ctimeMs}`;

function visibleNames(directory: string): string[] {
	return readdirSync(directory)
		.filter((name) => !name.startsWith(".") && name !== "node_modules")
		.sort();
}

const isMissing = (error: unknown): boolean => ["ENOENT", "ENOTDIR"].includes(errorCode(error) ?? "");

/** Such as "EACCES: permission denied", without the call and the path that Node appends. */
export const systemCause = (error: unknown): string => errorMessage(error).replace(/, \w+ '.*$/s, "");

/** False only for a path that is known to be missing. Reading any other shows what is wrong with it. */
export function mayExist(path: string): boolean {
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
