/** Matches a program invocation against a banned command pattern, whatever the order and spelling of its options. */
import { matchesWildcard } from "../../util/text.ts";
import { isShellExpansion, type ProgramInvocation, programNameOf } from "./wrappers.ts";

/** For each program or subcommand, a map from alternative spellings of an argument to its canonical spelling. */
const SYNONYMS: Record<string, Record<string, string>> = {
	rm: { "-R": "-r", "--recursive": "-r", "--force": "-f" },
	chmod: { "--recursive": "-R" },
	chown: { "--recursive": "-R" },
	git: { "--force": "-f", "--delete": "-d", "--all": "-a" },
	"git add": { "-A": "-a" },
	"git branch": { "-D": "-d -f" },
	"git commit": { "--no-verify": "-n" },
	npm: { i: "install", add: "install", "--global": "-g" },
	docker: { "--force": "-f" },
};
/**
 * Matches git's global options that take a value. Knowing them keeps `git --no-pager stash push` from matching a ban on
 * `git push`. For other programs, almost any option is assumed to possibly take a value.
 */
const GIT_OPTION_WITH_VALUE = /^(-[Cc]|--(git-dir|work-tree|namespace|config-env|attr-source))$/;
const NEVER_TAKES_VALUE = /^(-q|-y|--(quiet|silent|verbose|yes|no-.*))?$|=|^[^-]/;
const SUBCOMMAND = /^\w[\w:-]*\*?$/;

interface Arguments {
	options: string[];
	operands: { word: string; mayBeValue: boolean }[];
}

export function matchesCommandBan(pattern: string, [program, ...args]: ProgramInvocation): boolean {
	const [bannedProgram = "", ...bannedArgs] = pattern.replace(/["']/g, "").trim().split(/\s+/);
	const name = programNameOf(bannedProgram);
	const isSpecific = bannedArgs.some((word) => word !== "*");
	// A program given by a variable, as in `$GIT push`, could be any program, so only the arguments decide the match.
	const isProgram =
		isShellExpansion(program) && !program.includes("/") ? isSpecific : matchesWildcard(name, programNameOf(program));
	if (!isProgram || /[|;&<>]/.test(pattern) || name.includes("*")) return false;

	const [banned, given] = [classifyArguments(name, bannedArgs), classifyArguments(name, args)];
	const hasOption = (option: string): boolean =>
		given.options.some((other) => matchesWildcard(option, other) || other.startsWith(`${option}=`));
	const last = bannedArgs.at(-1) ?? "";
	// A pattern that ends in a plain word, such as `npm install`, matches only if no further operand follows.
	const isExact = last === "" || (SUBCOMMAND.test(last) && !last.endsWith("*"));
	const wanted = banned.operands.map(({ word }) => word);
	return banned.options.every(hasOption) && hasOperands(wanted, given.operands, isExact);
}

/** Separates a program's arguments into options and operands, each in its canonical spelling. */
function classifyArguments(program: string, args: string[]): Arguments {
	const classified: Arguments = { options: [], operands: [] };
	const end = args.includes("--") ? args.indexOf("--") : args.length;
	const canonical = (word: string): string => {
		const tables = [SYNONYMS[`${program} ${classified.operands[0]?.word}`], SYNONYMS[program]];
		return tables.find((table) => table && Object.hasOwn(table, word))?.[word] ?? word;
	};
	for (const [index, word] of args.entries()) {
		const before = index <= end ? (args[index - 1] ?? "") : "";
		const isBeforeGitSubcommand = program === "git" && classified.operands.length === 0;
		if (isBeforeGitSubcommand && GIT_OPTION_WITH_VALUE.test(before)) continue;
		// git treats a refspec with a leading `+`, as in `git push origin +main`, as a forced push.
		if (program === "git" && classified.operands[0]?.word === "push" && word.startsWith("+"))
			classified.options.push("-f");
		if (index <= end && /^-\S/.test(word))
			classified.options.push(...unbundle(program, word).flatMap((one) => canonical(one).split(" ")));
		else {
			// A word with a leading `+` can precede the subcommand: in `cargo +nightly publish` it selects a toolchain.
			const mayBeValue =
				word.startsWith("+") || isShellExpansion(word) || (!isBeforeGitSubcommand && !NEVER_TAKES_VALUE.test(before));
			classified.operands.push({ word: canonical(word), mayBeValue });
		}
	}
	return classified;
}

/**
 * Splits bundled short options, so that `-rf` becomes `-r` and `-f`. An option of more than five letters, and any
 * option of `find`, is a single word such as `-delete`.
 */
function unbundle(program: string, option: string): string[] {
	const letters = program === "find" ? undefined : /^-([a-z]{2,5})\*?$/i.exec(option)?.[1];
	return letters ? [...letters].map((letter) => `-${letter}`) : [option];
}

/**
 * Whether a command's operands match a ban's operand patterns, in order. Only option values may be skipped before a
 * subcommand. Any operands may be skipped before a path, or before a pattern that follows `*`.
 */
function hasOperands(wanted: string[], operands: Arguments["operands"], isExact: boolean): boolean {
	let positions = [0];
	for (const [step, pattern] of wanted.entries()) {
		if (pattern === "*") continue;
		const mayComeLater = !SUBCOMMAND.test(pattern) || wanted[step - 1] === "*";
		const reachable = new Set(positions);
		positions = [];
		for (const [index, { word, mayBeValue }] of operands.entries()) {
			if (!reachable.has(index)) continue;
			if (matchesWildcard(normalizePath(pattern), normalizePath(word))) positions.push(index + 1);
			if (mayComeLater || mayBeValue) reachable.add(index + 1);
		}
	}
	return positions.some((position) => !isExact || position === operands.length);
}

/** Strips a leading `./` and a trailing `/` from a path, so that `./build/` and `build` compare equal. */
const normalizePath = (word: string): string => word.replace(/^\.\/(?=[^*])|(?<=.)\/$/g, "");
