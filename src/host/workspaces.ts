/** Gives each run of a host or a keeper its workspace: the shared checkout, or a worktree. */
import type { Plan } from "../plan/plan.ts";
import type { Uplink } from "../protocol/messages.ts";
import { relayRecordedDirectory } from "../runs/relay.ts";
import type { Run } from "../runs/run.ts";
import { changesFileStem } from "../store/locations.ts";
import { logDebugError } from "../util/debug.ts";
import { importSerially } from "../util/lazy.ts";
import { findGitRoot } from "../util/paths.ts";
import { SharedCheckout, type WorkspaceRequest } from "../workspace/shared-checkout.ts";
import type { LiveRunRef, Workspace } from "../workspace/workspace.ts";

const PRELOAD_AFTER_MS = 500;

const loadWorktreeCode = (): Promise<typeof import("../workspace/worktree-workspace.ts")> =>
	importSerially(() => import("../workspace/worktree-workspace.ts"));

export class RunWorkspaces {
	readonly #cwd: string;
	readonly #checkout: SharedCheckout;
	readonly #uplink: Uplink | undefined;

	constructor(cwd: string, uplink: Uplink | undefined) {
		this.#cwd = cwd;
		this.#uplink = uplink;
		// A file that a nested run edits in its parent's directory is reported as edited by the parent too.
		this.#checkout = new SharedCheckout(cwd, (path) => uplink?.report({ type: "edited", path }));
	}

	/** Loads the code for worktrees once the host has had time to pass a result on, unless pi has exited by then. */
	preloadWorktreeCodeSoon(): void {
		const preload = (): void =>
			void loadWorktreeCode().catch((error: unknown) => logDebugError("loading the code for worktrees", error));
		if (findGitRoot(this.#cwd)) setTimeout(preload, PRELOAD_AFTER_MS).unref();
	}

	/** Loads the code for a plan's kind of workspace, so that the run can then be started without waiting. */
	async factoryFor(plan: Plan): Promise<(run: Run) => Workspace> {
		const { worktreeLocation } = plan;
		if (!worktreeLocation) return (run) => this.#checkout.workspaceFor(workspaceRequestOf(run, plan, this.#uplink));
		const { createWorktreeWorkspace } = await loadWorktreeCode();
		return (run) => createWorktreeWorkspace(workspaceRequestOf(run, plan, this.#uplink), worktreeLocation);
	}
}

export function workspaceRequestOf(run: Run, { job, launch }: Plan, uplink?: Uplink): WorkspaceRequest {
	const { sessionId, handle } = run.identity;
	const link: LiveRunRef = {
		sessionId,
		signal: run.signal,
		fileStem: changesFileStem(sessionId, run.state.facts.calledAt),
		get facts() {
			return run.state.facts;
		},
		report(event) {
			run.dispatch(event);
			if (event.type === "recording") relayRecordedDirectory(uplink, event.place);
		},
	};
	// A nested run's changes are labelled with its session ID, because the top host knows it by a different handle.
	const claimant = { lineage: job.lineage, name: uplink ? sessionId : handle, host: run.state.facts.host.sessionId };
	return { run: link, handle, claimant, job, cwd: launch.cwd };
}
