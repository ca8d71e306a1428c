/**
 * Translates the file commands of PowerShell and cmd.exe to their POSIX counterparts, so that a ban on a path or on a
 * command holds in those shells too.
 */
import { type ProgramInvocation, programNameOf } from "./wrappers.ts";

/** Each row is a POSIX program, the cmdlet that does the same, and the other names for that in PowerShell or cmd.exe. */
const SAME_COMMANDS = [
	"cat get-content gc type import-csv format-hex",
	"grep select-string sls findstr",
	"rm remove-item ri del erase rd rmdir",
	"mv move-item mi move rename-item rni ren rename",
	"cp copy-item cpi copy xcopy",
	"tee set-content add-content ac out-file clear-content clc tee-object export-csv",
	"touch new-item ni",
	"kill stop-process spps taskkill",
	"curl invoke-webrequest iwr invoke-restmethod irm",
	"cd set-location sl chdir",
	"pushd push-location",
	"popd pop-location",
].map((row) => row.split(" "));

/** The options that mean `-r` and `-f`. PowerShell takes any unambiguous start of an option's name. */
const RECURSIVE = /^(-r(ec?|ecu|ecur|ecurse?)?|\/s)$/i;
const FORCE = /^(-fo(r|rce?)?|\/[fq])$/i;
/** The options whose value is no file. */
const HAS_OTHER_VALUE = /^-(value|encoding|itemtype|totalcount|tail|head|first|last|erroraction|inputobject)$/i;

export const isWindowsShell = (program: string): boolean => /^(cmd|pwsh|powershell)$/.test(programNameOf(program));

/** The same command under its POSIX name and under its cmdlet's name. Empty if the command has no other names. */
export function posixAndCmdletFormsOf([program, ...args]: ProgramInvocation): ProgramInvocation[] {
	const [posix, cmdlet] = SAME_COMMANDS.find((names) => names.includes(programNameOf(program))) ?? [];
	if (!posix || !cmdlet) return [];
	// `-Path:a,b` is the option `-Path` with the two values `a` and `b`.
	const words = args.flatMap((word) => word.replace(/^(-\w+):/, "$1,").split(",")).filter(Boolean);
	const isValueOf = (option: RegExp, index: number): boolean => option.test(words[index - 1] ?? "");
	// Named values may come in any order, but `grep` takes its pattern first, and `cp` its destination last.
	const rankOf = (index: number): number => (isValueOf(/^-patt/i, index) ? -1 : isValueOf(/^-dest/i, index) ? 1 : 0);
	const translated = [...words.entries()]
		.sort(([one], [other]) => rankOf(one) - rankOf(other))
		.flatMap(([index, word]) => {
			if (RECURSIVE.test(word)) return "-r";
			if (FORCE.test(word)) return "-f";
			return /^(-\w+|\/\w)$/.test(word) || isValueOf(HAS_OTHER_VALUE, index) ? [] : word;
		});
	return [
		[posix, ...translated],
		[cmdlet, ...args],
	];
}

/** Rewrites a PowerShell command line just enough for a bash parser to find the commands in it. */
export const rewritePowerShellAsBash = (text: string): string =>
	text
		.replace(/`\r?\n/g, " ")
		.replaceAll("\\", "/")
		.replace(/\$\(|[{}()]|(?<=^|[;\s])&(?=\s)|(?<=\$\w+\s*)=/g, "\n");
