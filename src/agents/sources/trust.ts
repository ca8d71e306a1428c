import {
	getAgentDir,
	hasTrustRequiringProjectResources,
	ProjectTrustStore,
	SettingsManager,
} from "@earendil-works/pi-coding-agent";
import type { Project } from "../../domain/job.ts";

/**
 * Whether files in `directory`, the project's own or one above it, may be used. pi decides for the working directory
 * alone, so starting in a bare subdirectory must not bring in the agents of a repository that it would not trust.
 */
export function trustsDirectory(project: Project, directory: string): boolean {
	if (!project.trusted) return false;
	return directory === project.cwd || project.approved || piWouldTrust(directory);
}

/** What pi decides for a directory when it has no flag and nobody to ask. */
export function piWouldTrust(directory: string): boolean {
	const saved = new ProjectTrustStore(getAgentDir()).get(directory);
	if (saved !== null) return saved;
	if (!hasTrustRequiringProjectResources(directory)) return true;
	return (
		SettingsManager.create(directory, getAgentDir(), { projectTrusted: false }).getDefaultProjectTrust() === "always"
	);
}
