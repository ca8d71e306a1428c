/**
 * Dialogs for a run's file changes: showing the diff, confirming an apply, undo or discard, and choosing what to do
 * about a merge conflict.
 */
import { adviceForUser, errorMessageWithAdvice } from "../domain/advice.ts";
import { isAwaitingApply } from "../domain/changes.ts";
import { formatChangedFileLines, formatChangeTotals, WorkConflictError } from "../history/change-text.ts";
import { performWorkAction, previewWorkAction } from "../history/work-actions.ts";
import type { Host } from "../host/host.ts";
import { joinFirstItems, pluralize, sanitizeForTerminal } from "../util/text.ts";
import { askYesOrNo } from "./confirm.ts";
import { addNoteForHostModel, notifyUser } from "./notify.ts";
import { showInPager } from "./pager.ts";

/**
 * What the user can do with a run's file changes: merge them into the checkout, revert them, or delete the worktree.
 */
export type ApplyUndoOrDiscard = "apply" | "undo" | "discard";

const WORDING: Record<ApplyUndoOrDiscard, { verb: string; effect: string }> = {
	apply: { verb: "Apply", effect: "They are merged into your working tree." },
	undo: { verb: "Undo", effect: "Later edits stay, and apply brings the changes back." },
	discard: { verb: "Discard", effect: "Its worktree and branch are removed." },
};

export async function showRunDiff(host: Host, name: string): Promise<void> {
	const patch = await performWorkAction(host, "diff", name, { advice: adviceForUser(host.ctx) });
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
	withMarkers = false,
): Promise<string | undefined> {
	const { ctx } = host;
	const preview = ctx.hasUI ? await previewWorkAction(host, action, name) : undefined;
	if (preview?.hasEffect) {
		const { files, warnings } = preview;
		const { verb, effect } = WORDING[action];
		const list =
			files.length > 0 ? [`${formatChangeTotals(files)}:`, ...formatChangedFileLines(files, files.length)] : [];
		const title = `${verb} the changes of ${name}${withMarkers ? ", with conflict markers" : ""}?`;
		if (!(await askYesOrNo(ctx, title, [effect, ...warnings, ...list]))) return undefined;
	}
	try {
		return await runAndTellModel(host, action, name, withMarkers);
	} catch (error) {
		if (!(error instanceof WorkConflictError) || !ctx.hasUI) throw error;
		return offerConflictChoices(host, action, name, error);
	}
}

/**
 * Applies the unapplied changes of all of this session's runs, oldest run first. A run that conflicts is left
 * unapplied, and the later runs are still applied.
 */
export async function applyAllWaitingWork(host: Host): Promise<string | undefined> {
	const others = (await host.history.adoptOrphansAndListWaiting()).filter((view) => isAwaitingApply(view.work));
	const waiting = host.runs.all().filter((view) => isAwaitingApply(view.work));
	const rest =
		others.length > 0
			? [`${pluralize(others.length, "run")} of other pi sessions may be applied from /agents history.`]
			: [];
	if (waiting.length === 0)
		return [`No work ${others.length > 0 ? "of this session " : ""}is waiting to be applied.`, ...rest].join(" ");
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
		if (!(await askYesOrNo(host.ctx, `Apply the changes of ${pluralize(waiting.length, "run")}?`, lists)))
			return undefined;
	}
	const [applied, refused]: [string[], string[]] = [[], []];
	for (const { handle } of waiting) {
		await runAndTellModel(host, "apply", handle, false).then(
			(outcome) => applied.push(outcome),
			(error: unknown) => refused.push(`${handle}: ${errorMessageWithAdvice(error, adviceForUser(host.ctx))}`),
		);
	}
	if (applied.length + rest.length > 0) notifyUser(host, [...applied, ...rest].join("\n\n"));
	if (refused.length > 0) {
		const headline = `${refused.length} of ${pluralize(waiting.length, "run")} could not be applied.`;
		throw new Error([headline, ...refused].join("\n\n"));
	}
	return undefined;
}

async function runAndTellModel(
	host: Host,
	action: ApplyUndoOrDiscard,
	name: string,
	withMarkers: boolean,
): Promise<string> {
	const outcome = await performWorkAction(host, action, name, { advice: adviceForUser(host.ctx), withMarkers });
	addNoteForHostModel(host, `The user ran ${action}. ${outcome}`);
	return outcome;
}

/**
 * After a merge conflict, lets the user view it, retry with conflict markers, or give up, which rethrows the conflict.
 */
async function offerConflictChoices(
	host: Host,
	action: ApplyUndoOrDiscard,
	name: string,
	conflict: WorkConflictError,
): Promise<string | undefined> {
	const { ctx } = host;
	const [leave, show, useMarkers] = ["Leave it", "Show the conflict", `${WORDING[action].verb} with conflict markers`];
	const title = sanitizeForTerminal(
		`Nothing was changed. ${name} conflicts with your files: ${joinFirstItems(conflict.files, 5)}`,
	);
	for (;;) {
		const choice = await ctx.ui.select(title, [leave, ...(ctx.mode === "tui" ? [show] : []), useMarkers]);
		if (choice === useMarkers) return runAndTellModel(host, action, name, true);
		if (choice !== show) throw conflict;
		await showInPager(ctx, `Conflict of ${name}`, conflict.describe(adviceForUser(ctx)));
	}
}
