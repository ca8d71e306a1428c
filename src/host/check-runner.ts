/**
 * Runs a session's checks in a scratch worktree, for an `apply` that verifies. The checks run in a child that is planned
 * like a resume of the session, so the same sandbox, remote machine, rules and timeouts hold. The child calls no model,
 * and nothing of it is stored or listed.
 */
import { isCheckNote } from "../domain/checks.ts";
import type { ArchivedWorktree } from "../domain/worktree.ts";
import type { CheckOutcome, CheckRunner } from "../history/verify.ts";
import type { CallerContext } from "../plan/caller.ts";
import { type Plan, planRun } from "../plan/plan.ts";
import { resolveCallTarget } from "../plan/target.ts";
import { ENDING_TURN_ABORTED } from "../runs/endings.ts";
import { initialRunState } from "../runs/initial-state.ts";
import type { RunSetup } from "../runs/lifecycle.ts";
import { Run } from "../runs/run.ts";
import { isInside } from "../util/paths.ts";
import { onAbort } from "../util/waiting.ts";
import type { Workspace } from "../workspace/workspace.ts";
import { createWorktreeWorkspace } from "../workspace/worktree-workspace.ts";
import type { HostComponents } from "./components.ts";
import { workspaceRequestOf } from "./workspaces.ts";

const TASK = "Run the checks.";
const ignore = (): void => {};

export function createCheckRunner(host: HostComponents): CheckRunner {
	const caller: CallerContext = { pi: host.pi, ctx: host.ctx, job: host.uplink?.job };
	return {
		agentCheckOf: async (sessionId) => (await resolveCallTarget(caller, { sessionId, task: TASK })).agent.check,
		async run(sessionId, scratch, check, signal) {
			const plan = await planChecks(caller, sessionId, scratch, check);
			for (const consent of plan.consents) await host.questions.requireConsent(consent, signal);
			if (host.isClosed) throw new Error("pi is closing.");
			const outcome = superviseChecks(host, plan, scratch, signal);
			return host.uplink?.waitFor("a check", outcome) ?? outcome;
		},
	};
}

async function planChecks(
	caller: CallerContext,
	sessionId: string,
	scratch: ArchivedWorktree,
	check: string | undefined,
): Promise<Plan> {
	const scratchWorktree = { root: scratch.root, home: scratch.copy.home, path: scratch.path };
	const plan = await planRun({ ...caller, scratchWorktree }, { sessionId, task: TASK, check });
	if (!isInside(plan.launch.cwd, scratch.path))
		throw new Error(`Its work cannot be verified, because it ran in ${plan.launch.cwd}, outside ${scratch.root}.`);
	const unused = { memory: undefined, schema: undefined, forkedAt: undefined, contextFiles: undefined, mcpServers: {} };
	return {
		...plan,
		launch: { ...plan.launch, history: undefined },
		job: { ...plan.job, ...unused, runsOnlyChecks: true, isRecorded: false, keepProcesses: false },
	};
}

async function superviseChecks(
	{ ctx, supervisor, questions }: HostComponents,
	plan: Plan,
	scratch: ArchivedWorktree,
	signal: AbortSignal,
): Promise<CheckOutcome> {
	// The run has an ID of its own, so that nothing that waits for the session or steers it finds this run.
	const identity = { sessionId: `${plan.session.sessionId}.check`, handle: `the check of ${plan.session.agent}` };
	const inputs = { host: { sessionId: "" }, hostCwd: ctx.cwd, background: false, notes: [], now: Date.now() };
	const run = new Run(identity, initialRunState({ ...plan, recoveredWorktree: scratch }, inputs), {
		save: ignore,
		close: ignore,
	});
	const session: RunSetup["session"] = {
		...{ append: ignore, deleteUnconfirmed: ignore, lastEntryId: () => undefined, importUnconfirmed: () => [] },
		childFilePaths: () => ({ answerFile: `${scratch.path}/.answer`, unreadFile: `${scratch.path}/.unconfirmed` }),
	};
	const listener: RunSetup["listener"] = {
		...{ onSpending: ignore, onNestedView: ignore, onSpan: ignore },
		onQuestion: (question) => questions.ask(question, run.signal),
	};
	const stopListening = onAbort(signal, () => run.stop(ENDING_TURN_ABORTED));
	await supervisor.supervise(run, { plan, session, listener, workspace: scratchWorkspaceOf(run, plan, scratch) });
	stopListening();
	const { ending = ENDING_TURN_ABORTED, output, notes } = run.state.facts;
	const leaks = notes.filter(({ topic }) => topic === "leaks").map(({ text }) => text);
	return {
		...ending,
		cause: [ending.cause, ...leaks].join("\n"),
		output,
		hasFailed: notes.some((note) => isCheckNote(note) && note.text === ending.cause),
	};
}

/** The workspace of a worktree that exists already, and whose changes are thrown away. */
function scratchWorkspaceOf(run: Run, plan: Plan, { root, path, copy }: ArchivedWorktree): Workspace {
	return {
		...createWorktreeWorkspace(workspaceRequestOf(run, plan), { root, home: copy.home, path }),
		noteSetup: undefined,
		conclude: async () => ({ files: [], notes: [] }),
	};
}
