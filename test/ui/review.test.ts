// The review screen's keys and drawing, without a terminal. `person.test.ts` has it in real pi.
import { stripVTControlCharacters } from "node:util";
import { initTheme } from "@earendil-works/pi-coding-agent";
import { getKeybindings, visibleWidth } from "@earendil-works/pi-tui";
import { expect, test } from "vitest";
import { ReviewScreen } from "../../src/ui/review/screen.ts";
import { sh } from "../support/files.ts";
import { withRun } from "../support/work.ts";

const [ESC, ENTER, RIGHT, PAGE_DOWN] = ["\x1b", "\r", "\x1b[C", "\x1b[6~"];

function screenOf(review) {
	initTheme("dark");
	const [results, same] = [[], (text) => text];
	const screen = new ReviewScreen(review, {
		...{ tui: { terminal: { rows: 24 }, requestRender() {} }, keys: getKeybindings() },
		...{ theme: { fg: (_color, text) => text, bold: same, inverse: same }, done: (result) => results.push(result) },
	});
	const press = (...keys) => {
		for (const key of keys) {
			screen.render(80);
			screen.handleInput(key);
		}
		return screen.render(80).map(stripVTControlCharacters).join("\n");
	};
	return { screen, press, results };
}

test("the keys move through 2,000 files and a 50,000-line diff, search, drop, note and leave", () =>
	withRun(async (project) => {
		sh(project, "seq 100000 > big");
		await project.command(
			"sed -i '0~4s/$/ changed/' big; mkdir many; cd many; seq -w 2000 | xargs touch; echo NEEDLE > 1999",
		);
		const review = await (await project.finish()).open();
		const { press, results } = screenOf(review);
		expect(press()).toMatch(
			/2001 files, \+25001 -25000\n→ ✓ M big .*file 1\/2001 · hunk 1\/25000.*\n▌ +4 -4\n▌ +4 \+4 changed\n/s,
		);
		expect(press("n", " ")).toMatch(/1 hunk dropped\n→ ~ M big.*\n▌✗ +8 -8\n/s);
		expect(press(PAGE_DOWN, PAGE_DOWN)).toMatch(/hunk [4-6]\/25000.*▌/s);
		expect(press("/", ..."99996 c", ENTER)).toMatch(/hunk 24999\/25000/);
		expect(press("/", ..."needle", ENTER)).toMatch(/→ ✓ A many\/1999.*\+NEEDLE/s);
		expect(press("c", ..."no fun", ENTER, "f")).toMatch(/2 hunks dropped · 1 note.*→ ✗ A many\/1999.*Note: no fun/s);
		expect(press(RIGHT, RIGHT)).toMatch(/An empty file.*This is the last file/s);
		expect(press("/", "?", ENTER)).toContain('"?" is nowhere in the diff.');
		expect([press(ESC), results]).toEqual([expect.stringContaining("would be lost"), []]);
		press(ESC, ENTER);
		expect(results).toEqual([false, true]);
	}));

test("no name or line can break out of the screen, at any width", () =>
	withRun(async (project) => {
		await project.command(
			`name=$(printf '\\033]0;x\\a\\n%0200d' 0); printf '\\033[2J\\r漢字%.0s' $(seq 3000) > "$name"`,
		);
		const { screen } = screenOf(await (await project.finish()).open());
		for (const width of [5, 20, 41, 80, 200]) {
			const lines = screen.render(width);
			expect([lines.length, lines.filter((line) => visibleWidth(line) > width)]).toEqual([20, []]);
			expect(lines.join("").replaceAll(new RegExp(`${ESC}\\[[\\d;]*m`, "g"), "")).not.toMatch(/\p{Cc}/u);
		}
	}));
