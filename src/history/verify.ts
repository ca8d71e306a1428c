/**
 * Verification: running a session's checks on its work merged with the user's present files, in a scratch worktree,
 * before `apply` writes anything. Work that passed alone can fail together with changes that were made meanwhile.
 */
import { ErrorWithAdvice, type RunHandleAndId } from "../domain/advice.ts";
import type { RecordedDirectory } from "../domain/changes.ts";
import { type PassedCheck, passedCommandsOf } from "../domain/checks.ts";
import type { RunEnding } from "../domain/status.ts";
import type { ArchivedWorktree } from "../domain/worktree.ts";
import type { SavedRunFacts } from "../runs/state.ts";
import { logDebugError } from "../util/debug.ts";
import { joinFirstItems, oneLine } from "../util/text.ts";
import { lstatRawPath, rawToText } from "../workspace/git/raw-paths.ts";
import { listFilesChangedSince, mergeWorkAwayFromCheckout } from "../workspace/merged-files.ts";
import { requireRepositoryRoot } from "../workspace/worktree/registration.ts";
import { withScratchWorktree } from "../workspace/worktree/scratch.ts";
import { scratchLocationOf } from "./scratch.ts";
import type { LockedWork, WorkRequest } from "./work-request.ts";

/** How checks ended. `hasFailed` tells a check that ran and failed from one that was stopped or could not start. */
export interface CheckOutcome extends RunEnding {
	hasFailed: boolean;
	output: string;
}

/** Runs checks as a session's agent would, under its limits and sandbox, and without calling a model. */
export interface CheckRunner {
	/** The `check` field of the file of the session's agent. */
	agentCheckOf(sessionId: string): Promise<string | undefined>;
	/** Runs the agent's check, and then `check`, in `scratch`. */
	run(
		sessionId: string,
		scratch: ArchivedWorktree,
		check: string | undefined,
		signal: AbortSignal,
	): Promise<CheckOutcome>;
}

export interface VerifyRequest {
	runner: CheckRunner;
	/** A command to run in place of the `check` that the session's calls gave. Only the user can give one. */
	check?: string;
	signal?: AbortSignal;
}

/** The error of an `apply` whose checks failed on the merged files. The run can be resumed to fix the failure. */
export class VerifyFailedError extends ErrorWithAdvice {
	/** Which check failed, and the end of its output. */
	readonly failure: string;
	/** Whether the agent's next resume is told of the failure by itself, which is so if the agent has a worktree. */
	readonly isToldOnResume: boolean;

	constructor(run: RunHandleAndId, { cause = "", output }: CheckOutcome, hasWorktree: boolean) {
		const failure = `${cause}\n${output.trimEnd() || "It printed nothing."}`;
		super(({ isForUser, resume }) => {
			const how = isForUser ? `To have the agent fix it, ${resume(run)} say so` : `Resume ${run.handle} to fix it`;
			const next = hasWorktree
				? `${how}: your present files are then merged into its worktree, and it is shown this failure. Then apply again.`
				: `${how}, and include this failure.`;
			return `Nothing was applied, because the work of ${run.handle} fails together with your present files. ${failure}\n${next}`;
		});
		this.failure = failure;
		this.isToldOnResume = hasWorktree;
	}
}

export class VerifyStoppedError extends Error {}

const callCheckOf = ({ lastCheck, session }: SavedRunFacts): string | undefined => lastCheck ?? session.terms?.check;

/** The commands that verifying a session's work runs: its agent's check, and the latest check that a call gave. */
export async function checkCommandsOf(facts: SavedRunFacts, { runner, check }: VerifyRequest): Promise<string[]> {
	const commands = [await runner.agentCheckOf(facts.session.sessionId), check ?? callCheckOf(facts)];
	return [...new Set(commands.flatMap((command) => command ?? []))];
}

export const formatCommands = (commands: string[], length = 200): string =>
	commands.map((command) => `\`${oneLine(command, length)}\``).join(" and ");

/**
 * Throws unless the session's checks pass on the files that `apply` would leave. Resolves with the lines that report the
 * pass, or with undefined if the work conflicts, which `apply` then reports.
 */
export async function verifyWork(
	request: WorkRequest,
	locked: LockedWork,
	verify: VerifyRequest,
): Promise<string[] | undefined> {
	const { work, facts, dispatch } = locked;
	const { runner, check = callCheckOf(facts), signal = new AbortController().signal } = verify;
	const { sessionId } = facts.session;
	const commands = await checkCommandsOf(facts, verify);
	if (commands.length === 0) throw noCheckError(request);
	const target = applyTargetOf(locked);
	await requireRepositoryRoot(target.root).catch((cause: unknown) => {
		throw new Error(
			`Nothing was applied. Verifying needs a git repository and git 2.38, for a copy of ${target.root}.`,
			{ cause },
		);
	});
	const files = await mergeWorkAwayFromCheckout(work, target, signal);
	if (!files) return undefined;
	const { tree } = files.merged;
	const isUnchanged = ({ paths, at }: PassedCheck["copied"]): boolean =>
		paths.every((path) => (lstatRawPath(target.root, path)?.ctimeMs ?? at + 1) <= at);
	const passes = (facts.passedChecks ?? []).filter(
		(pass) => pass.tree === tree && !pass.hadIgnoredFiles && isUnchanged(pass.copied),
	);
	const hasPassed = (command: string): boolean => passes.some((pass) => pass.command === command);
	if (commands.every(hasPassed))
		return [`Verified: ${formatCommands(commands)} had already passed on these very files, and did not run again.`];

	const location = scratchLocationOf(sessionId, target.root, target.home);
	const copied = { paths: [] as string[], at: Date.now() };
	const outcome = await withScratchWorktree(location, files.merged, signal, (scratch) => {
		copied.paths = scratch.copy.carried;
		return runner.run(sessionId, scratch, check, signal);
	}).catch((error: unknown) => {
		if (!signal.aborted) throw error;
	});
	if (!outcome || signal.aborted) throw new VerifyStoppedError("Nothing was applied, because the check was stopped.");
	if (outcome.hasFailed) {
		const error = new VerifyFailedError(request, outcome, work.worktree !== undefined);
		work.updateWorktree({ verifyFailure: error.failure });
		throw error;
	}
	if (outcome.status !== "completed")
		throw new Error(
			`Nothing was applied, because the work of ${request.handle} could not be verified. ${outcome.cause}`,
		);
	dispatch({ type: "verified", passed: commands.map((command) => ({ command, tree, copied })) });

	// A file that changes all the time, such as a dev server's log, must not block the work. One that the work touches does.
	const edited = await listFilesChangedSince(files.checkoutTree, target);
	const contested = edited.filter((path) => files.paths.has(path)).map(rawToText);
	if (contested.length > 0)
		throw new Error(
			`Nothing was applied, because ${joinFirstItems(contested, 10)} changed while the check ran. Try again.`,
		);
	return [
		`Verified: ${formatCommands(commands)} passed together with your files.`,
		...(edited.length > 0
			? [
					`These changed while it ran, and were checked as they were before: ${joinFirstItems(edited.map(rawToText), 10)}`,
				]
			: []),
	];
}

function noCheckError(run: RunHandleAndId): Error {
	return new ErrorWithAdvice(({ isForUser, action }) => {
		const next = isForUser
			? `Give one: ${action("apply", run, "--check '<command>'")}`
			: "Resume it with a `check`, or apply without `verify`.";
		return `Nothing was applied, because ${run.handle} has no check to verify it with. ${next}`;
	});
}

/** The directory that `apply` writes to. */
function applyTargetOf({ work, facts }: LockedWork): RecordedDirectory {
	if (work.worktree) return { root: work.targetOf(work.worktree), home: work.worktree.copy.home };
	const roots = work.steps.toRedo().map(({ timeline }) => timeline.root);
	const [place, ...others] = (facts.places ?? []).filter(({ root }) => roots.includes(root));
	if (!place || others.length > 0)
		throw new Error("Its work cannot be verified, because it is in more than one checkout. Apply it without.");
	return place;
}

/** Call after an `apply` without verification. Says so if the files differ from those on which the run's check passed. */
export async function warnOfUncheckedFiles(locked: LockedWork): Promise<string[]> {
	const { work, facts } = locked;
	const passes = facts.passedChecks ?? [];
	const last = passes.at(-1);
	if (!last || !work.worktree) {
		const commands = passedCommandsOf(facts.notes);
		return commands.length > 0 ? [`Its check ${formatCommands(commands)} was not run again on these files.`] : [];
	}
	// The work is applied by now, so a failure to compare must not turn the reply into an error.
	const differing = await listFilesChangedSince(last.tree, applyTargetOf(locked)).catch((error: unknown) =>
		logDebugError("comparing with the checked files", error),
	);
	const check = formatCommands([
		...new Set(passes.filter(({ tree }) => tree === last.tree).map(({ command }) => command)),
	]);
	if (!differing) return [`Its check ${check} was not run again on these files.`];
	return differing.length > 0
		? [
				`Its check ${check} passed on other files than you have now, so run it again. They differ in ${joinFirstItems(differing.map(rawToText), 10)}`,
			]
		: [];
}
