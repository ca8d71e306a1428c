/** Where a run's tools run: here, in a sandbox or on another machine. Nothing falls back to here unless its file allows that. */
import { homedir } from "node:os";
import { dirname, join, relative, sep } from "node:path";
import type { Agent } from "../agents/agent.ts";
import type { Grant } from "../domain/grant.ts";
import { PROTECTED_NAMES, secretPaths } from "../domain/protected-paths.ts";
import { confinementOf, stricterSandbox } from "../domain/sandbox.ts";
import type { Settings } from "../settings.ts";
import { worktreesDirectory } from "../store/locations.ts";
import { load } from "../util/lazy.ts";
import { isInside, PACKAGE_ROOT, realPath } from "../util/paths.ts";

const whyNoSandbox = async (): Promise<string | undefined> =>
	(await load(() => import("../launch/sandbox.ts"))).whyNoSandbox();

/** The agent as it will run: held to the floor, and without a sandbox that is optional and cannot be had. */
export async function settlePlace(agent: Agent, { sandbox: floor }: Settings): Promise<Agent> {
	const settled = { ...agent, canDelegate: agent.canDelegate && !agent.runOn };
	if (floor) {
		// Without a floor, a project's sandbox with a network is still more limited than no sandbox.
		const path = agent.networkOpenedBy;
		const consent = path ? [{ agent: agent.name, path, commands: [`network: ${agent.network}`] }] : [];
		return { ...settled, sandbox: stricterSandbox(agent.sandbox, floor), consents: [...agent.consents, ...consent] };
	}
	if (!agent.isSandboxOptional) return settled;
	const cause = agent.runOn ? "It runs on another machine." : await whyNoSandbox();
	if (!cause) return settled;
	const notes = [...agent.notes, `It was not confined, although its file says workspace-write. ${cause}`];
	return { ...settled, sandbox: undefined, notes };
}

/** Throws unless every limit of the run can hold where it is to run. */
export async function requirePlace(
	agent: Agent,
	grant: Grant,
	projectCwd: string,
	isInSandbox: boolean,
): Promise<void> {
	const confinement = confinementOf(grant.limits);
	const cause =
		whyNotRemote(agent, confinement !== undefined) ??
		(confinement?.writable && whyNotWritable(confinement.writable, realPath(projectCwd))) ??
		(confinement && !isInSandbox ? await whyNotConfined() : undefined);
	if (cause) throw new Error(`The agent "${agent.name}" cannot run: ${cause}`);
}

/** Why every call of a settled agent is refused, if it is. */
export async function whyNoPlace(agent: Agent): Promise<string | undefined> {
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

/** A sandbox protects what lies below its directory, so a `cwd` must not move that directory into such a place. */
function whyNotWritable(writable: string, project: string): string | undefined {
	const worktrees = realPath(worktreesDirectory());
	const isInWorktree = isInside(dirname(writable), worktrees);
	// The project itself may lie in one, as Claude Code's worktrees do.
	const base = isInWorktree ? worktrees : isInside(writable, project) ? project : sep;
	const below = `/${relative(base, writable)}/`;
	const places = [
		...(isInWorktree ? [] : secretPaths()),
		...[...PROTECTED_NAMES.map((name) => join(project, name)), PACKAGE_ROOT]
			.map((path) => realPath(path))
			.filter((path) => !isInside(project, path) && !isInWorktree),
	];
	const isOff =
		isInside(realPath(homedir()), writable) ||
		PROTECTED_NAMES.some((name) => below.includes(`/${name}/`)) ||
		places.some((place) => isInside(writable, place));
	return isOff
		? `its sandbox would let it write in ${writable}, where your settings or keys are. Run it in a project.`
		: undefined;
}
