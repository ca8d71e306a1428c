/** The files that a command line plainly opens: those of its redirections, and of the usual file utilities. */
import { type CommandLine, programName } from "./invocations.ts";

const READERS = /^(cat|head|tail|less|more|sed|awk|grep|rg|nl|sort|cut|base64|xxd|strings|diff|cp|source|\.)$/;
const WRITERS = /^(tee|touch|truncate|rm|mv)$/;
/** Their first operand is a script or a pattern. */
const SCRIPT_FIRST = /^(sed|awk|grep|rg)$/;

export function filesOpenedBy({ invocations, redirections }: CommandLine): CommandLine["redirections"] {
	const named = invocations.flatMap(([program, ...args]) => {
		const name = programName(program);
		if (!READERS.test(name) && !WRITERS.test(name)) return [];
		const operands = args.filter((word) => !word.startsWith("-")).slice(SCRIPT_FIRST.test(name) ? 1 : 0);
		const writesAll =
			WRITERS.test(name) || (name === "sed" && args.some((word) => /^(-[a-zA-Z]*i|--in-place)/.test(word)));
		return operands.map((path, index) => ({
			path,
			writes: writesAll || (name === "cp" && index === operands.length - 1),
		}));
	});
	return [...redirections, ...named].filter(({ path }) => !path.startsWith("/dev/"));
}
