/**
 * Decides and checks a run's tool location: local, in a sandbox, or on a remote machine. A run never falls back to
 * unconfined local tools unless its agent's file allows that.
 */
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import type { Agent } from "../agents/agent.ts";
import type { Grant } from "../domain/grant.ts";
import { credentialPaths, isProtectedPath, WRITE_PROTECTED_NAMES } from "../domain/protected-paths.ts";
import { effectiveSandboxOf, stricterSandboxMode } from "../domain/sandbox.ts";
import type { EnvSettings } from "../settings.ts";
import { worktreesDirectory } from "../store/locations.ts";
import { importSerially } from "../util/lazy.ts";
import { isInside, PACKAGE_ROOT, realPath, resolveUserPath } from "../util/paths.ts";

const whyNoSandbox = async (): Promise<string | undefined> =>
	(await importSerially(() => import("../launch/sandbox.ts"))).whyNoSandbox();

/**
 * Returns the agent with the sandbox that it will really have. The sandbox is raised to the minimum mode that
 * `PI_SUBAGENT_SANDBOX` sets or, with no minimum, dropped if it is optional and cannot be started.
 */
export async function resolveToolLocation(agent: Agent, { sandbox: minimumMode }: EnvSettings): Promise<Agent> {
	const settled = { ...agent, canDelegate: agent.canDelegate && !agent.runOn };
	if (minimumMode) {
		// A project's file that opens the network needs approval only when it loosens the user's minimum sandbox. With no
		// minimum, a sandbox with network access is still stricter than no sandbox.
		const path = agent.networkOpenedBy;
		const consent = path ? [{ agent: agent.name, path, commands: [`network: ${agent.network}`] }] : [];
		return {
			...settled,
			sandbox: stricterSandboxMode(agent.sandbox, minimumMode),
			consents: [...agent.consents, ...consent],
		};
	}
	if (!agent.isSandboxOptional) return settled;
	const cause = agent.runOn ? "It runs on another machine." : await whyNoSandbox();
	if (!cause) return settled;
	const notes = [...agent.notes, `It was not confined, although its file says workspace-write. ${cause}`];
	return { ...settled, sandbox: undefined, notes };
}

/** Throws unless every sandbox in the run's grant can be enforced at the run's tool location. */
export async function requireToolLocation(
	agent: Agent,
	grant: Grant,
	projectCwd: string,
	isInSandbox: boolean,
): Promise<void> {
	const confinement = effectiveSandboxOf(grant.limits);
	const cause =
		whyNotRemote(agent, confinement !== undefined) ??
		(confinement?.writable && whyNotWritable(confinement.writable, realPath(projectCwd))) ??
		[...(confinement?.extraWritable ?? []), ...protectedEntriesOf(grant)]
			.map((path) => whyNotExtraWritable(path, realPath(projectCwd), grant))
			.find(Boolean) ??
		(confinement && !isInSandbox ? await whyNotConfined() : undefined);
	if (cause) throw new Error(`The agent "${agent.name}" cannot run: ${cause}`);
}

/**
 * The reason why no call of an agent can run at its tool location, if any. Pass an agent from `resolveToolLocation`.
 */
export async function whyToolLocationFails(agent: Agent): Promise<string | undefined> {
	return whyNotRemote(agent, agent.sandbox !== undefined) ?? (agent.sandbox && whyNotConfined());
}

function whyNotRemote({ runOn, isCoordinator }: Agent, isConfined: boolean): string | undefined {
	if (!runOn) return undefined;
	if (isConfined)
		return "it has runOn, and no sandbox can hold on another machine. Its own `sandbox` or `network`, its caller's, or PI_SUBAGENT_SANDBOX asks for one. Remove one of the two.";
	if (isCoordinator) return "an agent with runOn has no subagents. Remove runOn, or its delegation.";
	return process.platform === "win32" ? "runOn needs a host with Linux or macOS." : undefined;
}

async function whyNotConfined(): Promise<string | undefined> {
	const cause = await whyNoSandbox();
	return cause && `it needs a sandbox. ${cause}`;
}

/**
 * The reason why a sandbox must not get `writable` as its writable directory, if any. The sandbox protects only paths
 * below that directory, so a call's `cwd` must not be inside a protected path, or contain the home directory.
 */
function whyNotWritable(writable: string, project: string): string | undefined {
	const worktrees = realPath(worktreesDirectory());
	const isInWorktree = isInside(dirname(writable), worktrees);
	// A protected name may be a symlink to a folder of another name.
	const targets = [...WRITE_PROTECTED_NAMES.map((name) => join(project, name)), PACKAGE_ROOT]
		.map((path) => realPath(path))
		.filter((path) => !isInside(project, path) && !isInWorktree);
	const isForbidden =
		isInside(realPath(homedir()), writable) ||
		isProtectedPath(writable, isInWorktree ? worktrees : project) ||
		[...targets, ...(isInWorktree ? [] : credentialPaths())].some((path) => isInside(writable, path));
	return isForbidden
		? `its sandbox would let it write in ${writable}, where your settings or keys are. Run it in a project.`
		: undefined;
}

/** The agent's `writable` entries that name a protected path. One in its own directory would just have no effect. */
function protectedEntriesOf({ limits: [own] }: Grant): string[] {
	const cwd = realPath(own?.cwd ?? ".");
	const paths = (own?.sandbox?.writable ?? []).map((entry) => resolveUserPath(entry, cwd));
	return paths.filter((path) => isInside(path, cwd) && isProtectedPath(path, cwd));
}

/**
 * The reason why a sandbox must not get a path from a `writable` field, if any. A credential below the path could not be
 * kept hidden, and no worktree but the run's own may be written.
 */
function whyNotExtraWritable(path: string, project: string, { limits }: Grant): string | undefined {
	const isInOwnDirectory = limits.some(({ cwd }) => isInside(path, realPath(cwd)));
	const secret = credentialPaths().find((one) => isInside(one, path) || (!isInOwnDirectory && isInside(path, one)));
	if (!secret && !whyNotWritable(path, project)) return undefined;
	const cause = secret && secret !== path && isInside(secret, path) ? `holds the protected ${secret}` : "is protected";
	return `its \`writable\` has ${path}, which ${cause}. List a folder without settings or keys.`;
}
