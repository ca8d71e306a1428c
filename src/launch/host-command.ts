/** Works out how the host's pi was started: its flags, and the command that starts the same pi as a child. */
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { type Args, getPackageDir, parseArgs } from "@earendil-works/pi-coding-agent";
import { readEnvVariable } from "../domain/environment.ts";
import { once } from "../util/lazy.ts";
import { isInside, PACKAGE_ROOT, realPath, resolveUserPath } from "../util/paths.ts";

const script = process.argv[1] ?? "";

/** Whether pi runs as a single executable, built with Bun or as a Node SEA. */
const isCompiled = once(
	(): boolean => /\$bunfs|~BUN|%7EBUN/.test(script) || process.getBuiltinModule("node:sea")?.isSea() === true,
);
/** The pi entry point that started this process, `cli` or `rpc-entry`. Undefined if another program embeds pi. */
const piEntry = once((): string | undefined => {
	const path = realPath(script);
	return isInside(path, realPath(getPackageDir())) ? /(cli|rpc-entry)\.[jt]s$/.exec(path)?.[1] : undefined;
});

/**
 * The host pi's parsed command-line flags. They are empty when another program embeds pi, because that program's
 * arguments are not pi's.
 */
export const hostCommandLineFlags: () => Args = once(() =>
	parseArgs(isCompiled() || piEntry() ? process.argv.slice(2) : []),
);

/**
 * Whether pi was started with `--subagent` and without a UI, as from a script. Its prompt is then a task for the
 * subagent, even if the prompt starts like a slash command.
 */
export function isScriptMode(): boolean {
	const { unknownFlags, mode } = hostCommandLineFlags();
	if (!unknownFlags.has("subagent") || mode === "rpc") return false;
	return isPrintOrJsonMode() || !process.stdin.isTTY || !process.stdout.isTTY;
}

/** Whether pi's flags ask for plain text or JSON events, so that it never draws a conversation. */
export function isPrintOrJsonMode(): boolean {
	const { print, mode } = hostCommandLineFlags();
	return mode === "json" || (print === true && mode !== "rpc");
}

/**
 * Makes the value of a flag such as `-e` or `--skill` absolute, so that it works for a child in another directory. A
 * value that is not an existing path, such as the package source `npm:x`, is returned unchanged.
 */
export function resolvePathOrPackageSource(source: string): string {
	const path = resolveUserPath(source, process.cwd());
	return existsSync(path) ? path : source;
}

/**
 * The program and leading arguments that start pi: `PI_SUBAGENT_COMMAND` if it is set, and otherwise the host's own pi.
 */
export function piCommand(): [string, ...string[]] {
	const chosen = readEnvVariable("PI_SUBAGENT_COMMAND");
	if (chosen !== undefined) {
		const command = /[/\\]/.test(chosen) ? resolveUserPath(chosen, process.cwd()) : chosen;
		// A JavaScript file is run with the host's Node, which is known to be new enough. Windows could not run the file by
		// itself.
		return /\.[cm]?js$/.test(command) ? [process.execPath, command] : [command];
	}
	return hostPiCommand();
}

/** The program and leading arguments that start the host's own pi. */
export function hostPiCommand(): [string, ...string[]] {
	if (isCompiled()) return [process.execPath];
	return [process.execPath, piEntry() === "cli" ? script : piBinScript()];
}

/** The paths of pi's bundled library and of its command-line script `cli`, if a plain Node process can load them. */
export function piLibraryFilesOf(cli: string | undefined): [library: string, cli: string] | undefined {
	const library = cli && join(dirname(realPath(cli)), "index.js");
	return cli && library && existsSync(library) ? [library, cli] : undefined;
}

/**
 * The command and environment variables that start a pi with API keys that the host already got from key commands such
 * as `!pass show x`, so that the new pi does not run those commands again.
 */
export function piCommandWithCachedKeys(keys: Record<string, string>): {
	command: [string, ...string[]];
	variables: Record<string, string>;
} {
	const [program, script] = piCommand();
	// The cached keys need Node's `--import`, so a pi that is not started as a Node script runs the key commands itself.
	if (!script || Object.keys(keys).length === 0) return { command: piCommand(), variables: {} };
	const preload = pathToFileURL(join(PACKAGE_ROOT, "src", "launch", "known-keys.mjs")).href;
	return { command: [program, "--import", preload, script], variables: { PI_SUBAGENT_KEYS: JSON.stringify(keys) } };
}

/** The path of pi's command-line script, from the `bin` field of its `package.json`. */
function piBinScript(): string {
	const manifest: { bin: Record<string, string> } = JSON.parse(
		readFileSync(join(getPackageDir(), "package.json"), "utf8"),
	);
	return join(getPackageDir(), Object.values(manifest.bin)[0] ?? "");
}
