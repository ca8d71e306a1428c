/** Chooses the place in which the job's tools run, and makes it ready. */
import type { Job } from "../../domain/job.ts";
import { confinementOf } from "../../domain/sandbox.ts";
import type { Assignment } from "../../protocol/messages.ts";
import { load, once } from "../../util/lazy.ts";
import { errorMessage } from "../../util/text.ts";
import { onAbort } from "../../util/waiting.ts";
import type { Scope } from "../scope.ts";
import { type Executor, localExecutor, type Site } from "./executor.ts";

export async function startExecutor(site: Site, { shipment }: Assignment): Promise<Executor> {
	const { runOn, isolation, grant } = site.job;
	const confinement = confinementOf(grant.limits);
	let executor: Executor;
	if (runOn) {
		if (!isolation || !shipment) throw new Error("It has runOn, and no worktree to send.");
		executor = await (await load(() => import("./remote.ts"))).remoteExecutor(site, runOn, isolation, shipment);
	} else if (confinement) {
		executor = await (await load(() => import("./sandboxed.ts"))).sandboxedExecutor(site, confinement);
	} else {
		return localExecutor(site.pi);
	}
	return { ...executor, close: once(async () => executor.close?.()) };
}

/** A ban on a path also holds where a command spells it as the other machine does. */
export function jobAt(job: Job, { root }: Executor): Job {
	if (!root) return job;
	const limits = job.grant.limits.map((one) => ({ ...one, roots: [...one.roots, root] }));
	return { ...job, grant: { ...job.grant, limits } };
}

/** Call before any guard is installed. */
export function useExecutor(scope: Scope): void {
	const { pi, ctx, link, executor } = scope;
	const { tools, briefing, lost } = executor;
	if (tools.length === 0) return;
	// To register a tool turns it on.
	const active = pi.getActiveTools();
	for (const tool of tools) pi.registerTool(tool);
	pi.setActiveTools(active);
	pi.on("before_agent_start", ({ systemPromptOptions }) => {
		if (briefing) systemPromptOptions.sections.place = briefing;
	});

	const end = (cause: string): void => {
		scope.ending ??= { status: "failed", cause };
		ctx.abort();
	};
	onAbort(lost, () => !scope.isClosing && end(errorMessage(lost?.reason)));
	pi.on("turn_start", () => void (lost?.aborted && ctx.abort()));
	link.onWindDown = async () => {
		ctx.abort();
		await closeExecutor(scope).catch((error: unknown) => link.note(errorMessage(error)));
	};
}

export function closeExecutor(scope: Scope): Promise<void> {
	scope.isClosing = true;
	return scope.executor.close?.() ?? Promise.resolve();
}
