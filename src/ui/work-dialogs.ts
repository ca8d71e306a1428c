/**
 * Dialogs for a run's file changes: showing the diff, confirming an apply, undo or discard, and choosing what to do
 * about a merge conflict or a failed check.
 */
import { adviceForUser, errorMessageWithAdvice } from "../domain/advice.ts";
import { isAwaitingApply } from "../domain/changes.ts";
import { formatChangedFileLines, formatChangeTotals, WorkConflictError } from "../history/change-text.ts";
import { checkCommandsOf, formatCommands, VerifyFailedError, VerifyStoppedError } from "../history/verify.ts";
import { performWorkAction, previewWorkAction } from "../history/work-actions.ts";
import { storedFactsOf, workRequestFor } from "../history/work-request.ts";
import { createCheckRunner } from "../host/check-runner.ts";
import type { Host } from "../host/host.ts";
import { joinFirstItems, pluralize, sanitizeForTerminal } from "../util/text.ts";
import { askToChoose, askYesOrNo } from "./confirm.ts";
import { steerOrResumeRun } from "./messages.ts";
import { addNoteForHostModel, notifyUser } from "./notify.ts";
import { showInPager } from "./pager.ts";
import { withSpinner } from "./panel.ts";

/**
 * What the user can do with a run's file changes: merge them into the checkout, revert them, or delete the worktree.
 */
export type ApplyUndoOrDiscard = "apply" | "undo" | "discard";

const WORDING: Record<ApplyUndoOrDiscard, { verb: string; effect: string }> = {
	apply: { verb: "Apply", effect: "They are merged into your working tree." },
	undo: { verb: "Undo", effect: "Later edits stay, and apply brings the changes back." },
	discard: { verb: "Discard", effect: "Its worktree and branch are removed." },
};

/** The options that the user can type after an `apply` or `undo`. */
export interface UserWorkOptions {
	paths?: string[];
	withMarkers?: boolean;
	verify?: boolean;
	check?: string;
}

export async function showRunDiff(host: Host, name: string, paths?: string[]): Promise<void> {
	const patch = await performWorkAction(host, "diff", name, { advice: adviceForUser(host.ctx), paths });
	return host.ctx.mode === "tui" ? showInPager(host.ctx, `Changes of ${name}`, patch, "diff") : notifyUser(host, patch);
}

/**
 * Applies, undoes or discards a run's changes after the user confirms. Without a UI there is no confirmation, and the
 * command itself counts as consent. Resolves with a message for the user, or undefined if the user declined.
 */
export async function applyUndoOrDiscardWork(
	host: Host,
	action: ApplyUndoOrDiscard,
	name: string,
	given: UserWorkOptions = {},
): Promise<string | undefined> {
	const { ctx } = host;
	let options: UserWorkOptions | undefined = given;
	const preview = ctx.hasUI ? await previewWorkAction(host, action, name, given.paths) : undefined;
	if (preview?.hasEffect) {
		const { files, warnings } = preview;
		const { verb, effect } = WORDING[action];
		const list =
			files.length > 0 ? [`${formatChangeTotals(files)}:`, ...formatChangedFileLines(files, files.length)] : [];
		const title = `${verb} ${given.paths ? "these" : "the"} changes of ${name}${given.withMarkers ? ", with conflict markers" : ""}?`;
		options = await confirm(host, title, [effect, ...warnings, ...list], given, action === "apply" ? [name] : []);
	}
	if (!options) return undefined;
	try {
		return await runAndTellModel(host, action, name, options);
	} catch (error) {
		if (error instanceof VerifyFailedError && ctx.hasUI) return offerResume(host, name, error);
		if (!(error instanceof WorkConflictError) || !ctx.hasUI) throw error;
		return offerConflictChoices(host, action, name, options, error);
	}
}

/**
 * Asks the user to confirm an action, and resolves with its options, or with undefined if the user declines. If each of
 * the runs to apply has a check, the first choice is to verify.
 */
async function confirm(
	host: Host,
	title: string,
	lines: string[],
	options: UserWorkOptions,
	runsToApply: string[],
): Promise<UserWorkOptions | undefined> {
	const checks = options.withMarkers
		? []
		: await Promise.all(runsToApply.map((name) => checksOf(host, name, options.check)));
	const commands = formatCommands([...new Set(checks.flat())], 40);
	if (options.verify || checks.length === 0 || checks.some((some) => some.length === 0)) {
		const condition = options.verify && commands ? [`Only if ${commands} passes together with your files.`] : [];
		return (await askYesOrNo(host.ctx, title, [...condition, ...lines])) ? options : undefined;
	}
	const verifyFirst = `Verify with ${commands}, then apply`;
	const choice = await askToChoose(host.ctx, title, lines, [verifyFirst, "Apply without verifying", "No"]);
	return choice === undefined || choice === "No" ? undefined : { ...options, verify: choice === verifyFirst };
}

/** The checks that would verify a run's work. Empty too if its agent's file is gone, which need not stop a plain `apply`. */
async function checksOf(host: Host, name: string, check: string | undefined): Promise<string[]> {
	const facts = storedFactsOf(await workRequestFor(host, "apply", name));
	return checkCommandsOf(facts, { runner: createCheckRunner(host), check }).catch(() => []);
}

/**
 * Applies the unapplied changes of all of this session's runs, oldest run first. A run that conflicts, or
 * fails its check together with the runs before it, is left unapplied, and the later runs are still applied.
 */
export async function applyAllWaitingWork(host: Host, given: UserWorkOptions): Promise<string | undefined> {
	const others = (await host.history.adoptOrphansAndListWaiting()).filter((view) => isAwaitingApply(view.work));
	const waiting = host.runs.all().filter((view) => isAwaitingApply(view.work));
	const rest =
		others.length > 0
			? [`${pluralize(others.length, "run")} of other pi sessions may be applied from /agents history.`]
			: [];
	if (waiting.length === 0)
		return [`No work ${others.length > 0 ? "of this session " : ""}is waiting to be applied.`, ...rest].join(" ");
	let options: UserWorkOptions | undefined = given;
	if (host.ctx.hasUI) {
		const lists: string[] = [];
		for (const { handle } of waiting) {
			const { files, warnings } = await previewWorkAction(host, "apply", handle).catch(() => ({
				files: [],
				warnings: [],
			}));
			lists.push(
				`${handle}, ${formatChangeTotals(files)}:`,
				...warnings,
				...formatChangedFileLines(files, files.length),
			);
		}
		const handles = waiting.map(({ handle }) => handle);
		options = await confirm(host, `Apply the changes of ${pluralize(waiting.length, "run")}?`, lists, given, handles);
	}
	if (!options) return undefined;
	const [applied, refused]: [string[], string[]] = [[], []];
	const left = new Set(waiting.map(({ handle }) => handle));
	for (const { handle } of waiting) {
		try {
			applied.push(await runAndTellModel(host, "apply", handle, options));
			left.delete(handle);
		} catch (error) {
			refused.push(`${handle}: ${errorMessageWithAdvice(error, adviceForUser(host.ctx))}`);
			if (error instanceof VerifyStoppedError) break;
		}
	}
	if (applied.length + rest.length > 0) notifyUser(host, [...applied, ...rest].join("\n\n"));
	if (refused.length > 0) {
		const headline = `${waiting.length - applied.length} of ${pluralize(waiting.length, "run")} could not be applied.`;
		// A check's output can push the headline off the screen.
		const closing = options.verify ? [`Applied: ${applied.length}. Not applied: ${[...left].join(", ")}.`] : [];
		throw new Error([headline, ...refused, ...closing].join("\n\n"));
	}
	return undefined;
}

async function runAndTellModel(
	host: Host,
	action: ApplyUndoOrDiscard,
	name: string,
	{ paths, withMarkers, verify, check }: UserWorkOptions,
): Promise<string> {
	const options = { advice: adviceForUser(host.ctx), paths, withMarkers };
	const outcome = await (verify
		? withSpinner(host.ctx, `Checking the work of ${name} together with your files…`, (signal) =>
				performWorkAction(host, action, name, {
					...options,
					verify: { runner: createCheckRunner(host), check, signal },
				}),
			)
		: performWorkAction(host, action, name, options));
	addNoteForHostModel(host, `The user ran ${action}. ${outcome}`);
	return outcome;
}

/** After a check has failed on the merged files, shows its output and offers to resume the agent. */
async function offerResume(host: Host, name: string, error: VerifyFailedError): Promise<undefined> {
	const [resume, leave] = [`Resume ${name} to fix it`, "Leave it"];
	const title = `Nothing was applied. ${name} fails together with your files.`;
	if ((await askToChoose(host.ctx, title, [error.failure], [resume, leave])) !== resume) throw error;
	const task = "Your work fails its check together with the user's present files. Fix that.";
	await steerOrResumeRun(
		host,
		name,
		error.isToldOnResume ? task : `${task} Your changes are undone now, so make them again.\n\n${error.failure}`,
	);
	return undefined;
}

/**
 * After a merge conflict, lets the user view it, go on without those files, retry with conflict markers, or give up,
 * which rethrows the conflict.
 */
async function offerConflictChoices(
	host: Host,
	action: ApplyUndoOrDiscard,
	name: string,
	options: UserWorkOptions,
	conflict: WorkConflictError,
): Promise<string | undefined> {
	const [{ ctx }, { verb }, { otherPaths }] = [host, WORDING[action], conflict];
	const [leave, show, useMarkers, leaveOut] = [
		"Leave it",
		"Show the conflict",
		`${verb} with conflict markers`,
		`${verb} the other files`,
	];
	const title = sanitizeForTerminal(
		`Nothing was changed. ${name} conflicts with your files: ${joinFirstItems(conflict.files, 5)}`,
	);
	const choices = [
		leave,
		...(ctx.mode === "tui" ? [show] : []),
		useMarkers,
		...(otherPaths.length > 0 ? [leaveOut] : []),
	];
	for (;;) {
		const choice = await ctx.ui.select(title, choices);
		if (choice === useMarkers) return runAndTellModel(host, action, name, { paths: options.paths, withMarkers: true });
		if (choice === leaveOut) return runAndTellModel(host, action, name, { ...options, paths: otherPaths });
		if (choice !== show) throw conflict;
		await showInPager(ctx, `Conflict of ${name}`, conflict.describe(adviceForUser(ctx)));
	}
}

/**
 * Calls `attempt`, and reports a failure in a dialog. After a conflict, the user can have it called again without the
 * conflicting files. Resolves with the user's last choice: one of `otherChoices`, "Leave it", or undefined on success.
 */
export async function attemptWithoutConflicts(
	{ ctx }: Host,
	title: string,
	attempt: (skipped: string[]) => Promise<void>,
	otherChoices: string[] = [],
): Promise<string | undefined> {
	const [goOn, leave, skipped] = ["Go on without those files", "Leave it", [] as string[]];
	for (;;) {
		try {
			await attempt(skipped);
			return undefined;
		} catch (error) {
			const files = error instanceof WorkConflictError ? error.files.filter((file) => !skipped.includes(file)) : [];
			const cause =
				files.length > 0
					? `These conflict with your files: ${joinFirstItems(files, 20)}`
					: errorMessageWithAdvice(error, adviceForUser(ctx));
			const choice = await askToChoose(
				ctx,
				title,
				[cause],
				[...(files.length > 0 ? [goOn] : []), ...otherChoices, leave],
			);
			if (choice !== goOn) return choice ?? leave;
			skipped.push(...files);
		}
	}
}
