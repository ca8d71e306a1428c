/** `grep` and `find` on the far side. pi's own always run this machine's rg and fd, which that side may lack. */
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
import { resolveToolPath } from "../../util/paths.ts";
import { quoteForShell } from "../../util/posix.ts";
import { type FarSide, stream } from "./far-side.ts";

const DEFAULT_MATCHES = 100;
/** Of a longer line of a minified file, the start is all that is shown. */
const LONGEST_RECORD = 16_384;
const HAS_RG = "command -v rg >/dev/null";
const RG = "rg --no-config --hidden --no-messages --no-require-git --glob '!.git'";
/** Every file under the working directory that is not ignored, each with a NUL after it. */
const LIST_FILES = `if ${HAS_RG}; then ${RG} --files --null || :
	elif git ls-files --error-unmatch . >/dev/null 2>&1; then git ls-files -z --cached --others --exclude-standard
	else find . -name .git -prune -o ! -type d -print0 2>/dev/null || :; fi`;

export function findTool(cwd: string, far: FarSide): ReturnType<typeof createFindToolDefinition> {
	return {
		...createFindToolDefinition(cwd),
		execute(callId, input, signal, ...rest) {
			const glob = async (pattern: string, folder: string, { limit }: { limit: number }): Promise<string[]> => {
				const matches = globMatcher(
					pattern.includes("/") && !pattern.startsWith("!") ? `**/${withoutDot(pattern)}` : pattern,
				);
				const found = new Set<string>();
				const script = `cd -- ${quoteForShell(far.pathThere(folder))} && ${LIST_FILES}`;
				await eachRecord(far, script, "\0", signal, (file) => {
					const parts = withoutDot(file).split("/");
					const paths = parts.map((_, index) => parts.slice(0, index + 1).join("/"));
					for (const path of paths.filter(matches)) found.add(path === paths.at(-1) ? path : `${path}/`);
					return found.size < limit;
				});
				return [...found].sort();
			};
			return createFindToolDefinition(cwd, { operations: { exists: () => true, glob } }).execute(
				callId,
				input,
				signal,
				...rest,
			);
		},
	};
}

export function grepTool(cwd: string, far: FarSide): ReturnType<typeof createGrepToolDefinition> {
	return {
		...createGrepToolDefinition(cwd),
		async execute(_callId, input, signal) {
			const target = far.pathThere(resolveToolPath(input.path || ".", cwd));
			const limit = Math.max(1, Math.floor(input.limit ?? DEFAULT_MATCHES));
			const isWanted = input.glob ? globMatcher(input.glob) : (): boolean => true;
			const lines: string[] = [];
			let [matches, bytes] = [0, 0];
			await eachRecord(far, grepScript(target, input), "\n", signal, (record) => {
				const [, file = "", number, mark, text = ""] = /^([^\0]*)\0(\d+)([:-])(.*?)\r?$/s.exec(record) ?? [];
				const name = file === target ? basename(file) : withoutDot(file);
				if (!mark || (file !== target && !isWanted(name))) return true;
				if (mark === ":" && ++matches > limit) return false;
				lines.push(`${name}${mark}${number}${mark} ${truncateLine(text).text}`);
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

interface Search {
	pattern: string;
	ignoreCase?: boolean;
	literal?: boolean;
	context?: number;
}

/** rg and grep both print `file`, a NUL, and `12:text`. Their exit codes count an unreadable file, so a bad pattern is tried apart. */
function grepScript(target: string, { pattern, ignoreCase, literal, context = 0 }: Search): string {
	const flags = [
		"-nH --null",
		ignoreCase && "-i",
		literal && "-F",
		context >= 1 && `-C ${Math.min(Math.floor(context), 10_000)}`,
	];
	const common = `${flags.filter(Boolean).join(" ")} -e ${quoteForShell(pattern)}`;
	return `target=${quoteForShell(target)}
		[ -e "$target" ] || { echo "Path not found: $target" >&2; exit 2; }
		if ${HAS_RG}; then search=(${RG} --no-heading ${common})
		elif ${literal ? "true" : "false"}; then search=(grep -sI ${common})
		elif echo x | grep -qP x 2>/dev/null; then search=(grep -sIP ${common})
		else search=(grep -sIE ${common}); fi
		"\${search[@]}" /dev/null; [ $? -le 1 ] || exit 2
		if [ ! -d "$target" ]; then "\${search[@]}" -- "$target"
		elif ! cd -- "$target"; then exit 2
		elif ${HAS_RG}; then "\${search[@]}" .
		else { ${LIST_FILES}; } | xargs -0 "\${search[@]}" -- /dev/null; fi || :`;
}

/** @param onRecord Returns whether it wants more. */
async function eachRecord(
	{ connection }: FarSide,
	script: string,
	separator: string,
	signal: AbortSignal | undefined,
	onRecord: (record: string) => boolean,
): Promise<void> {
	const enough = new AbortController();
	const decoder = new TextDecoder();
	let pending = "";
	const onData = (data: Buffer): void => {
		const records = (pending + decoder.decode(data, { stream: true })).split(separator);
		pending = records.pop()?.slice(0, LONGEST_RECORD) ?? "";
		if (!enough.signal.aborted && !records.every(onRecord)) enough.abort();
	};
	try {
		await stream(connection, script, { onData, signal: AbortSignal.any([enough.signal, ...(signal ? [signal] : [])]) });
	} catch (error) {
		if (!enough.signal.aborted) throw error;
	}
}

const withoutDot = (path: string): string => path.replace(/^(\.\/)+/, "");

/** A pattern without a slash is for the file's name. */
function globMatcher(written: string): (path: string) => boolean {
	const isNegated = written.startsWith("!");
	const pattern = withoutDot(written.slice(Number(isNegated)));
	const matches = picomatch(pattern.includes("/") ? pattern : `**/${pattern || "*"}`, { dot: true });
	return (path) => matches(path) !== isNegated;
}
