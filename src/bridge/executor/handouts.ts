/** The files on this machine that pi and this extension point an agent to, wherever its tools run. */
import { existsSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname } from "node:path";
import { type ExtensionAPI, getDocsPath } from "@earendil-works/pi-coding-agent";
import { secretPaths } from "../../domain/protected-paths.ts";
import { storeDirectory } from "../../store/locations.ts";
import { isInside, realPath } from "../../util/paths.ts";

/** The folders of its skills, but for those in its own directory, which it could turn into a link to anything. */
export function skillPlaces(pi: ExtensionAPI, cwd: string): string[] {
	const files = pi.getCommands().flatMap(({ source, sourceInfo }) => (source === "skill" ? sourceInfo.path : []));
	const secrets = secretPaths();
	return files
		.map((file) => (basename(file) === "SKILL.md" ? dirname(file) : file))
		.filter((place) => ![place, realPath(place)].some((spelling) => isInside(spelling, cwd)))
		.filter((place) => !secrets.some((secret) => isInside(secret, realPath(place))));
}

/**
 * A command's whole output, a run's patch or long answer, a skill, or pi's manual. The path is judged as it is written,
 * since a link that the agent has made could lead elsewhere by the time that it is read.
 */
export function isHandout(pi: ExtensionAPI, path: string, cwd: string): boolean {
	if (isInside(path, cwd) || !existsSync(path)) return false;
	const [name, folder] = [basename(path), dirname(path)];
	if (/^pi-bash-\w+\.log$/.test(name) && folder === tmpdir()) return true;
	if (/^(changes|diff|answer)-.*\.(patch|md)$/.test(name) && dirname(folder) === storeDirectory()) return true;
	return [getDocsPath(), ...skillPlaces(pi, cwd)].some((place) => isInside(path, place));
}
