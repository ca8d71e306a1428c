/** Which directory counts as a run's project, and so is recorded. */
import { homedir } from "node:os";
import type { Place } from "../../domain/changes.ts";
import type { Isolation } from "../../domain/worktree.ts";
import { isInside, realPath, repositoryAbove } from "../../util/paths.ts";
import { Git } from "../git/git.ts";
import { rawPath } from "../git/raw-paths.ts";

/** The host's project if the run is in it, so that runs in its folders and submodules share one history. */
export async function placeOf(runCwd: string, projectCwd: string, isolation: Isolation | undefined): Promise<Place> {
	const [cwd, project] = [realPath(runCwd), realPath(projectCwd)];
	if (isolation) return { root: isolation.path, home: isolation.originals[0] ?? isolation.path };
	const isPlainProject = !isInside(realPath(homedir()), project);
	const candidates = [repositoryAbove(project), repositoryAbove(cwd), isPlainProject ? project : undefined];
	for (const root of new Set(candidates)) {
		if (root && isInside(cwd, root) && !(await ignores(root, cwd))) return { root, home: root };
	}
	return { root: cwd, home: cwd };
}

/** As a repository of dotfiles in the home directory ignores every project under it. */
async function ignores(root: string, directory: string): Promise<boolean> {
	if (directory === root) return false;
	const input = [`./${rawPath(directory, root)}`];
	return (await new Git(root).raw(["check-ignore", "-z", "--stdin"], { input, accept: [1, 128] })) !== "";
}
