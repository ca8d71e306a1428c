/** Resolves which session, agent and working directory a call refers to. */

import { accessSync, constants, existsSync } from "node:fs";
import { join, relative, sep } from "node:path";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { v7 as newSessionId } from "uuid";
import { type Agent, plainAgent } from "../agents/agent.ts";
import { Catalog, findAgent } from "../agents/catalog.ts";
import { describeFault } from "../agents/overrides/overrides.ts";
import { stat } from "../agents/sources/inputs.ts";
import { findAgentFiles } from "../agents/sources/listing.ts";
import { piWouldTrust } from "../agents/sources/trust.ts";
import { AdvisedError } from "../domain/advice.ts";
import type { Project } from "../domain/job.ts";
import type { Worktree } from "../domain/worktree.ts";
import { hostArguments } from "../launch/host-command.ts";
import { worktreePath, worktreesDirectory } from "../store/locations.ts";
import type { AnyRecord } from "../store/record.ts";
import { requireSession, type StoredSession } from "../store/sessions.ts";
import { readHeader } from "../store/transcript.ts";
import { load } from "../util/lazy.ts";
import { isInside, realPath, resolveUserPath } from "../util/paths.ts";
import { nameKey } from "../util/text.ts";
import { type Call, type Caller, knownTools, projectOf } from "./caller.ts";

/** The agent that a fork runs as when its call names no agent. It has no prompt and no restrictions of its own. */
const DEFAULT_FORK_AGENT = plainAgent("fork", { path: "", dialect: "pi", scope: "bundled" });

/** The session, agent and working directory that a call refers to. */
export interface Target {
	sessionId: string;
	stored?: StoredSession;
	/** The worktree that was found on disk for a resumed session whose `run.json` is lost. */
	recovered?: Worktree;
	agent: Agent;
	/** False for a fork whose call named no agent. */
	hasAgent: boolean;
	project: Project;
	cwd: string;
	notes: string[];
}

export const catalogOf = (caller: Caller, project: Project = projectOf(caller)): Catalog =>
	new Catalog(findAgentFiles(project), knownTools(caller));

export async function findTarget(caller: Caller, call: Call, newId: string = newSessionId()): Promise<Target> {
	if (call.fork && call.sessionId)
		throw new AdvisedError(
			({ argument, isForUser }) =>
				`${argument("fork")} starts a new session, so it cannot go with ${isForUser ? "a run to resume" : argument("sessionId")}. Leave out one of them.`,
		);
	if (call.fork && caller.job?.forkedAt !== undefined)
		throw new Error("A fork cannot fork again. Do the work yourself, or call an agent without `fork`.");
	if (call.sessionId) return findResumed(caller, call, requireSession(call.sessionId));

	const project = projectOf(caller);
	const cwd = resolveUserPath(call.cwd ?? ".", caller.ctx.cwd);
	if (!stat(cwd)?.isDirectory())
		throw new AdvisedError(
			({ argument }) =>
				`The working directory ${cwd} does not exist. Give a directory as ${argument("cwd")}, or leave it out.`,
		);
	requireEnterable(cwd);
	const hasAgent = call.agent !== undefined || !call.fork;
	if (!hasAgent) return { sessionId: newId, agent: DEFAULT_FORK_AGENT, hasAgent, project, cwd, notes: [] };
	const catalog = catalogOf(caller, project);
	const agent = findAgent(catalog, call.agent ?? "general-purpose", caller.job?.family);
	if (agent.isForPersonOnly && !call.isByPerson && !isNamedByCaller(caller, catalog, agent)) {
		throw new Error(
			`The agent "${agent.name}" has disable-model-invocation, so only the user can start it, with /agent. Choose another.`,
		);
	}
	return {
		sessionId: newId,
		agent,
		hasAgent,
		project,
		cwd,
		notes: catalog.listing.overrides.faults.map(describeFault),
	};
}

/** Whether the calling agent's rules allow this agent by name, which overrides `disable-model-invocation`. */
const isNamedByCaller = ({ job }: Caller, catalog: Catalog, { name }: Agent): boolean =>
	(job?.grant.limits[0]?.ruleSets.flat() ?? []).some(
		({ tool, effect, pattern }) =>
			tool === "subagent" &&
			effect === "allow" &&
			pattern &&
			catalog.winner(pattern, job?.family) === catalog.winner(name),
	);

async function findResumed(caller: Caller, call: Call, stored: StoredSession): Promise<Target> {
	const { ctx } = caller;
	const { id, record } = stored;
	// Look the agent up in the session's original project, since another project's agent of that name may allow more.
	let project = projectOf(caller);
	if (record && record.project.cwd !== project.cwd) {
		const origin = record.project.cwd;
		project = { cwd: origin, trusted: trustFor(ctx, origin) ?? piWouldTrust(origin), approved: false };
	}
	const catalog = catalogOf(caller, project);
	if (record && call.agent && !isSameAgent(catalog, call.agent, record.agent, caller.job?.family)) {
		throw new Error(
			`The session ${id} belongs to the agent "${record.agent}", not "${call.agent}". Leave out \`agent\`, or start a new session.`,
		);
	}
	if (!existsSync(stored.transcript))
		throw new Error(
			`The history of the session ${id}, ${stored.transcript}, is missing. Restore it, or start a new session.`,
		);
	const name = record?.agent ?? call.agent;
	if (!name)
		throw new AdvisedError(
			({ isForUser }) =>
				`The session ${id} does not record its agent. ${isForUser ? "Ask the model to resume it with its agent's name" : "Pass `agent` too"}, this once.`,
		);

	const { cwd, recovered } = record ? { cwd: cwdFromRecord(record, caller) } : await cwdFromTranscript(stored, ctx.cwd);
	if (!stat(cwd)?.isDirectory())
		throw new Error(
			`The session ${id} ran in ${cwd}, which no longer exists. Restore that directory, or start a new session.`,
		);
	requireEnterable(cwd);
	const isElsewhere = call.cwd !== undefined && realPath(resolveUserPath(call.cwd, ctx.cwd)) !== realPath(cwd);
	const notes = isElsewhere ? [`It ran in its session's directory, ${cwd}; \`cwd\` was ignored.`] : [];
	if (recovered) notes.push(`Its record was lost. Its worktree was found, and is taken to be of ${recovered.root}.`);

	const hasAgent = record?.fork?.hasAgent ?? true;
	const agent = hasAgent ? findAgent(catalog, name) : DEFAULT_FORK_AGENT;
	if (hasAgent) notes.push(...catalog.listing.overrides.faults.map(describeFault));
	if (record?.project.ownsAgent && agent.source.scope !== "project") {
		throw new Error(
			`The session ${id} belongs to the agent "${name}" of ${project.cwd}, whose file is gone or not trusted. Restore or trust it.`,
		);
	}
	return { sessionId: id, stored, recovered, agent, hasAgent, project, cwd, notes };
}

function isSameAgent(catalog: Catalog, called: string, stored: string, family: string | undefined): boolean {
	const entry = catalog.winner(stored);
	return nameKey(called) === nameKey(stored) || (entry !== undefined && catalog.winner(called, family) === entry);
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
function cwdFromRecord({ cwd, worktree, project }: AnyRecord, { job }: Caller): string {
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
	const ranIn = readHeader(transcript).cwd ?? hostCwd;
	const path = worktreePath(id);
	if (!existsSync(path)) return { cwd: ranIn };
	const { recoverWorktree } = await load(() => import("../workspace/worktree/recover.ts"));
	const recovered = await recoverWorktree(path, id, hostCwd);
	return { cwd: join(recovered.root, isInside(ranIn, path) ? relative(path, ranIn) : ""), recovered };
}

/**
 * Whether the host trusts the project in `directory`, or undefined if the child's pi has to decide. The host's trust is
 * passed on only for the host's own directory, because a child started with `--approve` would trust any directory.
 */
export function trustFor(ctx: ExtensionContext, directory: string): boolean | undefined {
	if (hostArguments().projectTrustOverride === false) return false;
	const [path, own] = [realPath(directory), realPath(ctx.cwd)];
	if (path === own) return ctx.isProjectTrusted();
	return isInside(path, own) && !ctx.isProjectTrusted() ? false : undefined;
}
