/** Dialogs that stay usable when their text is taller than the terminal. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { sanitizeForTerminal } from "../util/text.ts";
import { showInPager } from "./pager.ts";

/** The terminal rows taken by pi's dialog frame, the live list of runs and pi's footer. */
const RESERVED_ROWS = 20;

/**
 * Asks the user a yes/no question. Text that is too tall for the terminal is cut, and a "Show all" choice opens it in a
 * pager, so that Yes and No stay visible.
 * @param preselected The choice that an accidental Enter selects. It is ignored for an RPC client, which draws its own
 * dialog.
 */
export async function askYesOrNo(
	ctx: ExtensionContext,
	title: string,
	lines: string[],
	preselected: "Yes" | "No" = "Yes",
): Promise<boolean> {
	const text = sanitizeForTerminal(lines.join("\n"));
	if (ctx.mode !== "tui" || (fitToDialog(text).hiddenRows === 0 && preselected === "Yes"))
		return ctx.ui.confirm(sanitizeForTerminal(title), text);
	return (await askToChoose(ctx, title, lines, preselected === "Yes" ? ["Yes", "No"] : ["No", "Yes"])) === "Yes";
}

/** Asks the user to pick one of `choices`, under text that is cut as for `askYesOrNo`. Resolves with undefined on Esc. */
export async function askToChoose(
	ctx: ExtensionContext,
	title: string,
	lines: string[],
	choices: string[],
): Promise<string | undefined> {
	const [heading, text] = [sanitizeForTerminal(title), sanitizeForTerminal(lines.join("\n"))];
	const { shown, hiddenRows } = ctx.mode === "tui" ? fitToDialog(text) : { shown: [text], hiddenRows: 0 };
	const more = hiddenRows > 0 ? [`Show all (${hiddenRows} more lines)`] : [];
	for (;;) {
		const choice = await ctx.ui.select([heading, ...shown].join("\n"), [...choices, ...more], {
			blockedKind: "permission",
		});
		if (choice === undefined || choices.includes(choice)) return choice;
		await showInPager(ctx, heading, text);
	}
}

function fitToDialog(text: string): { shown: string[]; hiddenRows: number } {
	const { rows = 24, columns = 80 } = process.stdout;
	const wrapped = wrapTextWithAnsi(text, columns - 2);
	const availableRows = Math.max(4, rows - RESERVED_ROWS);
	const shown = wrapped.length <= availableRows ? wrapped : wrapped.slice(0, availableRows - 1);
	return { shown, hiddenRows: wrapped.length - shown.length };
}
