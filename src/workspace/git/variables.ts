/** The environment variables that tie a git command to one repository. */

/**
 * The variables that git exports to its hooks and aliases. A pi that one of those started inherits them, and they would
 * point git at the user's own index or objects from any directory. The list is `git rev-parse --local-env-vars`, plus
 * the quarantine of a push. Like git when it enters a submodule, it leaves out `GIT_CONFIG_PARAMETERS` and
 * `GIT_CONFIG_COUNT`: they cannot select a repository, and may hold the `safe.directory` without which git will not run.
 */
export const GIT_REPOSITORY_VARIABLES: string[] = [
	...["DIR", "WORK_TREE", "IMPLICIT_WORK_TREE", "INDEX_FILE", "COMMON_DIR", "PREFIX", "INTERNAL_SUPER_PREFIX"],
	...["OBJECT_DIRECTORY", "ALTERNATE_OBJECT_DIRECTORIES", "QUARANTINE_PATH", "CONFIG"],
	...["GRAFT_FILE", "SHALLOW_FILE", "NO_REPLACE_OBJECTS", "REPLACE_REF_BASE"],
].map((name) => `GIT_${name}`);
