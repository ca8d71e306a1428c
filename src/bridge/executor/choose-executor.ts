/** Starts, installs and closes the executor for the job's tool location: local, sandbox or remote. */
import { markDirectoryAsUntrusted } from "../../domain/confined-writes.ts";
import type { Job } from "../../domain/job.ts";
import { effectiveSandboxOf } from "../../domain/sandbox.ts";
import type { RunAssignment } from "../../protocol/messages.ts";
import { importSerially, once } from "../../util/lazy.ts";
import { errorMessage } from "../../util/text.ts";
import { onAbort } from "../../util/waiting.ts";
import type { BridgeContext } from "../bridge-context.ts";
import type { Executor, ExecutorContext } from "./executor.ts";
import { startLocalExecutor } from "./local.ts";

/** Starts the executor that the job needs: remote if it has `runOn`, else a sandbox if it is confined, else local. */
export async function startExecutor(context: ExecutorContext, { shipment }: RunAssignment): Promise<Executor> {
	const { runOn, isolation, grant } = context.job;
	const confinement = effectiveSandboxOf(grant.limits);
	let executor: Executor;
	if (runOn) {
		if (!isolation || !shipment) throw new Error("It has runOn, and no worktree to send.");
		markDirectoryAsUntrusted(isolation.path);
		executor = await (await importSerially(() => import("./remote.ts"))).startRemoteExecutor(
			context,
			runOn,
			isolation,
			shipment,
		);
	} else if (confinement) {
		executor = await (await importSerially(() => import("./sandboxed.ts"))).startSandboxExecutor(context, confinement);
	} else {
		return startLocalExecutor(context);
	}
	return { ...executor, close: once(async () => executor.close?.()) };
}

/**
 * Adds the remote copy's directory to the roots of the job's permission rules, so that a ban on a path also matches a
 * command that spells the path as it is on the remote machine.
 */
export function jobWithRemoteRoot(job: Job, { remoteRoot }: Executor): Job {
	if (!remoteRoot) return job;
	const limits = job.grant.limits.map((agentLimits) => ({ ...agentLimits, roots: [...agentLimits.roots, remoteRoot] }));
	return { ...job, grant: { ...job.grant, limits } };
}

/**
 * Replaces pi's built-in tools with the executor's, and fails the run if the executor disconnects. Call
 * `installExecutor` before any guard is installed.
 */
export function installExecutor(bridge: BridgeContext): void {
	const { pi, ctx, link, executor } = bridge;
	const { tools, locationPrompt, lost } = executor;
	if (tools.length === 0) return;
	// Registering a tool also activates it in pi, so the earlier list of active tools is restored afterwards.
	const active = pi.getActiveTools();
	for (const tool of tools) pi.registerTool(tool);
	pi.setActiveTools(active);
	pi.on("before_agent_start", ({ systemPromptOptions }) => {
		if (locationPrompt) systemPromptOptions.sections.place = locationPrompt;
	});

	const failRun = (cause: string): void => {
		bridge.ending ??= { status: "failed", cause };
		ctx.abort();
	};
	onAbort(lost, () => !bridge.isExecutorClosing && failRun(errorMessage(lost?.reason)));
	pi.on("turn_start", () => void (lost?.aborted && ctx.abort()));
	link.onWindDown = async () => {
		ctx.abort();
		await closeExecutor(bridge).catch((error: unknown) => link.note(errorMessage(error)));
	};
}

/** Closes the executor, and marks the close as intended so that it is not reported as a lost connection. */
export function closeExecutor(bridge: BridgeContext): Promise<void> {
	bridge.isExecutorClosing = true;
	return bridge.executor.close?.() ?? Promise.resolve();
}
