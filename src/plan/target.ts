/** Resolves which session, agent and working directory a call refers to. */

import { accessSync, constants, existsSync } from "node:fs";
import { join, relative, sep } from "node:path";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { v7 as newSessionId } from "uuid";
import { type Agent, agentWithDefaults } from "../agents/agent.ts";
import { AgentCatalog, findAgent } from "../agents/catalog.ts";
import { describeOverridesFileError } from "../agents/overrides/overrides.ts";
import { tryStat } from "../agents/sources/inputs.ts";
import { findAgentFiles } from "../agents/sources/listing.ts";
import { wouldPiTrustDirectory } from "../agents/sources/trust.ts";
import { ErrorWithAdvice } from "../domain/advice.ts";
import { withCorrection } from "../domain/corrections.ts";
import type { HostProject } from "../domain/job.ts";
import type { Worktree } from "../domain/worktree.ts";
import { hostCommandLineFlags } from "../launch/host-command.ts";
import { worktreePath, worktreesDirectory } from "../store/locations.ts";
import type { AnyVersionRunRecord } from "../store/record.ts";
import { requireStoredSession, type StoredSession } from "../store/sessions.ts";
import { readTranscriptHeader } from "../store/transcript.ts";
import { importSerially } from "../util/lazy.ts";
import { isInside, realPath, resolveUserPath } from "../util/paths.ts";
import { normalizeAgentName } from "../util/text.ts";
import { type CallerContext, hostProjectOf, knownToolsOf, type SubagentCall } from "./caller.ts";

/** The agent that a fork runs as when its call names no agent. It has no prompt and no restrictions of its own. */
const DEFAULT_FORK_AGENT = agentWithDefaults("fork", { path: "", dialect: "pi", scope: "bundled" });

/** The session, agent and working directory that a call refers to. */
export interface CallTarget {
	sessionId: string;
	stored?: StoredSession;
	/** The worktree that was found on disk for a resumed session whose `run.json` is lost. */
	recoveredWorktree?: Worktree;
	agent: Agent;
	/** False for a fork whose call named no agent. */
	hasAgent: boolean;
	project: HostProject;
	cwd: string;
	notes: string[];
}

export const agentCatalogOf = (caller: CallerContext, project: HostProject = hostProjectOf(caller)): AgentCatalog =>
	new AgentCatalog(findAgentFiles(project), knownToolsOf(caller));

export async function resolveCallTarget(
	caller: CallerContext,
	call: SubagentCall,
	newId: string = newSessionId(),
): Promise<CallTarget> {
	if (call.fork && call.sessionId)
		throw withCorrection(
			{ fork: undefined },
			new ErrorWithAdvice(
				({ argument, isForUser }) =>
					`${argument("fork")} starts a new session, so it cannot go with ${isForUser ? "a run to resume" : argument("sessionId")}. Leave out one of them.`,
			),
		);
	if (call.fork && caller.job?.forkedAt !== undefined)
		throw withCorrection(
			{ fork: undefined },
			new Error("A fork cannot fork again. Do the work yourself, or call an agent without `fork`."),
		);
	if (call.sessionId) return findResumed(caller, call, requireStoredSession(call.sessionId));

	const project = hostProjectOf(caller);
	const cwd = resolveUserPath(call.cwd ?? ".", caller.ctx.cwd);
	if (!tryStat(cwd)?.isDirectory())
		throw withCorrection(
			{ cwd: undefined },
			new ErrorWithAdvice(
				({ argument }) =>
					`The working directory ${cwd} does not exist. Give a directory as ${argument("cwd")}, or leave it out.`,
			),
		);
	requireEnterable(cwd);
	const hasAgent = call.agent !== undefined || !call.fork;
	if (!hasAgent) return { sessionId: newId, agent: DEFAULT_FORK_AGENT, hasAgent, project, cwd, notes: [] };
	const catalog = agentCatalogOf(caller, project);
	const agent = findAgent(catalog, call.agent ?? "general-purpose", caller.job?.family);
	if (agent.isForPersonOnly && !call.isByPerson && !isNamedByCaller(caller, catalog, agent)) {
		throw withCorrection(
			{ agent: "<another agent>" },
			new Error(
				`The agent "${agent.name}" has disable-model-invocation, so only the user can start it, with /agent. Choose another.`,
			),
		);
	}
	return {
		sessionId: newId,
		agent,
		hasAgent,
		project,
		cwd,
		notes: catalog.listing.overrides.faults.map(describeOverridesFileError),
	};
}

/** Whether the calling agent's rules allow this agent by name, which overrides `disable-model-invocation`. */
const isNamedByCaller = ({ job }: CallerContext, catalog: AgentCatalog, { name }: Agent): boolean =>
	(job?.grant.limits[0]?.ruleSets.flat() ?? []).some(
		({ tool, effect, pattern }) =>
			tool === "subagent" &&
			effect === "allow" &&
			pattern &&
			catalog.entryNamed(pattern, job?.family) === catalog.entryNamed(name),
	);

async function findResumed(caller: CallerContext, call: SubagentCall, stored: StoredSession): Promise<CallTarget> {
	const { ctx } = caller;
	const { id, record } = stored;
	// Look the agent up in the session's original project, since another project's agent of that name may allow more.
	let project = hostProjectOf(caller);
	if (record && record.project.cwd !== project.cwd) {
		const origin = record.project.cwd;
		project = { cwd: origin, trusted: projectTrustOf(ctx, origin) ?? wouldPiTrustDirectory(origin), approved: false };
	}
	const catalog = agentCatalogOf(caller, project);
	if (record && call.agent && !isSameAgent(catalog, call.agent, record.agent, caller.job?.family)) {
		throw withCorrection(
			{ agent: record.agent },
			new Error(
				`The session ${id} belongs to the agent "${record.agent}", not "${call.agent}". Leave out \`agent\`, or start a new session.`,
			),
		);
	}
	if (!existsSync(stored.transcript))
		throw withCorrection(
			{ sessionId: undefined },
			new Error(
				`The history of the session ${id}, ${stored.transcript}, is missing. Restore it, or start a new session.`,
			),
		);
	const name = record?.agent ?? call.agent;
	if (!name)
		throw withCorrection(
			{ agent: "<its agent>" },
			new ErrorWithAdvice(
				({ isForUser }) =>
					`The session ${id} does not record its agent. ${isForUser ? "Ask the model to resume it with its agent's name" : "Pass `agent` too"}, this once.`,
			),
		);

	const { cwd, recovered } = record ? { cwd: cwdFromRecord(record, caller) } : await cwdFromTranscript(stored, ctx.cwd);
	if (!tryStat(cwd)?.isDirectory())
		throw withCorrection(
			{ sessionId: undefined },
			new Error(
				`The session ${id} ran in ${cwd}, which no longer exists. Restore that directory, or start a new session.`,
			),
		);
	requireEnterable(cwd);
	const isElsewhere = call.cwd !== undefined && realPath(resolveUserPath(call.cwd, ctx.cwd)) !== realPath(cwd);
	const notes = isElsewhere ? [`It ran in its session's directory, ${cwd}; \`cwd\` was ignored.`] : [];
	if (recovered) notes.push(`Its record was lost. Its worktree was found, and is taken to be of ${recovered.root}.`);

	const hasAgent = record?.fork?.hasAgent ?? true;
	const agent = hasAgent ? findAgent(catalog, name) : DEFAULT_FORK_AGENT;
	if (hasAgent) notes.push(...catalog.listing.overrides.faults.map(describeOverridesFileError));
	if (record?.project.ownsAgent && agent.source.scope !== "project") {
		throw new Error(
			`The session ${id} belongs to the agent "${name}" of ${project.cwd}, whose file is gone or not trusted. Restore or trust it.`,
		);
	}
	return { sessionId: id, stored, recoveredWorktree: recovered, agent, hasAgent, project, cwd, notes };
}

function isSameAgent(catalog: AgentCatalog, called: string, stored: string, family: string | undefined): boolean {
	const entry = catalog.entryNamed(stored);
	return (
		normalizeAgentName(called) === normalizeAgentName(stored) ||
		(entry !== undefined && catalog.entryNamed(called, family) === entry)
	);
}

function requireEnterable(directory: string): void {
	try {
		accessSync(directory, constants.X_OK);
	} catch (error) {
		throw new Error(`You may not enter the working directory ${directory}. Change its permissions.`, { cause: error });
	}
}

/**
 * The working directory in which a stored session resumes. A nested session whose worktree was copied from its parent's
 * worktree moves to the user's checkout if the top host resumes it, or if the parent's worktree is gone.
 */
function cwdFromRecord({ cwd, worktree, project }: AnyVersionRunRecord, { job }: CallerContext): string {
	const isLeftBehind = worktree && isInside(cwd, worktreesDirectory()) && (!job || !existsSync(cwd));
	if (!isLeftBehind) return cwd;
	const [, ...within] = relative(worktreesDirectory(), cwd).split(sep);
	const home = worktree.copy?.home ?? project.cwd;
	return [join(home, ...within)].find(existsSync) ?? home;
}

/**
 * The working directory for a session whose `run.json` is lost, taken from the transcript's header. If the session has
 * a worktree, the worktree is recovered and the directory is mapped back to the original checkout.
 */
async function cwdFromTranscript(
	{ id, transcript }: StoredSession,
	hostCwd: string,
): Promise<{ cwd: string; recovered?: Worktree }> {
	const ranIn = readTranscriptHeader(transcript).cwd ?? hostCwd;
	const path = worktreePath(id);
	if (!existsSync(path)) return { cwd: ranIn };
	const { recoverWorktree } = await importSerially(() => import("../workspace/worktree/recover.ts"));
	const recovered = await recoverWorktree(path, id, hostCwd);
	return { cwd: join(recovered.root, isInside(ranIn, path) ? relative(path, ranIn) : ""), recovered };
}

/**
 * Whether the host trusts the project in `directory`, or undefined if the child's pi has to decide. The host's trust is
 * passed on only for the host's own directory, because a child started with `--approve` would trust any directory.
 */
export function projectTrustOf(ctx: ExtensionContext, directory: string): boolean | undefined {
	if (hostCommandLineFlags().projectTrustOverride === false) return false;
	const [path, own] = [realPath(directory), realPath(ctx.cwd)];
	if (path === own) return ctx.isProjectTrusted();
	return isInside(path, own) && !ctx.isProjectTrusted() ? false : undefined;
}
