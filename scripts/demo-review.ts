// The demo has no terminal to give pi, so it draws the real review screen in its own process and presses the keys itself.
import { stripVTControlCharacters } from "node:util";
import { initTheme } from "@earendil-works/pi-coding-agent";
import { getKeybindings } from "@earendil-works/pi-tui";
import { ADVICE_FOR_TERMINAL_USER } from "../src/domain/advice.ts";
import { carryOutReview, openReview } from "../src/history/review.ts";
import { ReviewScreen } from "../src/ui/review/screen.ts";

/** Presses `keys` on the screen and carries the review out. Resolves with the screen's text and the reply. */
export async function reviewWithKeys(box, sessionId, keys) {
	Object.assign(process.env, box.env);
	initTheme("dark");
	const host = { ctx: { cwd: box.project }, runs: { resolve: () => sessionId, has: () => true, reloadFromDisk() {} } };
	const review = await openReview(host, "coder-1");
	const screen = new ReviewScreen(review, {
		tui: { terminal: { rows: 19 }, requestRender() {} },
		theme: { fg: (_color, text) => text, bold: (text) => text },
		keys: getKeybindings(),
	});
	for (const key of keys) screen.handleInput(key);
	const lines = screen.render(76).map(stripVTControlCharacters);
	await carryOutReview(host, review, ADVICE_FOR_TERMINAL_USER, (reply) => lines.push("", reply));
	return lines.join("\n");
}
