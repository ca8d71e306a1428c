/**
 * Turns a call into a `Plan`, or refuses the call if its input is bad. Planning writes none of the session's files, and
 * does not start the run's child.
 */
import { resolve } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { agentFamilyOf, type ConsentRequest } from "../agents/agent.ts";
import { chooseAnyModel, chooseModel } from "../agents/models.ts";
import { applySkillLimits } from "../agents/skills/skill-limits.ts";
import { findAgentSkills } from "../agents/skills/skills.ts";
import { wouldPiTrustDirectory } from "../agents/sources/trust.ts";
import { correctedOnError, withCorrection } from "../domain/corrections.ts";
import { mayDelegateAtDepth } from "../domain/environment.ts";
import type { Job, JsonObject } from "../domain/job.ts";
import { effectiveSandboxOf } from "../domain/sandbox.ts";
import type { Worktree } from "../domain/worktree.ts";
import { hostCommandLineFlags } from "../launch/host-command.ts";
import type { LaunchSpec } from "../launch/launch.ts";
import { childEnvVariables, type EnvSettings, readEnvSettings } from "../settings.ts";
import { transcriptPath } from "../store/locations.ts";
import type { SessionFacts } from "../store/record.ts";
import { importSerially } from "../util/lazy.ts";
import { shellSettingsOf } from "../util/shell.ts";
import { errorMessage, joinFirstItems, oneLine } from "../util/text.ts";
import type { WorktreeLocation } from "../workspace/worktree/create.ts";
import { runApiKeyCommands, runtimeApiKeys } from "./api-keys.ts";
import { type CallerContext, knownToolsOf, type SubagentCall } from "./caller.ts";
import { consentsNeeded } from "./consent.ts";
import { planEnvField } from "./env.ts";
import { planExtensions } from "./extensions.ts";
import { copyConversationForFork, forkHistory, replacedSystemPromptOf } from "./fork.ts";
import { grantOfRun, limitsForSubagents } from "./grants.ts";
import { memoryFilesOf } from "./memory.ts";
import { NOTE_ON_UNTRUSTED_WORKTREE, notesOnIgnoredArguments, notesOnTools, notesOnUnknownProviders } from "./notes.ts";
import { replaceBashWithPowerShell } from "./powershell.ts";
import { answerFormatInstruction, buildAgentPrompt, buildTaskMessage, findAppendSystemFile } from "./prompt.ts";
import { planSessionFacts } from "./session-facts.ts";
import { skillFlagsForSubagents } from "./skill-flags.ts";
import { projectTrustOf, resolveCallTarget } from "./target.ts";
import { requireToolLocation, resolveToolLocation } from "./tool-location.ts";
import {
	checkoutDirOfUntrustedCopy,
	enclosingWorktreeOf,
	mapIntoWorktree,
	planWorktreeLocation,
} from "./worktree-location.ts";

const MAX_TASK_BYTES = 8 * 1024 * 1024;

/**
 * Everything that a run needs, decided before it starts: its session, the child's command line, and the bridge's job.
 */
export interface Plan {
	readonly session: SessionFacts;
	/** For a resumed session, the path of the stored transcript that the run continues. */
	readonly resumedTranscript?: string;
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
	readonly consents: ConsentRequest[];
	/** The approvals that would let a project's files leave out the user's extensions. The run can start without them. */
	readonly consentsToDropExtensions: ConsentRequest[];
	/** True if merely starting the child would load an extension that the user may not have approved yet. */
	readonly runsCodeAtStart: boolean;
	readonly settings: EnvSettings;
	/** The time limit for the run that the agent's file sets. */
	readonly timeoutMs?: number;
	readonly launch: LaunchSpec;
	readonly job: Job;
	/** The location of the run's worktree. Absent for a run that has no worktree of its own. */
	readonly worktreeLocation?: WorktreeLocation;
	/** The worktree that was found on disk for a resumed session whose `run.json` is lost. */
	readonly recoveredWorktree?: Worktree;
	/** Lines for the run's result that say how the run differs from what the call or the agent's file asked for. */
	readonly notes: string[];
}

/** Throws if a call's task is blank or too large. */
export function validateTask({ task, ignored }: Pick<SubagentCall, "task" | "ignored">): void {
	const unknown = ignored ? ` There is no argument ${joinFirstItems(ignored, 8)}.` : "";
	if (task.trim() === "")
		throw withCorrection(
			{ task: "<what to do>" },
			new Error(`\`task\` is blank. Say what the agent is to do.${unknown}`),
		);
	if (Buffer.byteLength(task) > MAX_TASK_BYTES)
		throw withCorrection(
			{ task: "<what to do, and the file's path>" },
			new Error("`task` is over 8 MB. Put the material in a file, and name the file in the task."),
		);
}

/**
 * Plans the run for a call. Throws an error that says what to do next if the call is refused.
 *
 * @param newId The ID to give a new session, if a child was already started early with that ID.
 */
export async function planRun(caller: CallerContext, given: SubagentCall, newId?: string): Promise<Plan> {
	const { pi, ctx } = caller;
	const settings = readEnvSettings();
	if (given.detach && settings.depth > 0)
		throw withCorrection(
			{ detach: undefined },
			new Error("A subagent cannot detach a run. Leave out `detach`, and use `background` if you need not wait."),
		);
	const target = await resolveCallTarget(caller, given, newId);
	const { sessionId, stored, project } = target;
	const call = stored?.record?.status === "needs_input" ? { ...stored.record.terms, ...given } : given;
	if (call.schema) await checkSchema(call.schema);
	const worktreeLocation = caller.scratchWorktree ?? (await planWorktreeLocation(target, call, caller.job?.isolation));
	const session = planSessionFacts(caller, call, target, worktreeLocation !== undefined);
	const { fork, allowedTools } = session;
	const known = knownToolsOf(caller);
	const skillFields = allowedTools ? { "allowed-tools": allowedTools } : session.skillFields;
	const narrowed = skillFields ? applySkillLimits(target.agent, skillFields, known) : target.agent;
	const shell = shellSettingsOf(pi).tool;
	const agent = await resolveToolLocation(
		shell === "powershell" ? replaceBashWithPowerShell(narrowed) : narrowed,
		settings,
	);

	const relocate = (directory: string): string => mapIntoWorktree(worktreeLocation, directory);
	const cwd = relocate(target.cwd);
	const grant = grantOfRun(agent, {
		cwd,
		projectCwd: project.cwd,
		relocate,
		mayDelegate: mayDelegateAtDepth(settings.depth + 1),
		roots: caller.job?.grant.roots,
		// A session keeps the limits that it first inherited. A subagent that resumes it adds its own limits too.
		inherited: [
			...(session.inherited ?? []),
			...(stored && caller.job ? limitsForSubagents(caller.job.grant, false) : []),
		],
		hostTools: fork?.hostTools,
	});
	await requireToolLocation(
		agent,
		grant,
		project.cwd,
		effectiveSandboxOf(caller.job?.grant.limits ?? []) !== undefined,
	);
	const { check } = call;
	if (check) {
		const { rejectForbiddenCheckCommand } = await importSerially(() => import("./check.ts"));
		await correctedOnError({ check: undefined }, () =>
			rejectForbiddenCheckCommand(check, agent.name, grant, cwd, shell),
		);
	}
	// A fork uses the host's model, to hit the same prompt cache, unless the call or the agent insists on another.
	const modelPreferences = fork && !agent.insistsOnModel ? { ...agent, models: [], thinking: undefined } : agent;
	// A run in a scratch worktree only runs checks, so `PI_SUBAGENT_MODELS` does not bind its unused model.
	const choose = caller.scratchWorktree ? chooseAnyModel : chooseModel;
	const { model, fallbacks, thinking, notes } = choose(ctx, modelPreferences, call.model, call.isByPerson);
	const { skills, notes: skillNotes } = findAgentSkills(pi, agent, project, target.cwd);
	const inheritedSkills = skillFlagsForSubagents(caller, fork !== undefined);
	const prompt = buildAgentPrompt(agent, skills, grant, fork !== undefined, relocate(project.cwd));
	// Decide trust for a worktree here, since pi would go by the worktree's path and not by the project it copies.
	const trust = projectTrustOf(ctx, target.cwd) ?? (worktreeLocation && wouldPiTrustDirectory(target.cwd));
	const models = [model, ...fallbacks];
	const keys = await runApiKeyCommands(ctx, models);
	const isolation = enclosingWorktreeOf(worktreeLocation, caller.job?.isolation, cwd);
	const trustedOriginal = trust === false ? undefined : checkoutDirOfUntrustedCopy(isolation, cwd);
	const extensions = await planExtensions(caller, {
		agent,
		grant,
		models,
		keys,
		directory: trustedOriginal ?? target.cwd,
		cwd,
		trust,
		listsEach: trustedOriginal !== undefined,
	});
	const env = await planEnvField(agent, grant, project);
	const consents = [...consentsNeeded(agent, project, extensions.addedPaths), ...env.consents];
	const memoryCaps = [agent.maxMemoryMb, settings.maxMemoryMb, caller.job?.maxMemoryMb].flatMap((cap) => cap || []);
	const deniedTools = [...grant.deniedTools, ...(extensions.withheldTools ?? [])];
	const forkedEntries = call.fork && fork ? copyConversationForFork(ctx, fork.at) : undefined;

	const launch: LaunchSpec = {
		sessionId,
		cwd,
		// Make pi's agent directory absolute, since the child would resolve a relative path against its own `cwd`.
		variables: {
			...childEnvVariables(settings, agent.name, agent.canDelegate),
			PI_CODING_AGENT_DIR: resolve(getAgentDir()),
		},
		model,
		thinking,
		trust: trustedOriginal ? false : trust,
		commandKeys: keys,
		extensionFlags: extensions.flags,
		extensions: extensions.projectExtensions,
		prompt: fork ? "" : prompt,
		userPromptFile: findAppendSystemFile(target.cwd, trust),
		tools: grant.tools,
		deniedTools,
		skillFlags: agent.skills ? { paths: skills.map((skill) => skill.filePath), noSkills: true } : inheritedSkills,
		contextFiles: agent.contextFiles === true && !hostCommandLineFlags().noContextFiles,
		history: stored ? { path: transcriptPath(sessionId) } : forkHistory(ctx, cwd, forkedEntries),
	};
	const job: Job = {
		sessionId,
		lineage: [...(caller.job?.lineage ?? []), sessionId],
		treeId: caller.job?.treeId ?? ctx.sessionManager.getSessionId(),
		agent: agent.name,
		prompt: launch.prompt,
		project,
		grant: { ...grant, deniedTools },
		family: agentFamilyOf(agent.source),
		knownTools: known,
		extensionFlags: extensions.unrestrictedFlags,
		skillFlags: inheritedSkills,
		isolation,
		runOn: agent.runOn,
		setup: worktreeLocation && agent.setup,
		// A remote run needs no recording: it cannot change local files, and its worktree is read when it ends.
		isRecorded: settings.record && !agent.runOn,
		model,
		fallbacks,
		thinking,
		apiKeys: await runtimeApiKeys(ctx, models),
		limitWaitMs: settings.limitWaitMs,
		providerSlots: settings.providerSlots,
		env: agent.env,
		maxMemoryMb: memoryCaps.length > 0 ? Math.min(...memoryCaps) : undefined,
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
		memory: memoryFilesOf(agent, project),
		contextFiles: Array.isArray(agent.contextFiles) && !fork ? agent.contextFiles : undefined,
		forkedAt: fork?.at,
		// The host's prompt is reused only if it still fits: it names the host's `cwd`, and cannot take memory notes.
		forcedPrompt: call.fork && cwd === ctx.cwd && !agent.memory ? replacedSystemPromptOf(ctx) : undefined,
	};
	return Object.freeze<Plan>({
		session,
		resumedTranscript: stored?.transcript,
		forkedEntries,
		description: oneLine(call.description ?? stored?.record?.description ?? call.task, 60),
		message: buildTaskMessage(call, agent, prompt, grant),
		answerFormat: answerFormatInstruction(call.schema),
		prefersBackground: agent.background,
		consents,
		consentsToDropExtensions: extensions.consentsToDrop ?? [],
		runsCodeAtStart: consents.length > 0 && extensions.addedPaths.length > 0,
		settings,
		timeoutMs: agent.timeoutMs,
		launch: Object.freeze(launch),
		job: Object.freeze(job),
		worktreeLocation,
		recoveredWorktree: target.recoveredWorktree,
		notes: [
			...[target.notes, agent.notes, notes, skillNotes, extensions.notes, env.notes].flat(),
			...(caller.job ? [] : notesOnUnknownProviders(ctx, settings)),
			...(trustedOriginal ? [NOTE_ON_UNTRUSTED_WORKTREE] : []),
			...notesOnIgnoredArguments(call),
			...(stored ? [] : notesOnTools(agent, grant, fork !== undefined)),
		],
	});
}

async function checkSchema(schema: JsonObject): Promise<void> {
	try {
		await (await importSerially(() => import("../util/json-schema.ts"))).compileJsonSchema(schema);
	} catch (error) {
		const message = `\`schema\` is not a valid JSON Schema: ${errorMessage(error).slice(0, 500)}`;
		throw withCorrection({ schema: undefined }, new Error(message, { cause: error }));
	}
}
