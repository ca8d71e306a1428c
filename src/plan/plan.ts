/** From a call to all that its run needs. Bad input is refused here, and nothing is started or written. */
import { resolve } from "node:path";
import { type ExtensionContext, getAgentDir } from "@earendil-works/pi-coding-agent";
import { type Agent, type Consent, familyOf } from "../agents/agent.ts";
import { chooseModel } from "../agents/models.ts";
import { underSkill } from "../agents/skills/skill-limits.ts";
import { findSkills } from "../agents/skills/skills.ts";
import { piWouldTrust } from "../agents/sources/trust.ts";
import { mayDelegateAt } from "../domain/environment.ts";
import type { Grant } from "../domain/grant.ts";
import type { Job, JsonObject } from "../domain/job.ts";
import { confinementOf } from "../domain/sandbox.ts";
import type { Worktree } from "../domain/worktree.ts";
import type { Launch } from "../launch/launch.ts";
import { childVariables, readSettings, type Settings } from "../settings.ts";
import { transcriptPath } from "../store/locations.ts";
import type { SessionFacts } from "../store/record.ts";
import { headerLine } from "../store/transcript.ts";
import { load } from "../util/lazy.ts";
import { shellOf } from "../util/shell.ts";
import { clip, errorMessage, oneLine, someOf } from "../util/text.ts";
import type { WorktreeSite } from "../workspace/worktree/check-out.ts";
import { type Call, type Caller, knownTools } from "./caller.ts";
import { consentsNeeded } from "./consent.ts";
import { planExtensions } from "./extensions.ts";
import { copyBranch, forcedPrompt } from "./fork.ts";
import { grantOfRun, limitsPassedOn, toolsTakenFrom } from "./grants.ts";
import { commandKeys, runtimeApiKeys } from "./keys.ts";
import { memoryOf } from "./memory.ts";
import { requirePlace, settlePlace } from "./place.ts";
import { agentPrompt, answerFormat, taskMessage, userPromptFile } from "./prompt.ts";
import { withPowerShell } from "./shell.ts";
import { isolationOf, placeIn, planWorktreeSite } from "./site.ts";
import { skillFlagsPassedOn } from "./skill-flags.ts";
import { findTarget, type Target, trustFor } from "./target.ts";

const MAX_TASK_BYTES = 8 * 1024 * 1024;
/** How many characters of a task the history can find. */
const TASK_KEPT = 500;

export interface Plan {
	readonly session: SessionFacts;
	/** The stored transcript that a resume goes on from. */
	readonly resumes?: string;
	/** The entries that a new fork starts with, as JSONL. */
	readonly forkedEntries?: string;
	readonly description: string;
	/** The user message: the task, with what a fork adds. */
	readonly message: string;
	/** What follows the message, to say what form the answer must have. */
	readonly answerFormat: string;
	/** The agent's own wish. The call and its origin can overrule it. */
	readonly prefersBackground: boolean;
	readonly consents: Consent[];
	/** To start its child would run code that the person may not have approved yet. */
	readonly runsCodeAtStart: boolean;
	readonly settings: Settings;
	/** The longest that its file lets it run. */
	readonly timeoutMs?: number;
	readonly launch: Launch;
	readonly job: Job;
	/** Set for a run in a worktree. */
	readonly site?: WorktreeSite;
	/** The worktree of a session that has lost its record. */
	readonly recovered?: Worktree;
	/** Where the run will not be as it was asked for. */
	readonly notes: string[];
}

export function checkTask({ task, ignored }: Pick<Call, "task" | "ignored">): void {
	const unknown = ignored ? ` There is no argument ${someOf(ignored, 8)}.` : "";
	if (task.trim() === "") throw new Error(`\`task\` is blank. Say what the agent is to do.${unknown}`);
	if (Buffer.byteLength(task) > MAX_TASK_BYTES)
		throw new Error("`task` is over 8 MB. Put the material in a file, and name the file in the task.");
}

/** @param newId The ID for a new session, if a child has been started with one already. */
export async function planRun(caller: Caller, given: Call, newId?: string): Promise<Plan> {
	const { pi, ctx } = caller;
	const settings = readSettings();
	const target = await findTarget(caller, given, newId);
	const { sessionId, stored, project } = target;
	const call = stored?.record?.status === "needs_input" ? { ...stored.record.terms, ...given } : given;
	if (call.schema) await checkSchema(call.schema);
	const site = await planWorktreeSite(target, call, caller.job?.isolation);
	const session = sessionFacts(caller, call, target, site !== undefined);
	const { fork, allowedTools } = session;
	const known = knownTools(caller);
	const skillFields = allowedTools ? { "allowed-tools": allowedTools } : session.skillFields;
	const narrowed = skillFields ? underSkill(target.agent, skillFields, known) : target.agent;
	const shell = shellOf(pi).tool;
	const agent = await settlePlace(shell === "powershell" ? withPowerShell(narrowed) : narrowed, settings);

	const relocate = (directory: string): string => placeIn(site, directory);
	const cwd = relocate(target.cwd);
	const grant = grantOfRun(agent, {
		cwd,
		projectCwd: project.cwd,
		relocate,
		mayDelegate: mayDelegateAt(settings.depth + 1),
		roots: caller.job?.grant.roots,
		// A session keeps what bound it at first, and a resume adds what binds its present caller's children.
		inherited: [...(session.inherited ?? []), ...(stored && caller.job ? limitsPassedOn(caller.job.grant, false) : [])],
		hostTools: fork?.hostTools,
	});
	await requirePlace(agent, grant, project.cwd, confinementOf(caller.job?.grant.limits ?? []) !== undefined);
	if (call.check)
		(await load(() => import("./check.ts"))).rejectForbiddenCheck(call.check, agent.name, grant, cwd, shell);
	// A fork keeps the host's model, whose cache it is meant to hit, unless the call names another.
	const wish = fork && !agent.insistsOnModel ? { ...agent, models: [], thinking: undefined } : agent;
	const { model, fallbacks, thinking, notes } = chooseModel(ctx, wish, call.model, call.isByPerson);
	const { skills, notes: skillNotes } = findSkills(pi, agent, project, target.cwd);
	const inheritedSkills = skillFlagsPassedOn(caller, fork !== undefined);
	const prompt = agentPrompt(agent, skills, grant, fork !== undefined, project.cwd);
	// pi would judge a worktree by where it lies, and not by the project that it copies.
	const trust = trustFor(ctx, target.cwd) ?? (site && piWouldTrust(target.cwd));
	const models = [model, ...fallbacks];
	const keys = await commandKeys(ctx, models);
	const extensions = await planExtensions(caller, { agent, grant, models, keys, directory: target.cwd, cwd, trust });
	const consents = consentsNeeded(agent, project, extensions.brought);
	const forkedEntries = call.fork && fork ? copyBranch(ctx, fork.at) : undefined;

	const launch: Launch = {
		sessionId,
		cwd,
		// A relative agent directory would be another one in the child's own directory.
		variables: {
			...childVariables(settings, agent.name, agent.canDelegate),
			PI_CODING_AGENT_DIR: resolve(getAgentDir()),
		},
		model,
		thinking,
		trust,
		commandKeys: keys,
		extensionFlags: extensions.flags,
		extensions: extensions.ofProject,
		prompt: fork ? "" : prompt,
		userPromptFile: userPromptFile(target.cwd, trust),
		tools: grant.tools,
		deniedTools: grant.deniedTools,
		skillFlags: agent.skills ? { paths: skills.map((skill) => skill.filePath), noSkills: true } : inheritedSkills,
		contextFiles: agent.contextFiles === true,
		history: stored ? { path: transcriptPath(sessionId) } : forkHistory(ctx, cwd, forkedEntries),
	};
	const job: Job = {
		sessionId,
		lineage: [...(caller.job?.lineage ?? []), sessionId],
		agent: agent.name,
		prompt: launch.prompt,
		project,
		grant,
		family: familyOf(agent.source),
		knownTools: known,
		extensionFlags: extensions.unlimited,
		skillFlags: inheritedSkills,
		isolation: isolationOf(site, caller.job?.isolation, cwd),
		runOn: agent.runOn,
		setup: site && agent.setup,
		// A remote command cannot touch the files here, and a worktree's work is read at its end.
		isRecorded: settings.record && !agent.runOn,
		model,
		fallbacks,
		thinking,
		apiKeys: await runtimeApiKeys(ctx, models),
		maxTurns: agent.maxTurns,
		maxCostUsd: agent.maxCostUsd,
		maxToolCalls: agent.maxToolCalls,
		commandTimeoutMs: agent.commandTimeoutMs,
		keepProcesses: agent.keepProcesses ?? false,
		repeatLimit: settings.repeatLimit,
		check: agent.check,
		checkOfCall: call.check,
		schema: call.schema,
		mcpServers: agent.mcpServers,
		memory: memoryOf(agent, project),
		contextFiles: Array.isArray(agent.contextFiles) && !fork ? agent.contextFiles : undefined,
		forkedAt: fork?.at,
		// The host's prompt states the host's directory, and leaves no place for the agent's notes.
		forcedPrompt: call.fork && cwd === ctx.cwd && !agent.memory ? forcedPrompt(ctx) : undefined,
	};
	return Object.freeze({
		session,
		resumes: stored?.transcript,
		forkedEntries,
		description: oneLine(call.description ?? stored?.record?.description ?? call.task, 60),
		message: taskMessage(call, agent, prompt, grant),
		answerFormat: answerFormat(call.schema),
		prefersBackground: agent.background,
		consents,
		runsCodeAtStart: consents.length > 0 && extensions.brought.length > 0,
		settings,
		timeoutMs: agent.timeoutMs,
		launch: Object.freeze(launch),
		job: Object.freeze(job),
		site,
		recovered: target.recovered,
		notes: [
			...[target.notes, agent.notes, notes, skillNotes, extensions.notes].flat(),
			...(call.ignored ? [`These are no arguments of subagent, and were ignored: ${someOf(call.ignored, 8)}.`] : []),
			...(stored ? [] : notesOnTools(agent, grant, fork !== undefined)),
		],
	});
}

function notesOnTools(agent: Agent, grant: Grant, isFork: boolean): string[] {
	const [dropped, taken] = [agent.droppedTools, isFork ? [] : toolsTakenFrom(agent, grant)];
	return [
		...(dropped.length > 0 ? [`It ran without tools that pi lacks: ${someOf([...new Set(dropped)], 8)}.`] : []),
		...(taken.length > 0 ? [`It ran without tools that its caller may not use: ${someOf(taken, 8)}.`] : []),
	];
}

function sessionFacts({ pi, job }: Caller, call: Call, target: Target, isolated: boolean): SessionFacts {
	const { sessionId, stored, agent, hasAgent, project, cwd } = target;
	const earlier = stored?.record;
	return {
		sessionId,
		agent: earlier?.agent ?? agent.name,
		project: earlier?.project ?? { cwd: project.cwd, ownsAgent: agent.source.scope === "project" },
		cwd,
		createdAt: earlier?.createdAt ?? new Date().toISOString(),
		tasks: clip([earlier?.tasks ?? [], oneLine(call.task, TASK_KEPT)].flat().join("\n"), 4 * TASK_KEPT),
		fork: call.fork ? { at: Date.now(), hostTools: pi.getActiveTools(), hasAgent } : earlier?.fork,
		inherited: stored ? earlier?.inherited : job && limitsPassedOn(job.grant, call.fork === true),
		terms: call.check || call.schema ? { check: call.check, schema: call.schema } : undefined,
		allowedTools: earlier?.allowedTools,
		skillFields: call.skillFields ?? earlier?.skillFields,
		isolated,
	};
}

/** Providers key their cache on the ID in the header, so the child's copy has the host's. */
function forkHistory(ctx: ExtensionContext, cwd: string, entries: string | undefined): Launch["history"] {
	if (entries === undefined) return undefined;
	return { text: headerLine(ctx.sessionManager.getSessionId(), cwd, Date.now()) + entries };
}

async function checkSchema(schema: JsonObject): Promise<void> {
	try {
		await (await load(() => import("../util/json-schema.ts"))).compileSchema(schema);
	} catch (error) {
		throw new Error(`\`schema\` is not a valid JSON Schema: ${errorMessage(error).slice(0, 500)}`, { cause: error });
	}
}
