/** Gates every tool call, those of codemode scripts too, by the modes and rules of the run's grant. */
import type { ToolCallEventResult } from "@earendil-works/pi-coding-agent";
import type { Effect, Limits, Rule } from "../../domain/grant.ts";
import type { Job } from "../../domain/job.ts";
import { EDIT_TOOLS, isReadOnlyTool, MEMORY_TOOL, movesWork, SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { judgeByRules, strictest, type ToolCall } from "../../rules/rules.ts";
import { load } from "../../util/lazy.ts";
import { isInside, realPath, resolveToolPath } from "../../util/paths.ts";
import { isRecord, matchesWildcard, someOf } from "../../util/text.ts";
import { guardCalls, refuse, type Scope } from "../scope.ts";
import { filterSearchResults } from "./search-results.ts";

type Input = Record<string, unknown>;

export function enforcePermissions(scope: Scope): void {
	const { pi, job } = scope;
	const { limits } = job.grant;
	guardCalls(scope, async ({ toolName: tool, input }, ctx) => {
		const call: ToolCall = { tool, input, cwd: ctx.cwd, agentNames: await namesOfAgent(job, tool, input) };
		const exempt = tool === MEMORY_TOOL || tool === "subagent_control";
		const byRules = limits.flatMap((one) =>
			one.ruleSets.map((rules) => ({ one, rules, effect: exempt ? "allow" : judgeByRules(rules, call, one.roots) })),
		);
		const denial = byRules.find(({ effect }) => effect === "deny");
		if (denial) {
			const whose =
				denial.one.agent === job.agent ? "this agent's rules" : `the rules of ${denial.one.agent}, which started you,`;
			return refuse(`${whose} do not allow this ${tool} call.${explain(denial.rules, call, denial.one.roots)}`);
		}

		const onlyReads = isReadOnlyTool(pi, tool) && !movesWork(tool, input);
		const byModes = onlyReads ? [] : limits.map((one) => judgeByMode(one, call));
		const verdict = strictest([...byRules.map(({ effect }) => effect), ...byModes]);
		if (verdict === "allow") return undefined;
		if (verdict === "deny") return refuse(`plan mode allows only tools that read, and ${tool} is not one.`);
		return askPerson(scope, tool, input, ctx.signal);
	});
	filterSearchResults(scope);
}

/** A rule may know an agent by another of its names than the call does. */
async function namesOfAgent(
	{ grant, project, knownTools, family }: Job,
	tool: string,
	{ agent }: Input,
): Promise<string[] | undefined> {
	const namesAgents = grant.limits.some(({ ruleSets }) =>
		ruleSets.flat().some((rule) => rule.tool === tool && rule.pattern),
	);
	if (tool !== "subagent" || typeof agent !== "string" || !namesAgents) return undefined;
	const { Catalog } = await load(() => import("../../agents/catalog.ts"));
	const { findAgentFiles } = await load(() => import("../../agents/sources/listing.ts"));
	const catalog = new Catalog(findAgentFiles(project), knownTools);
	const entry = catalog.winner(agent, family);
	return entry && catalog.namesOf(entry, family);
}

/** For a call that is not known to be read-only. */
function judgeByMode({ permissionMode: mode, cwd: granted }: Limits, { tool, input, cwd }: ToolCall): Effect {
	if (mode === "default") return "allow";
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
	if (job.grant.limits.some(({ permissionMode }) => permissionMode === "dontAsk"))
		return refuse(`${tool} needs approval, and this run may not ask (dontAsk).`);
	const question = { kind: "permission", sessionId: job.sessionId, tool, detail: describeCall(tool, input) } as const;
	const { choice, text, problem } = await steps.aside(() => link.ask(question, signal));
	if (problem) link.note(problem);
	if (choice === "nobody")
		return refuse(`${tool} needs a person's approval${problem ? `. ${problem}` : ", and nobody is there to give it."}`);
	if (choice !== "deny") return undefined;
	// The reason may well ask for another way, which the usual refusal forbids.
	return text
		? { block: true, reason: `Refused: the user denied this call, and says: ${text}` }
		: refuse("the user denied this call.");
}

/** Names the ban that was met, so that the agent can do the rest of a command, or else what is allowed. */
function explain(rules: Rule[], call: ToolCall, roots: string[]): string {
	const { tool } = call;
	const ban = rules.findLast((rule) => rule.pattern && judgeByRules([rule], call, roots) === "deny");
	if (ban && (tool !== "subagent" || call.input.agent)) return ` \`${ban.pattern}\` is banned.`;
	const isAllowList = rules.some((rule) => rule.effect === "deny" && !rule.pattern && matchesWildcard(rule.tool, tool));
	const patterns = rules.flatMap((rule) =>
		isAllowList && rule.tool === tool && rule.effect === "allow" ? (rule.pattern ?? []) : [],
	);
	if (patterns.length === 0) return tool === "subagent" ? " A resume must name its agent." : "";
	return ` It allows ${someOf(patterns, 20)}${SHELL_TOOLS.includes(tool) ? ", each alone and with none of ; & | < > ( ) { } $ ` \\, even in quotes" : ""}.`;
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
