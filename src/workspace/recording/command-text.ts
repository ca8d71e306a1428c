/** Reads from the text of a shell command what recording needs to know before the command runs. */
import { globSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { ShellCommand } from "../../domain/changes.ts";
import type { ParsedCommandLine } from "../../rules/shell/invocations.ts";
import { programNameOf } from "../../rules/shell/wrappers.ts";
import { importSerially } from "../../util/lazy.ts";
import { isInside, realPath, resolveUserPath } from "../../util/paths.ts";
import { type RawPath, relativeRawPath } from "../git/raw-paths.ts";

const REMOVERS = /\b(rm|mv|unlink|shred|trash|truncate|remove-item|move-item)\b/i;
const READ_ONLY_PROGRAM =
	/^(sleep|wait|timeout|true|false|:|\[|test|break|cd|pwd|echo|printf|date|seq|ls|cat|head|tail|wc|grep|rg|diff|stat|ps|pgrep|git (diff|log|show|status))( |$)(?!.*--output)/;

const parse = async ({ text, shell }: ShellCommand): Promise<ParsedCommandLine> =>
	(await importSerially(() => import("../../rules/shell/invocations.ts"))).parseCommandLine(text, shell);

const overwritten = ({ redirections }: ParsedCommandLine): ParsedCommandLine["redirections"] =>
	redirections.filter(({ path, writes }) => writes && !/^\/(dev|proc|sys)\//.test(path));

/** The paths that a command visibly deletes, moves away or overwrites, relative to `root`. They may start with `..`. */
export async function findPathsCommandMayDestroy(command: ShellCommand, root: string): Promise<RawPath[]> {
	if (!REMOVERS.test(command.text) && !command.text.includes(">")) return [];
	const line = await parse(command);
	const removed = line.invocations.flatMap(({ words: [program, ...args], directory }) => {
		const name = programNameOf(program);
		const operands = REMOVERS.test(name) ? args.filter((word) => !word.startsWith("-")) : [];
		const sources = /^m/i.test(name) ? operands.slice(0, -1) : operands;
		return sources.map((path) => ({ path, directory }));
	});
	return (
		[...removed, ...overwritten(line)]
			.map(({ path, directory }) =>
				resolveUserPath(path.replace(/^\$(HOME\b|\{HOME\})/, "~"), resolveUserPath(directory, command.cwd)),
			)
			.flatMap((path) => [path, ...(/[*?{]/.test(path) && !path.includes("**") ? globSync(path) : [])])
			.map((path) => join(realPath(dirname(path)), basename(path)))
			// A folder that contains the whole project is not listed, since the project's own files are archived.
			.filter((path) => !isInside(root, path))
			.map((path) => relativeRawPath(path, root))
	);
}

/** Whether a command's text shows that the command only reads or waits. */
export async function isReadOnlyCommand(command: ShellCommand): Promise<boolean> {
	const line = await parse(command);
	return (
		overwritten(line).length === 0 && line.invocations.every(({ words }) => READ_ONLY_PROGRAM.test(words.join(" ")))
	);
}
