/** Recognizes, in a command's output, the denials of a sandbox that a field in the agent's file would lift. */
import { isProtectedPath } from "../../domain/protected-paths.ts";
import type { EffectiveSandbox } from "../../domain/sandbox.ts";
import { realPath, resolveUserPath } from "../../util/paths.ts";
import { oneLine } from "../../util/text.ts";
import type { Executor, ExecutorContext } from "./executor.ts";

/** How much of the end of an output is searched. */
const SEARCHED_CHARS = 50_000;

const DENIED_WRITE = /read-only file system|\bEROFS\b/i;
/** Node names the call that failed. Other programs give only the error, near a mention of the socket. */
const DENIED_SOCKET =
	/\b(listen|connect) EPERM|(?<!ping: )(sock|\bunix\b)[\s\S]{0,300}operation not permitted|not permitted.{0,100}sock/i;
/** Matches the quoted texts and the absolute paths in an error message. */
const PATH_IN_MESSAGE = /['‘"`]([^'’"`]+)['’"`]|(\/[^\s:'’"`]+)|(?:^|: )([^\s:]+)(?=: read-only)/gi;

/** A denial: the field that would lift it, and a sentence for the agent and for the run's result. */
export interface FixableSandboxDenial {
	field: "writable" | "unixSockets";
	text: string;
}

export function findFixableSandboxDenials(
	output: string,
	sandbox: EffectiveSandbox,
	cwd: string,
): FixableSandboxDenial[] {
	const namesProtectedPath = (line: string): boolean =>
		[...line.matchAll(PATH_IN_MESSAGE)].some(([, quoted, absolute, bare]) =>
			isProtectedPath(
				realPath(resolveUserPath(quoted ?? absolute ?? bare ?? "", cwd)),
				sandbox.writable ?? realPath(cwd),
			),
		);
	const write = output.split("\n").find((line) => DENIED_WRITE.test(line) && !namesProtectedPath(line));
	const denials: FixableSandboxDenial[] = [];
	if (write)
		denials.push({
			field: "writable",
			text: `The sandbox denied a write (${oneLine(write, 200)}). If that write is wanted, the agent's file has to list the path under \`writable\`.`,
		});
	if (!sandbox.unixSockets && DENIED_SOCKET.test(output))
		denials.push({
			field: "unixSockets",
			text: "The sandbox denied a Unix socket. If sockets are wanted, the agent's file has to say `unixSockets: true`.",
		});
	return denials;
}

/**
 * Tells the agent, after a tool's output, which field would lift a denial, and notes that in the run's result. Returns
 * `exec` with the same explanations, for checks and setup commands.
 */
export function explainSandboxDenials(
	{ pi, ctx, link }: ExecutorContext,
	sandbox: EffectiveSandbox,
	exec: Executor["exec"],
): Executor["exec"] {
	const explain = (output: string): string => {
		const denials = findFixableSandboxDenials(output.slice(-SEARCHED_CHARS), sandbox, ctx.cwd);
		for (const { field, text } of denials) link.note(text, `denied ${field}`);
		return denials.map(({ text }) => `\n${text}`).join("");
	};
	pi.on("tool_result", ({ toolName, isError, content, structuredContent }) => {
		// A command may hide its failure, as in `make | tail`, so its output is searched whatever its exit code.
		if (toolName !== "bash" && !(isError && ["write", "edit"].includes(toolName))) return undefined;
		const text = explain(content.map((part) => (part.type === "text" ? part.text : "")).join("\n"));
		return text ? { content: [...content, { type: "text", text }], structuredContent } : undefined;
	});
	return async (command, cwd, options) => {
		let output = "";
		const onData = (data: Buffer): void => {
			output = (output + data.toString()).slice(-SEARCHED_CHARS);
			options.onData(data);
		};
		const result = await exec(command, cwd, { ...options, onData });
		if (result.exitCode !== 0) options.onData(Buffer.from(explain(output)));
		return result;
	};
}
