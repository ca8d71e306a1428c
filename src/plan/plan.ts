/** From a call to all that its run needs. Bad input is refused here, and nothing is started or written. */
import { join, relative, resolve } from "node:path";
import { CONFIG_DIR_NAME, type ExtensionContext, getAgentDir } from "@earendil-works/pi-coding-agent";
import type { Agent } from "../agents/agent.ts";
import { chooseModel } from "../agents/models.ts";
import { loadOverrides } from "../agents/overrides.ts";
import { findSkills } from "../agents/skills.ts";
import { piWouldTrust } from "../agents/trust.ts";
import type { Launch } from "../child/launch.ts";
import { mayDelegateAt } from "../domain/environment.ts";
import type { Job, JsonObject, Project } from "../domain/job.ts";
import type { ModelRef } from "../domain/model.ts";
import type { Isolation, Worktree } from "../domain/worktree.ts";
import { childVariables, readSettings, type Settings } from "../settings.ts";
import type { SessionFacts } from "../store/record.ts";
import { transcriptPath, worktreePath } from "../store/sessions.ts";
import { headerLine } from "../store/transcript.ts";
import { load } from "../util/lazy.ts";
import { isInside, realPath } from "../util/paths.ts";
import { errorMessage, nameKey, oneLine, someOf } from "../util/text.ts";
import type { WorktreeSite } from "../workspace/worktree/check-out.ts";
import { type Call, type Caller, knownTools } from "./caller.ts";
import { type Consent, consentNeeded } from "./consent.ts";
import { copyBranch, forcedPrompt } from "./fork.ts";
import { grantOfRun, narrowAgent } from "./grants.ts";
import { providerExtensions, userPromptFile } from "./other-directory.ts";
import { agentPrompt, answerFormat, taskMessage } from "./prompt.ts";
import { findTarget, type Target, trustFor } from "./target.ts";

const MAX_TASK_BYTES = 8 * 1024 * 1024;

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
	readonly consent?: Consent;
	readonly settings: Settings;
	readonly launch: Launch;
	readonly job: Job;
	/** Set for a run in a worktree. */
	readonly site?: WorktreeSite;
	/** The worktree of a session that has lost its record. */
	readonly recovered?: Worktree;
	/** Where the run will not be as it was asked for. */
	readonly notes: string[];
}

export function checkTask(task: string): void {
	if (task.trim() === "") throw new Error("`task` is blank. Say what the agent is to do.");
	if (Buffer.byteLength(task) > MAX_TASK_BYTES)
		throw new Error("`task` is over 8 MB. Put the material in a file, and name the file in the task.");
}

/** @param newId The ID for a new session, if a child has been started with one already. */
export async function planRun(caller: Caller, call: Call, newId?: string): Promise<Plan> {
	const { pi, ctx } = caller;
	const settings = readSettings();
	const target = await findTarget(caller, call, newId);
	const { sessionId, stored, project } = target;
	if (call.schema) await checkSchema(call.schema);
	const site = await planWorktreeSite(target, call, caller.job?.isolation);
	const session = sessionFacts(caller, call, target, site !== undefined);
	const { fork, allowedTools } = session;
	const agent = allowedTools ? narrowAgent(target.agent, allowedTools, knownTools(pi)) : target.agent;

	const relocate = (directory: string): string =>
		site && isInside(realPath(directory), site.root)
			? join(site.path, relative(site.root, realPath(directory)))
			: directory;
	const cwd = relocate(target.cwd);
	const grant = grantOfRun(agent, {
		cwd,
		projectCwd: project.cwd,
		relocate,
		mayDelegate: mayDelegateAt(settings.depth + 1),
		parent: caller.job?.grant,
		hostTools: fork?.hostTools,
	});
	// A fork keeps the host's model, whose cache it is meant to hit, unless the call names another.
	const { model, fallbacks, thinking, notes } = fork
		? chooseModel(ctx, { ...agent, models: [], thinking: undefined }, { byAgent: new Map(), problems: [] }, call.model)
		: chooseModel(ctx, agent, loadOverrides(project), call.model);
	const skills = findSkills(pi, agent, project, target.cwd);
	const prompt = agentPrompt(agent, skills, grant, fork !== undefined);
	// pi would judge a worktree by where it lies, and not by the project that it copies.
	const trust = trustFor(ctx, target.cwd) ?? (site && piWouldTrust(target.cwd));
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
		extensions: await providerExtensions(ctx, [model, ...fallbacks], cwd, trust),
		prompt: fork ? "" : prompt,
		userPromptFile: userPromptFile(target.cwd, trust),
		tools: grant.tools,
		deniedTools: grant.deniedTools,
		skills: agent.skills && skills.map((skill) => skill.filePath),
		contextFiles: agent.contextFiles === true,
		history: stored ? { path: transcriptPath(sessionId) } : forkHistory(ctx, cwd, forkedEntries),
	};
	const job: Job = {
		sessionId,
		lineage: [...(caller.job?.lineage ?? []), sessionId],
		agent: agent.name,
		project,
		grant,
		isolation: isolationOf(site, caller.job?.isolation, cwd),
		isRecorded: settings.record,
		model,
		fallbacks,
		thinking,
		apiKeys: await runtimeApiKeys(ctx, [model, ...fallbacks]),
		maxTurns: agent.maxTurns,
		maxCostUsd: agent.maxCostUsd,
		keepProcesses: agent.keepProcesses,
		check: agent.check,
		schema: call.schema,
		mcpServers: agent.mcpServers,
		memoryFile: memoryFile(agent, project),
		contextFiles: Array.isArray(agent.contextFiles) && !fork ? agent.contextFiles : undefined,
		forkedAt: fork?.at,
		// The host's prompt states the host's directory, and leaves no place for the agent's notes.
		forcedPrompt: call.fork && cwd === ctx.cwd && !agent.memory ? forcedPrompt(ctx) : undefined,
	};
	const dropped = stored ? [] : agent.droppedTools;
	return Object.freeze({
		session,
		resumes: stored?.transcript,
		forkedEntries,
		description: oneLine(call.description ?? call.task, 60),
		message: taskMessage(call, agent, prompt, grant),
		answerFormat: answerFormat(call.schema),
		prefersBackground: agent.background,
		consent: consentNeeded(agent, project),
		settings,
		launch: Object.freeze(launch),
		job: Object.freeze(job),
		site,
		recovered: target.recovered,
		notes: [
			...target.notes,
			...notes,
			...(dropped.length > 0 ? [`It ran without tools that pi lacks: ${someOf(dropped, 8)}.`] : []),
		],
	});
}

function sessionFacts({ pi }: Caller, call: Call, target: Target, isolated: boolean): SessionFacts {
	const { sessionId, stored, agent, hasAgent, project, cwd } = target;
	const earlier = stored?.record;
	return {
		sessionId,
		agent: earlier?.agent ?? agent.name,
		project: earlier?.project ?? { cwd: project.cwd, ownsAgent: agent.source.scope === "project" },
		cwd,
		createdAt: earlier?.createdAt ?? new Date().toISOString(),
		fork: call.fork ? { at: Date.now(), hostTools: pi.getActiveTools(), hasAgent } : earlier?.fork,
		allowedTools: call.allowedTools ?? earlier?.allowedTools,
		isolated,
	};
}

/** Providers key their cache on the ID in the header, so the child's copy has the host's. */
function forkHistory(ctx: ExtensionContext, cwd: string, entries: string | undefined): Launch["history"] {
	if (entries === undefined) return undefined;
	return { text: headerLine(ctx.sessionManager.getSessionId(), cwd, Date.now()) + entries };
}

async function runtimeApiKeys({ modelRegistry }: ExtensionContext, models: ModelRef[]): Promise<Job["apiKeys"]> {
	const keys: Record<string, string> = {};
	for (const { provider } of models) {
		if (modelRegistry.getProviderAuthStatus(provider).source !== "runtime") continue;
		const key = await modelRegistry.getApiKeyForProvider(provider);
		if (key) keys[provider] = key;
	}
	return keys;
}

function memoryFile({ memory, name }: Agent, project: Project): string | undefined {
	if (!memory) return undefined;
	const file = nameKey(name).replace(/[^\p{L}\p{N}-]/gu, (character) => `%${character.codePointAt(0)?.toString(16)}`);
	return join(
		memory === "user" ? resolve(getAgentDir()) : join(project.cwd, CONFIG_DIR_NAME),
		"subagent-memory",
		`${file}.md`,
	);
}

async function checkSchema(schema: JsonObject): Promise<void> {
	try {
		await (await load(() => import("../util/json-schema.ts"))).compileSchema(schema);
	} catch (error) {
		throw new Error(`\`schema\` is not a valid JSON Schema: ${errorMessage(error).slice(0, 500)}`, { cause: error });
	}
}

async function planWorktreeSite(target: Target, call: Call, around?: Isolation): Promise<WorktreeSite | undefined> {
	const { sessionId, stored, recovered, agent, cwd } = target;
	const wasIsolated = stored?.record?.isolated ?? recovered !== undefined;
	if (stored && call.worktree && !wasIsolated) {
		throw new Error(
			`The session ${sessionId} ran without a worktree, and resumes where it ran. Leave out \`worktree\`, or start a new session.`,
		);
	}
	if (!(stored ? wasIsolated : call.worktree || agent.worktree)) return undefined;
	const { findRepository } = await load(() => import("../workspace/worktree/worktree.ts"));
	const earlier = stored?.record?.worktree;
	const root = realPath(await findRepository(cwd));
	const home = earlier?.copy?.home ?? (root === around?.path ? around.originals[0] : undefined) ?? root;
	return { root, home, path: earlier?.path ?? worktreePath(sessionId) };
}

/** @param around The worktree that the caller is in. */
function isolationOf(
	site: WorktreeSite | undefined,
	around: Isolation | undefined,
	cwd: string,
): Isolation | undefined {
	if (site) return { path: site.path, originals: [...new Set([site.home, site.root])] };
	return around && isInside(realPath(cwd), around.path) ? around : undefined;
}
