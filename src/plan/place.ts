/** Where a run's tools run: here, in a sandbox or on another machine. Nothing falls back to here unless its file allows that. */
import { homedir } from "node:os";
import { dirname } from "node:path";
import type { Agent } from "../agents/agent.ts";
import type { Grant } from "../domain/grant.ts";
import { confinementOf, secretPaths, stricterSandbox } from "../domain/sandbox.ts";
import type { Settings } from "../settings.ts";
import { worktreesDirectory } from "../store/locations.ts";
import { load } from "../util/lazy.ts";
import { isInside, realPath } from "../util/paths.ts";

const whyNoSandbox = async (): Promise<string | undefined> =>
	(await load(() => import("../child/sandbox.ts"))).whyNoSandbox();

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
	{ name, runOn, isCoordinator }: Agent,
	grant: Grant,
	isInSandbox: boolean,
): Promise<void> {
	const confinement = confinementOf(grant.limits);
	const refuse = (cause: string): never => {
		throw new Error(`The agent "${name}" cannot run: ${cause}`);
	};
	if (runOn && confinement) {
		refuse(
			"it has runOn, and no sandbox can hold on another machine. Its own `sandbox` or `network`, its caller's, or PI_SUBAGENT_SANDBOX asks for one. Remove one of the two.",
		);
	}
	if (runOn && isCoordinator) refuse("an agent with runOn has no subagents. Remove runOn, or its delegation.");
	if (runOn && process.platform === "win32") refuse("runOn needs a host with Linux or macOS.");
	if (!confinement) return;
	const { writable } = confinement;
	const isSecret = (path: string): boolean =>
		secretPaths().some((secret) => isInside(path, secret)) && !isInside(dirname(path), worktreesDirectory());
	if (writable && (isInside(realPath(homedir()), writable) || isSecret(writable)))
		refuse(`its sandbox would let it write in ${writable}, where your settings or keys are. Run it in a project.`);
	const cause = isInSandbox ? undefined : await whyNoSandbox();
	if (cause) refuse(`it needs a sandbox. ${cause}`);
}
