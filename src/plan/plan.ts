/**
 * Turns a call into a `Plan`, or refuses the call if its input is bad. Planning writes none of the session's files, and
 * does not start the run's child.
 */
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
/** How many characters of each task are stored in `run.json` for searching the history. */
const SEARCHABLE_TASK_CHARS = 500;

/**
 * Everything that a run needs, decided before it starts: its session, the child's command line, and the bridge's job.
 */
export interface Plan {
	readonly session: SessionFacts;
	/** For a resumed session, the path of the stored transcript that the run continues. */
	readonly resumes?: string;
	/** For a new fork, the host's session entries that its transcript starts with, as JSONL. */
	readonly forkedEntries?: string;
	readonly description: string;
	/** The user message that the agent receives: the task, preceded for a fork by the fork's instructions. */
	readonly message: string;
	/** Text appended to the task message that asks for JSON in the call's schema. Empty if the call has no schema. */
	readonly answerFormat: string;
	/**
	 * The `background` field of the agent's file. The call's own argument overrides it, and a call from a script ignores
	 * it.
	 */
	readonly prefersBackground: boolean;
	readonly consents: Consent[];
	/** True if merely starting the child would load an extension that the user may not have approved yet. */
	readonly runsCodeAtStart: boolean;
	readonly settings: Settings;
	/** The time limit for the run that the agent's file sets. */
	readonly timeoutMs?: number;
	readonly launch: Launch;
	readonly job: Job;
	/** The location of the run's worktree. Absent for a run that has no worktree of its own. */
	readonly site?: WorktreeSite;
	/** The worktree that was found on disk for a resumed session whose `run.json` is lost. */
	readonly recovered?: Worktree;
	/** Lines for the run's result that say how the run differs from what the call or the agent's file asked for. */
	readonly notes: string[];
}

/** Throws if a call's task is blank or too large. */
export function checkTask({ task, ignored }: Pick<Call, "task" | "ignored">): void {
	const unknown = ignored ? ` There is no argument ${someOf(ignored, 8)}.` : "";
	if (task.trim() === "") throw new Error(`\`task\` is blank. Say what the agent is to do.${unknown}`);
	if (Buffer.byteLength(task) > MAX_TASK_BYTES)
		throw new Error("`task` is over 8 MB. Put the material in a file, and name the file in the task.");
}

/**
 * Plans the run for a call. Throws an error that says what to do next if the call is refused.
 *
 * @param newId The ID to give a new session, if a child was already started early with that ID.
 */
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
		// A session keeps the limits that it first inherited. A subagent that resumes it adds its own limits too.
		inherited: [...(session.inherited ?? []), ...(stored && caller.job ? limitsPassedOn(caller.job.grant, false) : [])],
		hostTools: fork?.hostTools,
	});
	await requirePlace(agent, grant, project.cwd, confinementOf(caller.job?.grant.limits ?? []) !== undefined);
	if (call.check)
		(await load(() => import("./check.ts"))).rejectForbiddenCheck(call.check, agent.name, grant, cwd, shell);
	// A fork uses the host's model, to hit the same prompt cache, unless the call or the agent insists on another.
	const modelPreferences = fork && !agent.insistsOnModel ? { ...agent, models: [], thinking: undefined } : agent;
	const { model, fallbacks, thinking, notes } = chooseModel(ctx, modelPreferences, call.model, call.isByPerson);
	const { skills, notes: skillNotes } = findSkills(pi, agent, project, target.cwd);
	const inheritedSkills = skillFlagsPassedOn(caller, fork !== undefined);
	const prompt = agentPrompt(agent, skills, grant, fork !== undefined, project.cwd);
	// Decide trust for a worktree here, since pi would go by the worktree's path and not by the project it copies.
	const trust = trustFor(ctx, target.cwd) ?? (site && piWouldTrust(target.cwd));
	const models = [model, ...fallbacks];
	const keys = await commandKeys(ctx, models);
	const extensions = await planExtensions(caller, { agent, grant, models, keys, directory: target.cwd, cwd, trust });
	const consents = consentsNeeded(agent, project, extensions.brought);
	const forkedEntries = call.fork && fork ? copyBranch(ctx, fork.at) : undefined;

	const launch: Launch = {
		sessionId,
		cwd,
		// Make pi's agent directory absolute, since the child would resolve a relative path against its own `cwd`.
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
		// A remote run needs no recording: it cannot change local files, and its worktree is read when it ends.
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
		// The host's prompt is reused only if it still fits: it names the host's `cwd`, and cannot take memory notes.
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
		tasks: clip(
			[earlier?.tasks ?? [], oneLine(call.task, SEARCHABLE_TASK_CHARS)].flat().join("\n"),
			4 * SEARCHABLE_TASK_CHARS,
		),
		fork: call.fork ? { at: Date.now(), hostTools: pi.getActiveTools(), hasAgent } : earlier?.fork,
		inherited: stored ? earlier?.inherited : job && limitsPassedOn(job.grant, call.fork === true),
		terms: call.check || call.schema ? { check: call.check, schema: call.schema } : undefined,
		allowedTools: earlier?.allowedTools,
		skillFields: call.skillFields ?? earlier?.skillFields,
		isolated,
	};
}

/**
 * The history that a new fork's child loads. Its header has the host's session ID, because model providers key their
 * prompt cache on that ID.
 */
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
