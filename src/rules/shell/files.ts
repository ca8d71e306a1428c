/**
 * Finds the files that a shell command visibly reads or writes: the targets of its redirections, and the operands of
 * common file utilities such as `cat` and `rm`.
 */
import { resolveShellPath } from "../../util/paths.ts";
import { expandDirectoryVariable, type ParsedCommandLine } from "./invocations.ts";
import { programNameOf } from "./wrappers.ts";

const READERS = /^(cat|head|tail|less|more|sed|perl|awk|grep|rg|nl|sort|cut|base64|xxd|strings|diff|cp|source|\.)$/;
const WRITERS = /^(tee|touch|truncate|rm|mv)$/;
/** Matches the programs whose first operand is a script or a search pattern rather than a file. */
const SCRIPT_FIRST = /^(sed|perl|awk|grep|rg)$/;
const SEARCH_OPTION_WITH_VALUE = /^(-[ABCmtg]|--(type|glob|include|exclude(-dir)?|max-count|context))$/;
const IN_PLACE = /^(-[a-zA-Z]{0,3}i|--in-place)/;

export function filesOpenedByCommand(line: ParsedCommandLine, cwd: string): { path: string; writes: boolean }[] {
	const named = line.invocations.flatMap(({ words: [program, ...args], directory }) => {
		const name = programNameOf(program);
		if (!READERS.test(name) && !WRITERS.test(name)) return [];
		const isValue = (index: number): boolean =>
			/^(grep|rg)$/.test(name) && SEARCH_OPTION_WITH_VALUE.test(args[index - 1] ?? "");
		const operands = args
			.filter((word, index) => !word.startsWith("-") && !isValue(index))
			.slice(SCRIPT_FIRST.test(name) ? 1 : 0);
		const writesAll = WRITERS.test(name) || (/^(sed|perl)$/.test(name) && args.some((word) => IN_PLACE.test(word)));
		return operands.map((path, index) => ({
			path,
			directory,
			writes: writesAll || (name === "cp" && index === operands.length - 1),
		}));
	});
	return [...line.redirections, ...named]
		.filter(({ path }) => !path.startsWith("/dev/"))
		.map(({ path, writes, directory }) => ({
			path: resolveShellPath(expandDirectoryVariable(path), resolveShellPath(directory, cwd)),
			writes,
		}));
}
