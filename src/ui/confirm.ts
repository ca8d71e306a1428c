/** Questions of yes or no. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { inert } from "../util/text.ts";
import { showPage } from "./pager.ts";

/** What pi's dialog, the list of runs and the footer take of the terminal. */
const RESERVED_ROWS = 20;

/**
 * What does not fit the terminal is a choice away, so that the choices themselves stay in sight.
 * @param first What a stray Enter takes. An RPC client has its own dialog.
 */
export async function confirm(
	ctx: ExtensionContext,
	title: string,
	lines: string[],
	first: "Yes" | "No" = "Yes",
): Promise<boolean> {
	const text = inert(lines.join("\n"));
	const { rows = 24, columns = 80 } = process.stdout;
	const wrapped = wrapTextWithAnsi(text, columns - 2);
	const room = Math.max(4, rows - RESERVED_ROWS);
	const fits = wrapped.length <= room;
	if (ctx.mode !== "tui" || (fits && first === "Yes")) return ctx.ui.confirm(inert(title), text);
	const choices = first === "Yes" ? ["Yes", "No"] : ["No", "Yes"];
	const more = fits ? [] : [`Show all (${wrapped.length - room + 1} more lines)`];
	for (;;) {
		const shown = [inert(title), ...(fits ? wrapped : wrapped.slice(0, room - 1))].join("\n");
		const choice = await ctx.ui.select(shown, [...choices, ...more], { blockedKind: "permission" });
		if (choice === undefined || choices.includes(choice)) return choice === "Yes";
		await showPage(ctx, inert(title), text);
	}
}
