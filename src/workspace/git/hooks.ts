/**
 * Turns off the user's git hooks for this extension's own git commands. `core.hooksPath` covers only the hook files,
 * and not the hooks that git 2.54 and later read from `hook.<name>.command` in the configuration.
 */
import { devNull } from "node:os";

/** The events that git's plumbing commands and `git worktree add` can fire. */
const EVENTS = ["reference-transaction", "post-index-change", "post-checkout", "pre-auto-gc"];
/** The git commands that write neither a ref nor an index, and so fire no hook. */
const HOOKLESS_COMMAND = /^(version|config|rev-parse|ls-.*|diff-.*|check-.*|cat-file|hash-object|merge-base|log)$/;

/** The variable that the options of `hookDisablingOptions` take their value from. */
export const HOOK_DISABLING_VARIABLES = { PI_SUBAGENT_FALSE: "false" };

/** The output of `git version`, by the `PATH` on which that git was found. */
const versions = new Map<string | undefined, string>();

export async function gitVersionFrom(runGit: (args: string[]) => Promise<string>): Promise<string> {
	const version = versions.get(process.env.PATH) ?? (await runGit(["version"]));
	versions.set(process.env.PATH, version);
	return version;
}

/**
 * The options with which `git <args>` runs no hook. Since 2.55, git can turn off a whole event. git 2.54 can turn off
 * only a hook by its name, so there the names are looked up first.
 *
 * @param runGit Runs a git command in the same repository, and resolves with its output.
 */
export async function hookDisablingOptions(
	args: string[],
	runGit: (args: string[]) => Promise<string>,
): Promise<string[]> {
	const options = [`core.hooksPath=${devNull}`, ...EVENTS.map((event) => `hook.${event}.enabled=false`)].flatMap(
		(setting) => ["-c", setting],
	);
	if (HOOKLESS_COMMAND.test(args[0] ?? "")) return options;
	if (!(await gitVersionFrom(runGit)).includes(" 2.54.")) return options;
	const keys = await runGit(["config", "--name-only", "--get-regexp", "^hook\\..*\\.event$"]);
	// `--config-env` is used because `-c` cannot set a key that has "=" in it.
	const names = keys.match(/^.*(?=\.event$)/gm) ?? [];
	return [...options, ...names.map((name) => `--config-env=${name}.enabled=PI_SUBAGENT_FALSE`)];
}
