/**
 * The local files that an agent may read even when its tools run in a sandbox or on a remote machine, because pi or
 * this extension gives the agent their paths.
 */
import { existsSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname } from "node:path";
import { type ExtensionAPI, getDocsPath } from "@earendil-works/pi-coding-agent";
import { credentialPaths } from "../../domain/protected-paths.ts";
import { sessionStoreDirectory } from "../../store/locations.ts";
import { isInside, realPath } from "../../util/paths.ts";

/**
 * The directories or single files of the agent's skills. Skills inside `cwd` are left out, because the agent could
 * replace one with a symlink to any file, and so are directories that contain credentials.
 */
export function skillPathsOutsideCwd(pi: ExtensionAPI, cwd: string): string[] {
	const files = pi.getCommands().flatMap(({ source, sourceInfo }) => (source === "skill" ? sourceInfo.path : []));
	const secrets = credentialPaths();
	return files
		.map((file) => (basename(file) === "SKILL.md" ? dirname(file) : file))
		.filter((skillPath) => ![skillPath, realPath(skillPath)].some((spelling) => isInside(spelling, cwd)))
		.filter((skillPath) => !secrets.some((secret) => isInside(secret, realPath(skillPath))));
}

/**
 * Whether `read` may open a path on the local machine instead of through the executor: true for a command's full output
 * log, a run's patch or long answer, a skill, and pi's documentation. Symlinks in the path are not resolved, because
 * one that the agent made could point elsewhere by the time that the file is read.
 */
export function mayReadOutsideExecutor(pi: ExtensionAPI, path: string, cwd: string): boolean {
	if (isInside(path, cwd) || !existsSync(path)) return false;
	const [name, folder] = [basename(path), dirname(path)];
	if (/^pi-bash-\w+\.log$/.test(name) && folder === tmpdir()) return true;
	if (/^(changes|diff|answer)-.*\.(patch|md)$/.test(name) && dirname(folder) === sessionStoreDirectory()) return true;
	return [getDocsPath(), ...skillPathsOutsideCwd(pi, cwd)].some((skillPath) => isInside(path, skillPath));
}
