/** Decides whether pi trusts a project directory, and so whether agents and settings in it may be used. */
import {
	getAgentDir,
	hasTrustRequiringProjectResources,
	ProjectTrustStore,
	SettingsManager,
} from "@earendil-works/pi-coding-agent";
import type { HostProject } from "../../domain/job.ts";

/**
 * Whether files in `directory`, which is the project's directory or an ancestor, may be used. pi decides trust only for
 * the working directory, so an ancestor is checked separately. Otherwise starting pi in an empty subdirectory would
 * load the agents of a repository that pi does not trust.
 */
export function isDirectoryTrusted(project: HostProject, directory: string): boolean {
	if (!project.trusted) return false;
	return directory === project.cwd || project.approved || wouldPiTrustDirectory(directory);
}

/** Whether pi would trust `directory` if it were started there with no trust flag and could not ask the user. */
export function wouldPiTrustDirectory(directory: string): boolean {
	const saved = new ProjectTrustStore(getAgentDir()).get(directory);
	if (saved !== null) return saved;
	if (!hasTrustRequiringProjectResources(directory)) return true;
	return (
		SettingsManager.create(directory, getAgentDir(), { projectTrusted: false }).getDefaultProjectTrust() === "always"
	);
}
