/** Asks the person before a run's changes move in or out of their files, and offers the ways out of a conflict. */
import { isWaiting } from "../domain/changes.ts";
import { changeLines, totals, WorkConflict } from "../host/change-text.ts";
import type { Host } from "../host/host.ts";
import { errorMessage, inert, plural, someOf } from "../util/text.ts";
import { tellModel } from "./notify.ts";
import { showPage } from "./pager.ts";

export type Move = "apply" | "undo" | "discard";

/** With more, pi's dialog would not fit a small terminal. */
const FILES_SHOWN = 12;

const WORDING: Record<Move, { verb: string; effect: string }> = {
	apply: { verb: "Apply", effect: "They are merged into your working tree." },
	undo: { verb: "Undo", effect: "They are taken out of your files, and later edits stay. Apply brings them back." },
	discard: { verb: "Discard", effect: "Its worktree and branch are removed." },
};

/** Resolves with what to tell the person. Where nobody can be asked, the command itself is the yes. */
export async function moveWork(host: Host, move: Move, name: string, withMarkers = false): Promise<string | undefined> {
	const { ctx } = host;
	const files = ctx.hasUI ? await host.previewWork(move, name) : [];
	if (files.length > 0 || (ctx.hasUI && move === "discard")) {
		const { verb, effect } = WORDING[move];
		const list = files.length > 0 ? [`${totals(files)}:`, ...changeLines(files, FILES_SHOWN)] : [];
		const title = `${verb} the changes of ${name}${withMarkers ? ", with conflict markers" : ""}?`;
		if (!(await ctx.ui.confirm(inert(title), inert([effect, ...list].join("\n"))))) return undefined;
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
	const waiting = host.runs.all().filter((view) => isWaiting(view.work));
	if (waiting.length === 0) return "No work is waiting to be applied.";
	if (host.ctx.hasUI) {
		const lists: string[] = [];
		for (const { handle } of waiting) {
			const files = await host.previewWork("apply", handle).catch(() => []);
			const most = Math.max(1, Math.floor(FILES_SHOWN / waiting.length));
			lists.push(`${handle}, ${totals(files)}:`, ...changeLines(files, most));
		}
		const title = `Apply the changes of ${plural(waiting.length, "run")}?`;
		if (!(await host.ctx.ui.confirm(title, inert(lists.join("\n"))))) return undefined;
	}
	const [applied, refused]: [string[], string[]] = [[], []];
	for (const { handle } of waiting) {
		await carryOut(host, "apply", handle, false).then(
			(outcome) => applied.push(outcome),
			(error: unknown) => refused.push(`${handle}: ${errorMessage(error)}`),
		);
	}
	if (refused.length > 0) throw new Error([...applied, ...refused].join("\n\n"));
	return applied.join("\n\n");
}

async function carryOut(host: Host, move: Move, name: string, withMarkers: boolean): Promise<string> {
	return tellModel(host, await host.actOnWork(move, name, withMarkers), `The user ran ${move}. `);
}

async function offerWaysOut(host: Host, move: Move, name: string, conflict: WorkConflict): Promise<string | undefined> {
	const { ctx } = host;
	const [leave, show, mark] = ["Leave it", "Show the conflict", `${WORDING[move].verb} with conflict markers`];
	const title = inert(`Nothing was changed. ${name} conflicts with your files: ${someOf(conflict.files, FILES_SHOWN)}`);
	for (;;) {
		const choice = await ctx.ui.select(title, [leave, ...(ctx.mode === "tui" ? [show] : []), mark]);
		if (choice === mark) return carryOut(host, move, name, true);
		if (choice !== show) throw conflict;
		await showPage(ctx, `Conflict of ${name}`, conflict.message);
	}
}
