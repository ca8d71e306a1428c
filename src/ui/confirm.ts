/** A yes/no confirmation dialog that stays usable when its text is taller than the terminal. */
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
	const { rows = 24, columns = 80 } = process.stdout;
	const wrapped = wrapTextWithAnsi(text, columns - 2);
	const availableRows = Math.max(4, rows - RESERVED_ROWS);
	const fits = wrapped.length <= availableRows;
	if (ctx.mode !== "tui" || (fits && preselected === "Yes")) return ctx.ui.confirm(sanitizeForTerminal(title), text);
	const choices = preselected === "Yes" ? ["Yes", "No"] : ["No", "Yes"];
	const more = fits ? [] : [`Show all (${wrapped.length - availableRows + 1} more lines)`];
	for (;;) {
		const shown = [sanitizeForTerminal(title), ...(fits ? wrapped : wrapped.slice(0, availableRows - 1))].join("\n");
		const choice = await ctx.ui.select(shown, [...choices, ...more], { blockedKind: "permission" });
		if (choice === undefined || choices.includes(choice)) return choice === "Yes";
		await showInPager(ctx, sanitizeForTerminal(title), text);
	}
}
