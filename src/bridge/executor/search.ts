/**
 * The `grep` and `find` tools for an agent in a sandbox or on a remote machine. pi's own versions always run the local
 * `rg` and `fd`, so these run scripts in the executor shell, which may have neither program.
 */
import { basename } from "node:path";
import {
	createFindToolDefinition,
	createGrepToolDefinition,
	DEFAULT_MAX_BYTES,
	formatSize,
	truncateHead,
	truncateLine,
} from "@earendil-works/pi-coding-agent";
import picomatch from "picomatch";
import { type PathExistsCheck, resolveToolPath } from "../../rules/tool-paths.ts";
import { quoteForShell } from "../../util/posix.ts";
import { type ExecutorShell, streamScriptOutput } from "./executor-shell.ts";

const DEFAULT_MATCHES = 100;
/**
 * The most characters to buffer of one search result. Only the start of a longer line, as in a minified file, is shown
 * anyway.
 */
const LONGEST_RECORD = 16_384;
const HAS_RG = "command -v rg >/dev/null";
const RG = "rg --no-config --hidden --no-messages --no-require-git --glob '!.git'";
/** A shell script that prints each file under the working directory that is not git-ignored, followed by a NUL. */
const LIST_FILES = `if ${HAS_RG}; then ${RG} --files --null || :
	elif git ls-files --error-unmatch . >/dev/null 2>&1; then git ls-files -z --cached --others --exclude-standard
	else find . -name .git -prune -o ! -type d -print0 2>/dev/null || :; fi`;

export function createExecutorFindTool(
	cwd: string,
	executorShell: ExecutorShell,
	hasEntry: PathExistsCheck,
): ReturnType<typeof createFindToolDefinition> {
	return {
		...createFindToolDefinition(cwd),
		async execute(callId, input, signal, ...rest) {
			const searched = await resolveToolPath("find", input.path || ".", cwd, hasEntry);
			const glob = async (pattern: string, folder: string, { limit }: { limit: number }): Promise<string[]> => {
				const matches = globMatcher(
					pattern.includes("/") && !pattern.startsWith("!") ? `**/${withoutLeadingDotSlash(pattern)}` : pattern,
				);
				const found = new Set<string>();
				const script = `cd -- ${quoteForShell(executorShell.toExecutorPath(folder))} && ${LIST_FILES}`;
				await forEachRecord(executorShell, script, "\0", signal, (file) => {
					const parts = withoutLeadingDotSlash(file).split("/");
					const paths = parts.map((_, index) => parts.slice(0, index + 1).join("/"));
					for (const path of paths.filter(matches)) found.add(path === paths.at(-1) ? path : `${path}/`);
					return found.size < limit;
				});
				return [...found].sort();
			};
			return createFindToolDefinition(cwd, { operations: { exists: (path) => path === searched, glob } }).execute(
				callId,
				input,
				signal,
				...rest,
			);
		},
	};
}

export function createExecutorGrepTool(
	cwd: string,
	executorShell: ExecutorShell,
	hasEntry: PathExistsCheck,
): ReturnType<typeof createGrepToolDefinition> {
	return {
		...createGrepToolDefinition(cwd),
		async execute(_callId, input, signal) {
			const target = executorShell.toExecutorPath(await resolveToolPath("grep", input.path || ".", cwd, hasEntry));
			const limit = Math.max(1, Math.floor(input.limit ?? DEFAULT_MATCHES));
			const isWanted = input.glob ? globMatcher(input.glob) : (): boolean => true;
			const lines: string[] = [];
			let [matches, bytes] = [0, 0];
			await forEachRecord(executorShell, grepScript(target, input), "\n", signal, (record) => {
				const [, file = "", number, separator, text = ""] = /^([^\0]*)\0(\d+)([:-])(.*?)\r?$/s.exec(record) ?? [];
				const name = file === target ? basename(file) : withoutLeadingDotSlash(file);
				if (!separator || (file !== target && !isWanted(name))) return true;
				if (separator === ":" && ++matches > limit) return false;
				lines.push(`${name}${separator}${number}${separator} ${truncateLine(text).text}`);
				bytes += lines.at(-1)?.length ?? 0;
				return bytes <= DEFAULT_MAX_BYTES;
			});
			const { content, truncated } = truncateHead(lines.join("\n"), { maxLines: Number.MAX_SAFE_INTEGER });
			const notices = [
				matches > limit && `${limit} matches limit reached. Use limit=${limit * 2} for more, or refine pattern`,
				truncated && `${formatSize(DEFAULT_MAX_BYTES)} limit reached`,
			].filter(Boolean);
			const text =
				matches === 0 ? "No matches found" : content + (notices.length > 0 ? `\n\n[${notices.join(". ")}]` : "");
			return { content: [{ type: "text", text }], details: undefined };
		},
	};
}

interface GrepInput {
	pattern: string;
	ignoreCase?: boolean;
	literal?: boolean;
	context?: number;
}

/**
 * Builds the shell script that searches with `rg`, or else with GNU's `grep`, or else with a plain one such as
 * BusyBox's. Each prints the file name, a NUL and `12:text`. Each also exits with an error for an unreadable file, so
 * the pattern is first tried on an empty line to detect an invalid one, and the exit code of the real search is ignored.
 */
function grepScript(target: string, { pattern, ignoreCase, literal, context = 0 }: GrepInput): string {
	const flags = `-n ${ignoreCase ? "-i" : ""} ${context >= 1 ? `-C ${Math.min(Math.floor(context), 10_000)}` : ""}`;
	const syntax = (flag: string): string => `${flags} ${literal ? "-F" : flag}`;
	// A plain `grep` has neither `--null` nor `-I`, so `print_matches` adds the file name and skips a file with a NUL.
	return `target=${quoteForShell(target)}; pattern=${quoteForShell(pattern)}; is_plain=
		[ -e "$target" ] || { echo "Path not found: $target" >&2; exit 2; }
		if ${HAS_RG}; then search=(${RG} --no-heading -H --null ${syntax("")} -e "$pattern")
		elif echo x | grep -qIP --null x 2>/dev/null; then search=(grep -sIH --null ${syntax("-P")} -e "$pattern")
		else is_plain=yes; search=(grep -s ${syntax("-E")} -e ${quoteForShell(literal ? pattern : toPosixRegex(pattern))}); fi
		print_matches() {
			IFS= read -r -d '' _ <"$1" || "\${search[@]}" <"$1" | while IFS= read -r line; do printf '%s\\0%s\\n' "$1" "$line"; done
		}
		echo | "\${search[@]}" - >/dev/null; [ $? -le 1 ] || exit 2
		if [ ! -d "$target" ]; then if [ $is_plain ]; then print_matches "$target"; else "\${search[@]}" -- "$target"; fi
		elif ! cd -- "$target"; then exit 2
		elif ${HAS_RG}; then "\${search[@]}" .
		elif [ ! $is_plain ]; then { ${LIST_FILES}; } | xargs -0 "\${search[@]}" -- /dev/null
		else { ${LIST_FILES}; } | xargs -0 "\${search[@]}" -l -- /dev/null | while IFS= read -r file; do print_matches "$file"; done; fi || :`;
}

const POSIX_CLASSES: Record<string, string> = { d: "0-9", w: "[:alnum:]_", s: "[:space:]", t: "\t" };

/**
 * Rewrites the parts of a ripgrep pattern that a POSIX `grep -E` would silently read otherwise: `\d`, `\w`, `\s` and
 * `\t`, also inside brackets, and `(?:`.
 */
function toPosixRegex(pattern: string): string {
	return pattern.replace(/\\(.)|\[(?:\[:\w+:\]|\\.|[^\]\\])+\]|\(\?:/g, (part, letter?: string) => {
		if (part === "(?:") return "(";
		if (letter === undefined)
			return part.replace(/\\(.)/g, (escaped, inner: string) => POSIX_CLASSES[inner] ?? escaped);
		const members = POSIX_CLASSES[letter.toLowerCase()];
		return members === undefined ? part : `[${letter in POSIX_CLASSES ? "" : "^"}${members}]`;
	});
}

/**
 * Runs a script in the executor shell, and splits its stdout into records at `separator`.
 * @param onRecord Gets each record, and returns false to stop the script.
 */
async function forEachRecord(
	{ connection }: ExecutorShell,
	script: string,
	separator: string,
	signal: AbortSignal | undefined,
	onRecord: (record: string) => boolean,
): Promise<void> {
	const stopEarly = new AbortController();
	const decoder = new TextDecoder();
	let pending = "";
	const onData = (data: Buffer): void => {
		const records = (pending + decoder.decode(data, { stream: true })).split(separator);
		pending = records.pop()?.slice(0, LONGEST_RECORD) ?? "";
		if (!stopEarly.signal.aborted && !records.every(onRecord)) stopEarly.abort();
	};
	try {
		await streamScriptOutput(connection, script, {
			onData,
			signal: AbortSignal.any([stopEarly.signal, ...(signal ? [signal] : [])]),
		});
	} catch (error) {
		if (!stopEarly.signal.aborted) throw error;
	}
}

const withoutLeadingDotSlash = (path: string): string => path.replace(/^(\.\/)+/, "");

/**
 * Compiles a glob to a test for paths. A glob without a slash matches the file name at any depth, and a leading `!`
 * negates the glob.
 */
function globMatcher(glob: string): (path: string) => boolean {
	const isNegated = glob.startsWith("!");
	const pattern = withoutLeadingDotSlash(glob.slice(Number(isNegated)));
	const matches = picomatch(pattern.includes("/") ? pattern : `**/${pattern || "*"}`, { dot: true });
	return (path) => matches(path) !== isNegated;
}
