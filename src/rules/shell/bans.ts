/** Whether an invocation is what a ban means, in whatever order and spelling its options come. */
import { matchesWildcard } from "../../util/text.ts";
import { type Invocation, isExpansion, programName } from "./wrappers.ts";

/** By program or subcommand, the words that mean others. */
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
/** git's are known, so that `git --no-pager stash push` is no push. Any option of another program may take a value. */
const GIT_OPTION_WITH_VALUE = /^(-[Cc]|--(git-dir|work-tree|namespace|config-env|attr-source))$/;
const NEVER_TAKES_VALUE = /^(-q|-y|--(quiet|silent|verbose|yes|no-.*))?$|=|^[^-]/;
const SUBCOMMAND = /^\w[\w:-]*\*?$/;

interface Arguments {
	options: string[];
	operands: { word: string; mayBeValue: boolean }[];
}

export function fitsBan(pattern: string, [program, ...args]: Invocation): boolean {
	const [bannedProgram = "", ...bannedArgs] = pattern.replace(/["']/g, "").trim().split(/\s+/);
	const name = programName(bannedProgram);
	const isSpecific = bannedArgs.some((word) => word !== "*");
	// `$GIT push` may be any program, and its arguments then decide.
	const isProgram =
		isExpansion(program) && !program.includes("/") ? isSpecific : matchesWildcard(name, programName(program));
	if (!isProgram || /[|;&<>]/.test(pattern) || name.includes("*")) return false;

	const [banned, given] = [sortArguments(name, bannedArgs), sortArguments(name, args)];
	const hasOption = (option: string): boolean =>
		given.options.some((other) => matchesWildcard(option, other) || other.startsWith(`${option}=`));
	const last = bannedArgs.at(-1) ?? "";
	// A ban that ends in a plain word, as `npm install` does, is on that command alone.
	const isExact = last === "" || (SUBCOMMAND.test(last) && !last.endsWith("*"));
	const wanted = banned.operands.map(({ word }) => word);
	return banned.options.every(hasOption) && hasOperands(wanted, given.operands, isExact);
}

function sortArguments(program: string, args: string[]): Arguments {
	const sorted: Arguments = { options: [], operands: [] };
	const end = args.includes("--") ? args.indexOf("--") : args.length;
	const usual = (word: string): string => {
		const tables = [SYNONYMS[`${program} ${sorted.operands[0]?.word}`], SYNONYMS[program]];
		return tables.find((table) => table && Object.hasOwn(table, word))?.[word] ?? word;
	};
	for (const [index, word] of args.entries()) {
		const before = index <= end ? (args[index - 1] ?? "") : "";
		const isGitsOwn = program === "git" && sorted.operands.length === 0;
		if (isGitsOwn && GIT_OPTION_WITH_VALUE.test(before)) continue;
		// To git, `push origin +main` is a forced push.
		if (program === "git" && sorted.operands[0]?.word === "push" && word.startsWith("+")) sorted.options.push("-f");
		if (index <= end && /^-\S/.test(word))
			sorted.options.push(...unbundle(program, word).flatMap((one) => usual(one).split(" ")));
		else {
			// `cargo +nightly publish` picks a toolchain.
			const mayBeValue = word.startsWith("+") || isExpansion(word) || (!isGitsOwn && !NEVER_TAKES_VALUE.test(before));
			sorted.operands.push({ word: usual(word), mayBeValue });
		}
	}
	return sorted;
}

/** `-rf` is `-r` and `-f`. A longer one, and any of `find`, is a word such as `-delete`. */
function unbundle(program: string, option: string): string[] {
	const letters = program === "find" ? undefined : /^-([a-z]{2,5})\*?$/i.exec(option)?.[1];
	return letters ? [...letters].map((letter) => `-${letter}`) : [option];
}

/** A subcommand must come next, with only the values of options before it. A path, or what follows `*`, may come later. */
function hasOperands(wanted: string[], operands: Arguments["operands"], isExact: boolean): boolean {
	let positions = [0];
	for (const [step, pattern] of wanted.entries()) {
		if (pattern === "*") continue;
		const mayComeLater = !SUBCOMMAND.test(pattern) || wanted[step - 1] === "*";
		const reachable = new Set(positions);
		positions = [];
		for (const [index, { word, mayBeValue }] of operands.entries()) {
			if (!reachable.has(index)) continue;
			if (matchesWildcard(plainPath(pattern), plainPath(word))) positions.push(index + 1);
			if (mayComeLater || mayBeValue) reachable.add(index + 1);
		}
	}
	return positions.some((position) => !isExact || position === operands.length);
}

/** `./build/` is `build`. */
const plainPath = (word: string): string => word.replace(/^\.\/(?=[^*])|(?<=.)\/$/g, "");
