/** From a call to all that its run needs. Bad input is refused here, and nothing is started or written. */

import { statSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { CONFIG_DIR_NAME, type ExtensionContext, getAgentDir } from "@earendil-works/pi-coding-agent";
import type { Agent } from "../agents/agent.ts";
import { chooseModel } from "../agents/models.ts";
import { loadOverrides } from "../agents/overrides.ts";
import { findSkills } from "../agents/skills.ts";
import { piWouldTrust } from "../agents/trust.ts";
import type { Launch } from "../child/launch.ts";
import { mayDelegateAt } from "../domain/environment.ts";
import type { AgentPolicy, Job, JsonObject, Project } from "../domain/job.ts";
import { childVariables, readSettings, type Settings } from "../settings.ts";
import type { RunRecord } from "../store/record.ts";
import { load } from "../util/lazy.ts";
import { isInside, realPath } from "../util/paths.ts";
import { errorMessage, nameKey, someOf } from "../util/text.ts";
import { forcedPrompt } from "./fork.ts";
import { narrowAgent, toolsOfRun } from "./grants.ts";
import { type Call, type Host, knownTools } from "./host.ts";
import { providerExtensions, userPromptFile } from "./inherit.ts";
import { agentPrompt, firstMessage } from "./prompt.ts";
import { findTarget, type Target, trustFor } from "./target.ts";

export interface Plan extends Target {
	settings: Settings;
	launch: Launch;
	job: Job;
	/** The user message: the task, with what a fork or a schema adds. */
	message: string;
	fork?: RunRecord["fork"];
	allowedTools?: unknown;
	/** For a run in a worktree: the user's checkout, and the place for its own. */
	isolation?: { root: string; path: string };
}

export async function planRun(host: Host, ctx: ExtensionContext, call: Call, newId?: string): Promise<Plan> {
	const settings = readSettings();
	const target = findTarget(host, ctx, call, newId);
	const { sessionId, stored, project } = target;
	const allowedTools = call.allowedTools ?? stored?.record?.allowedTools;
	const agent = allowedTools ? narrowAgent(target.agent, allowedTools, knownTools(host)) : target.agent;
	if (call.schema) await checkSchema(call.schema);
	const isolation = await planIsolation(target, call);
	const inWorktree = (directory: string): string =>
		isolation && isInside(realPath(directory), isolation.root)
			? join(isolation.path, relative(isolation.root, realPath(directory)))
			: directory;
	const cwd = inWorktree(target.cwd);
	const home = inWorktree(host.uplink?.job?.anchor ?? project.cwd);

	const fork = call.fork
		? { at: Date.now(), hostTools: host.pi.getActiveTools(), hasAgent: target.hasAgent }
		: stored?.record?.fork;
	// A fork keeps the host's model, whose cache it is meant to hit, unless the call names another.
	const choice = fork
		? chooseModel(ctx, { ...agent, models: [], thinking: undefined }, { byAgent: new Map(), problems: [] }, call.model)
		: chooseModel(ctx, agent, loadOverrides(project), call.model);
	const { model, fallbacks, thinking } = choice;
	const granted = toolsOfRun(agent, agent.canDelegate && mayDelegateAt(settings.depth + 1), fork?.hostTools);
	const { tools, deniedTools } = granted;

	const skills = findSkills(host.pi, agent, project, target.cwd);
	const prompt = agentPrompt(agent, skills, granted, fork !== undefined);
	// pi would judge a worktree by where it lies, and not by the project that it copies.
	const trust = trustFor(ctx, target.cwd) ?? (isolation && piWouldTrust(target.cwd));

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
		sharesApiKey: ctx.modelRegistry.getProviderAuthStatus(model.provider).source === "runtime",
		trust,
		extensions: await providerExtensions(ctx, [model, ...fallbacks], cwd),
		prompt: fork ? "" : prompt,
		userPromptFile: userPromptFile(target.cwd, trust),
		tools,
		deniedTools,
		skills: agent.skills && skills.map((skill) => skill.filePath),
		contextFiles: agent.contextFiles === true,
		history: stored && { path: stored.transcript, size: statSync(stored.transcript).size },
	};
	const inherited = host.uplink?.job?.confinements ?? [];
	const job: Job = {
		...agentPolicy(agent, project),
		sessionId,
		project,
		model,
		fallbacks,
		thinking,
		tools,
		requiredTools: fork ? [] : agent.unverifiedTools.filter((tool) => tools?.includes(tool)),
		contextFiles: Array.isArray(agent.contextFiles) && !fork ? agent.contextFiles : undefined,
		confinements: [
			...inherited.map((confinement) => ({ ...confinement, cwd: inWorktree(confinement.cwd) })),
			...(agent.permissionMode === "default" ? [] : [{ mode: agent.permissionMode, cwd }]),
		],
		anchor: isInside(cwd, home) ? home : cwd,
		schema: call.schema,
		forkedAt: fork?.at,
		// It would state the host's directory, and leave no place for the agent's notes.
		forcedPrompt: call.fork && cwd === ctx.cwd && !agent.memory ? forcedPrompt(ctx) : undefined,
	};

	const message = firstMessage(call, agent, prompt, granted);
	const notes = [...target.notes, ...choice.notes];
	if (agent.droppedTools.length > 0 && !stored)
		notes.push(`It ran without tools that pi lacks: ${someOf(agent.droppedTools, 8)}.`);
	return { ...target, agent, allowedTools, settings, launch, job, fork, isolation, notes, message };
}

function agentPolicy(agent: Agent, project: Project): AgentPolicy {
	const { name, extraTools, keepProcesses, maxTurns, maxCostUsd, rules, check, hooks, mcpServers } = agent;
	const limits = { extraTools, keepProcesses, maxTurns, maxCostUsd, rules, check, hooks, mcpServers };
	return { ...limits, agent: name, memoryFile: memoryFile(agent, project) };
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
		throw new Error(`\`schema\` is not a valid JSON Schema: ${errorMessage(error).slice(0, 500)}`);
	}
}

async function planIsolation({ sessionId, stored, agent, cwd }: Target, call: Call): Promise<Plan["isolation"]> {
	if (stored && call.worktree && !stored.record?.isolated) {
		throw new Error(
			`The session ${sessionId} ran without a worktree, and resumes where it ran. Leave out \`worktree\`, or start a new session.`,
		);
	}
	if (!(stored ? stored.record?.isolated : call.worktree || agent.worktree)) return undefined;
	const { findRepository } = await load(() => import("../workspace/worktree/worktree.ts"));
	const path = stored?.record?.worktree?.path ?? join(realPath(getAgentDir()), "subagent-worktrees", sessionId);
	return { root: realPath(await findRepository(cwd)), path };
}
