/** Finds out whose exit code a bash command line returns, since `npm test | tail` succeeds even if the tests fail. */
import type { SyntaxNode } from "unbash";
import { requireLazily } from "../../util/lazy.ts";
import { oneLine } from "../../util/text.ts";

/** Matches a command that only prepares the shell, so that nobody takes a later command's exit code for its own. */
const SHELL_SET_UP = /^((cd|export|set|source|\.)\s|\w+=\S*$)[^&|]*$/;

/**
 * Names the programs that the command line's exit code can come from, if that code may hide the failure of another
 * command, as in `a | b`, `a; b` and `a || b`. Returns undefined if every failure would show in the exit code.
 * @param shellPrefix pi's `shellCommandPrefix` setting, which may turn on `pipefail` or `errexit`.
 */
export function programsDecidingExitCode(commandLine: string, shellPrefix = ""): string[] | undefined {
	if (!/[|;&\n]/.test(commandLine)) return undefined;
	const hasPipefail = /-\w*o\s+pipefail\b/.test(`${shellPrefix}\n${commandLine}`);
	const hasErrexit = /\bset\s+-(\w*e|o\s+errexit)/.test(`${shellPrefix}\n${commandLine}`);
	const textOf = ({ pos, end }: SyntaxNode): string => commandLine.slice(pos, end);
	const programOf = (node: SyntaxNode): string =>
		oneLine((node.type === "Command" && node.name?.value) || textOf(node), 40);

	const sourcesOf = (node: SyntaxNode): string[] | undefined => {
		if (node.type === "Statement") return node.background ? ["&"] : sourcesOf(node.command);
		if (node.type === "Redirected") return sourcesOf(node.command);
		if (node.type === "Subshell" || node.type === "BraceGroup") return sourcesOf(node.body);
		if (node.type === "Command") {
			const [flag, script] = /(^|\/)(ba|z|da)?sh$/.test(programOf(node)) ? node.args : [];
			return script?.type === "Word" && flag?.text.endsWith("c") ? programsDecidingExitCode(script.value) : undefined;
		}
		if (!("commands" in node)) return undefined;
		const parts = node.commands
			.map((part) => (part.type === "Statement" && !part.background ? part.command : part))
			.filter((part, index, all) => index === all.length - 1 || !SHELL_SET_UP.test(textOf(part)));
		const last = parts.at(-1);
		if (!last) return undefined;
		if (node.type === "AndOr" && node.operators.includes("||") && !/^(exit(?! 0)|false)\b/.test(textOf(last)))
			return parts.flatMap((part) => sourcesOf(part) ?? programOf(part));
		const showsFailures = node.type === "AndOr" || (node.type === "Pipeline" ? hasPipefail : hasErrexit);
		if (showsFailures || parts.length === 1) return parts.map(sourcesOf).findLast(Boolean);
		return sourcesOf(last) ?? [programOf(last)];
	};
	return sourcesOf(requireLazily<typeof import("unbash")>("unbash").parse(commandLine))?.slice(-3);
}
