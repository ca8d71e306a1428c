/** How this host was started, and so how to start the same pi again. */
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { type Args, getPackageDir, parseArgs } from "@earendil-works/pi-coding-agent";
import { variable } from "../domain/environment.ts";
import { once } from "../util/lazy.ts";
import { isInside, PACKAGE_ROOT, realPath, resolveUserPath } from "../util/paths.ts";

const script = process.argv[1] ?? "";

const isCompiled = once(
	(): boolean => /\$bunfs|~BUN|%7EBUN/.test(script) || process.getBuiltinModule("node:sea")?.isSea() === true,
);
/** Which of pi's own entry points started this process, if one did. */
const piEntry = once((): string | undefined => {
	const path = realPath(script);
	return isInside(path, realPath(getPackageDir())) ? /(cli|rpc-entry)\.[jt]s$/.exec(path)?.[1] : undefined;
});

/** The host's flags. A program that embeds pi has arguments of its own, which say nothing about pi. */
export const hostArguments: () => Args = once(() => parseArgs(isCompiled() || piEntry() ? process.argv.slice(2) : []));

/** Whether this pi has `--subagent` and will have no UI. Its prompt is then a task, even if it starts like a command. */
export function isStartedForScript(): boolean {
	const { unknownFlags, print, mode } = hostArguments();
	const hasTerminal = !print && mode !== "json" && process.stdin.isTTY && process.stdout.isTTY;
	return unknownFlags.has("subagent") && mode !== "rpc" && !hasTerminal;
}

/** The value of a flag as a child in another directory needs it. What is no path is a source, such as `npm:x`. */
export function locateSource(source: string): string {
	const path = resolveUserPath(source, process.cwd());
	return existsSync(path) ? path : source;
}

export function piCommand(): [string, ...string[]] {
	const chosen = variable("PI_SUBAGENT_COMMAND");
	if (chosen !== undefined) {
		const command = /[/\\]/.test(chosen) ? resolveUserPath(chosen, process.cwd()) : chosen;
		// A script gets the host's Node, which is known to be new enough, and which Windows would not find for it.
		return /\.[cm]?js$/.test(command) ? [process.execPath, command] : [command];
	}
	if (isCompiled()) return [process.execPath];
	return [process.execPath, piEntry() === "cli" ? script : packagedScript()];
}

/** The command and the variables for a pi that is not to run the commands of these keys again. */
export function piKnowing(keys: Record<string, string>): {
	command: [string, ...string[]];
	variables: Record<string, string>;
} {
	const [program, script] = piCommand();
	// Only Node can load something before pi.
	if (!script || Object.keys(keys).length === 0) return { command: piCommand(), variables: {} };
	const preload = pathToFileURL(join(PACKAGE_ROOT, "src", "launch", "known-keys.mjs")).href;
	return { command: [program, "--import", preload, script], variables: { PI_SUBAGENT_KEYS: JSON.stringify(keys) } };
}

function packagedScript(): string {
	const manifest: { bin: Record<string, string> } = JSON.parse(
		readFileSync(join(getPackageDir(), "package.json"), "utf8"),
	);
	return join(getPackageDir(), Object.values(manifest.bin)[0] ?? "");
}
