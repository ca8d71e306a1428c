/** Gates every tool call, those of codemode scripts too, by the run's modes and its agent's rules. */
import type { ToolCallEventResult } from "@earendil-works/pi-coding-agent";
import type { Confinement, Effect } from "../../domain/grant.ts";
import { EDIT_TOOLS, isReadOnlyTool, MEMORY_TOOL, SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { isInside, realPath, resolveToolPath } from "../../util/paths.ts";
import { isRecord, someOf } from "../../util/text.ts";
import type { Scope } from "../scope.ts";
import { judgeByRules, strictest } from "./rules.ts";

type Input = Record<string, unknown>;

export function enforcePermissions(scope: Scope): void {
	const { pi, job } = scope;
	pi.on("tool_call", async ({ toolName: tool, input }, ctx) => {
		const exempt = tool === MEMORY_TOOL || tool === "subagent_control";
		const byRules = exempt ? "allow" : judgeByRules(job.grant.rules, tool, input, ctx.cwd, job.grant.anchor);
		if (byRules === "deny")
			return refuse(`this agent's rules do not allow this ${tool} call.${allowedPatterns(scope, tool)}`);

		const changesFiles = tool === "subagent_control" && /^(apply|undo|discard)$/.test(String((input as Input).action));
		const onlyReads = isReadOnlyTool(pi, tool) && !changesFiles;
		const byModes = job.grant.confinements.map((confinement) =>
			onlyReads ? "allow" : judgeByMode(confinement, tool, input, ctx.cwd),
		);
		const verdict = strictest([byRules, ...byModes]);
		if (verdict === "allow") return undefined;
		if (verdict === "deny") return refuse(`plan mode allows only tools that read, and ${tool} is not one.`);
		return askPerson(scope, tool, input, ctx.signal);
	});
}

/** For a call that is not known to be read-only. */
function judgeByMode({ mode, cwd: granted }: Confinement, tool: string, input: Input, cwd: string): Effect {
	if (mode === "plan") return "deny";
	if (mode !== "acceptEdits" || !EDIT_TOOLS.includes(tool)) return "ask";
	return isInside(realPath(resolveToolPath(String(input.path), cwd)), realPath(granted)) ? "allow" : "ask";
}

/** Returns the refusal, or nothing if the person allows the call. */
export async function askPerson(
	{ link, job, steps }: Scope,
	tool: string,
	input: Input,
	signal?: AbortSignal,
): Promise<ToolCallEventResult | undefined> {
	if (job.grant.confinements.some(({ mode }) => mode === "dontAsk"))
		return refuse(`${tool} needs approval, and this run may not ask (dontAsk).`);
	const question = { kind: "permission", sessionId: job.sessionId, tool, detail: describeCall(tool, input) } as const;
	const { choice, problem } = await steps.aside(() => link.ask(question, signal));
	if (problem) link.note(problem);
	if (choice === "nobody")
		return refuse(`${tool} needs a person's approval${problem ? `. ${problem}` : ", and nobody is there to give it."}`);
	return choice === "deny" ? refuse("the user denied this call.") : undefined;
}

function refuse(cause: string): ToolCallEventResult {
	return {
		block: true,
		reason: `Refused: ${cause} Do not work around this; go on without it, or report what you need.`,
	};
}

function allowedPatterns({ job }: Scope, tool: string): string {
	const patterns = job.grant.rules.flatMap((rule) =>
		rule.tool === tool && rule.effect === "allow" ? (rule.pattern ?? []) : [],
	);
	if (patterns.length === 0) return tool === "subagent" ? " A resume must name its agent." : "";
	return ` It allows ${someOf(patterns, 20)}${SHELL_TOOLS.includes(tool) ? ", each as one plain command" : ""}.`;
}

function describeCall(tool: string, input: Input): string {
	const marked = (sign: string, text: unknown): string => String(text).replace(/^/gm, `${sign} `);
	if (SHELL_TOOLS.includes(tool)) return `$ ${input.command}`;
	if (tool === "write") return `${input.path}\n${marked("+", input.content)}`;
	if (tool !== "edit" || !Array.isArray(input.edits)) return JSON.stringify(input, null, 1);
	const changes = input.edits
		.filter(isRecord)
		.map((edit) => `${marked("-", edit.oldText)}\n${marked("+", edit.newText)}`);
	return [input.path, ...changes].join("\n");
}
