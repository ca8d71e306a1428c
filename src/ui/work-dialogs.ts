/** Asks the person before a run's changes move in or out of their files, and offers the ways out of a conflict. */
import { adviceForUser, errorMessageFor } from "../domain/advice.ts";
import { isWaiting } from "../domain/changes.ts";
import { changeLines, totals, WorkConflict } from "../history/change-text.ts";
import { actOnWork, previewWork } from "../history/work-actions.ts";
import type { Host } from "../host/host.ts";
import { inert, plural, someOf } from "../util/text.ts";
import { confirm } from "./confirm.ts";
import { notify, tellModel } from "./notify.ts";
import { showPage } from "./pager.ts";

export type Move = "apply" | "undo" | "discard";

const WORDING: Record<Move, { verb: string; effect: string }> = {
	apply: { verb: "Apply", effect: "They are merged into your working tree." },
	undo: { verb: "Undo", effect: "Later edits stay, and apply brings the changes back." },
	discard: { verb: "Discard", effect: "Its worktree and branch are removed." },
};

export async function showDiff(host: Host, name: string): Promise<void> {
	const patch = await actOnWork(host, "diff", name, { advice: adviceForUser(host.ctx) });
	return host.ctx.mode === "tui" ? showPage(host.ctx, `Changes of ${name}`, patch, "diff") : notify(host, patch);
}

/** Resolves with what to tell the person. Where nobody can be asked, the command itself is the yes. */
export async function moveWork(host: Host, move: Move, name: string, withMarkers = false): Promise<string | undefined> {
	const { ctx } = host;
	const { files, warnings } = ctx.hasUI ? await previewWork(host, move, name) : { files: [], warnings: [] };
	if (files.length > 0 || (ctx.hasUI && move === "discard")) {
		const { verb, effect } = WORDING[move];
		const list = files.length > 0 ? [`${totals(files)}:`, ...changeLines(files, files.length)] : [];
		const title = `${verb} the changes of ${name}${withMarkers ? ", with conflict markers" : ""}?`;
		if (!(await confirm(ctx, title, [effect, ...warnings, ...list]))) return undefined;
	}
	try {
		return await carryOut(host, move, name, withMarkers);
	} catch (error) {
		if (!(error instanceof WorkConflict) || !ctx.hasUI) throw error;
		return offerWaysOut(host, move, name, error);
	}
}

/** Oldest first. One that conflicts is left as it is, and the rest go on. */
export async function applyAll(host: Host): Promise<string | undefined> {
	const others = (await host.history.catchUp()).filter((view) => isWaiting(view.work));
	const waiting = host.runs.all().filter((view) => isWaiting(view.work));
	const rest =
		others.length > 0
			? [`${plural(others.length, "run")} of other pi sessions may be applied from /agents history.`]
			: [];
	if (waiting.length === 0)
		return [`No work ${others.length > 0 ? "of this session " : ""}is waiting to be applied.`, ...rest].join(" ");
	if (host.ctx.hasUI) {
		const lists: string[] = [];
		for (const { handle } of waiting) {
			const { files } = await previewWork(host, "apply", handle).catch(() => ({ files: [] }));
			lists.push(`${handle}, ${totals(files)}:`, ...changeLines(files, files.length));
		}
		if (!(await confirm(host.ctx, `Apply the changes of ${plural(waiting.length, "run")}?`, lists))) return undefined;
	}
	const [applied, refused]: [string[], string[]] = [[], []];
	for (const { handle } of waiting) {
		await carryOut(host, "apply", handle, false).then(
			(outcome) => applied.push(outcome),
			(error: unknown) => refused.push(`${handle}: ${errorMessageFor(error, adviceForUser(host.ctx))}`),
		);
	}
	if (applied.length + rest.length > 0) notify(host, [...applied, ...rest].join("\n\n"));
	if (refused.length > 0) {
		const headline = `${refused.length} of ${plural(waiting.length, "run")} could not be applied.`;
		throw new Error([headline, ...refused].join("\n\n"));
	}
	return undefined;
}

async function carryOut(host: Host, move: Move, name: string, withMarkers: boolean): Promise<string> {
	const outcome = await actOnWork(host, move, name, { advice: adviceForUser(host.ctx), withMarkers });
	tellModel(host, `The user ran ${move}. ${outcome}`);
	return outcome;
}

async function offerWaysOut(host: Host, move: Move, name: string, conflict: WorkConflict): Promise<string | undefined> {
	const { ctx } = host;
	const [leave, show, mark] = ["Leave it", "Show the conflict", `${WORDING[move].verb} with conflict markers`];
	const title = inert(`Nothing was changed. ${name} conflicts with your files: ${someOf(conflict.files, 5)}`);
	for (;;) {
		const choice = await ctx.ui.select(title, [leave, ...(ctx.mode === "tui" ? [show] : []), mark]);
		if (choice === mark) return carryOut(host, move, name, true);
		if (choice !== show) throw conflict;
		await showPage(ctx, `Conflict of ${name}`, conflict.describe(adviceForUser(ctx)));
	}
}
