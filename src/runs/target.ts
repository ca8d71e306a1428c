/** Which session, agent and directory a call means. */
import { uuidv7 } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type Agent, plainAgent } from "../agents/agent.ts";
import { Catalog, findAgent } from "../agents/catalog.ts";
import { findAgentFiles, stat } from "../agents/folders.ts";
import { piWouldTrust } from "../agents/trust.ts";
import { hostArguments } from "../child/host-command.ts";
import type { Project } from "../domain/job.ts";
import { findSession, isSessionId, type StoredSession } from "../store/sessions.ts";
import { readHeader } from "../store/transcript.ts";
import { isInside, realPath, resolveUserPath } from "../util/paths.ts";
import { nameKey, oneLine } from "../util/text.ts";
import { type Call, type Host, knownTools, projectOf } from "./host.ts";

/** What a fork with no agent runs as. */
const FORK = plainAgent("fork", { path: "", dialect: "pi", scope: "bundled" });

export interface Target {
	sessionId: string;
	stored?: StoredSession;
	agent: Agent;
	hasAgent: boolean;
	project: Project;
	cwd: string;
	notes: string[];
}

export const catalogOf = (host: Host, project: Project): Catalog =>
	new Catalog(findAgentFiles(project), knownTools(host));

export function findTarget(host: Host, ctx: ExtensionContext, call: Call, newId: string = uuidv7()): Target {
	if (call.fork && call.sessionId)
		throw new Error("`fork` starts a new session, so it cannot go with `sessionId`. Leave out one of them.");
	if (call.fork && host.uplink?.job?.forkedAt !== undefined)
		throw new Error("A fork cannot fork again. Do the work yourself, or call an agent without `fork`.");
	if (call.sessionId) return findResumed(host, ctx, call, call.sessionId);

	const project = projectOf(host, ctx);
	const cwd = resolveUserPath(call.cwd ?? ".", ctx.cwd);
	if (!stat(cwd)?.isDirectory())
		throw new Error(`The working directory ${cwd} does not exist. Give a directory as \`cwd\`, or leave it out.`);
	const hasAgent = call.agent !== undefined || !call.fork;
	const agent = hasAgent ? findAgent(catalogOf(host, project), call.agent ?? "general-purpose") : FORK;
	return { sessionId: newId, agent, hasAgent, project, cwd, notes: [] };
}

function findResumed(host: Host, ctx: ExtensionContext, call: Call, reference: string): Target {
	const stored = requireSession(reference);
	const { id, record } = stored;
	if (record && call.agent && nameKey(call.agent) !== nameKey(record.agent)) {
		throw new Error(
			`The session ${id} belongs to the agent "${record.agent}", not "${call.agent}". Leave out \`agent\`, or start a new session.`,
		);
	}
	const name = record?.agent ?? call.agent;
	if (!name) throw new Error(`The session ${id} does not record its agent. Pass \`agent\` too, this once.`);

	const cwd = record?.cwd ?? readHeader(stored.transcript).cwd ?? ctx.cwd;
	if (!stat(cwd)?.isDirectory())
		throw new Error(
			`The session ${id} ran in ${cwd}, which no longer exists. Restore that directory, or start a new session.`,
		);
	const isElsewhere = call.cwd !== undefined && realPath(resolveUserPath(call.cwd, ctx.cwd)) !== realPath(cwd);
	const notes = isElsewhere ? [`It ran in its session's directory, ${cwd}; \`cwd\` was ignored.`] : [];

	// The agent is looked up where it was at first. Another project's agent of that name may grant more.
	let project = projectOf(host, ctx);
	if (record && record.project.cwd !== project.cwd) {
		const origin = record.project.cwd;
		project = { cwd: origin, trusted: trustFor(ctx, origin) ?? piWouldTrust(origin), approved: false };
	}
	const hasAgent = record?.fork?.hasAgent ?? true;
	const agent = hasAgent ? findAgent(catalogOf(host, project), name) : FORK;
	if (record?.project.ownsAgent && agent.source.scope !== "project") {
		throw new Error(
			`The session ${id} belongs to the agent "${name}" of ${project.cwd}, whose file is gone or not trusted. Restore or trust it.`,
		);
	}
	return { sessionId: id, stored, agent, hasAgent, project, cwd, notes };
}

export function requireSession(reference: string): StoredSession {
	const advice =
		"Use the ID from a result's last line or a handle such as coder-1, or leave out `sessionId` to start anew.";
	if (!isSessionId(reference)) throw new Error(`"${oneLine(reference, 80)}" is not a valid sessionId. ${advice}`);
	const stored = findSession(reference.toLowerCase()) ?? findSession(reference);
	if (!stored) throw new Error(`There is no subagent session "${reference}". ${advice}`);
	return stored;
}

/** The host's own decision where it has one for this directory. `--approve` trusts any directory, so it goes no further. */
export function trustFor(ctx: ExtensionContext, directory: string): boolean | undefined {
	if (hostArguments().projectTrustOverride === false) return false;
	const [path, own] = [realPath(directory), realPath(ctx.cwd)];
	if (path === own) return ctx.isProjectTrusted();
	return isInside(path, own) && !ctx.isProjectTrusted() ? false : undefined;
}
