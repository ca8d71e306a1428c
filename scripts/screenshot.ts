// Draws docs/live-view.svg and docs/review.svg from a real pi under tmux. The model is scripted.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { bash, call, delegate, never, together } from "../test/support/model.ts";
import { createSandbox, ROOT } from "../test/support/sandbox.ts";
import { startTerminal } from "../test/support/terminal.ts";
import { setUpStory } from "./story.ts";

const [COLUMNS, ROWS, CELL, LINE, MARGIN] = [84, 27, 8.4, 18, 12];
const [FOREGROUND, BACKGROUND] = ["#d4d4d4", "#18181e"];

function toSvg(screen) {
	const shapes = [];
	let style = {};
	for (const [row, line] of screen.split("\n").entries()) {
		let column = 0;
		for (const [index, part] of line.split(new RegExp(`${String.fromCharCode(27)}\\[([\\d;]*)m`)).entries()) {
			if (index % 2 === 1) {
				style = restyle(style, part.split(";").map(Number));
				continue;
			}
			const [x, y, width] = [MARGIN + column * CELL, MARGIN + row * LINE, part.length * CELL].map((value) =>
				value.toFixed(1),
			);
			if (style.background && part)
				shapes.push(`<rect x="${x}" y="${y}" width="${width}" height="${LINE + 0.5}" fill="${style.background}"/>`);
			const text = part.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
			const look = `fill="${style.color ?? FOREGROUND}"${style.bold ? ' font-weight="bold"' : ""}`;
			if (part.trim()) shapes.push(`<text x="${x}" y="${Number(y) + 14}" textLength="${width}" ${look}>${text}</text>`);
			column += part.length;
		}
	}
	const size = `width="${Math.ceil(COLUMNS * CELL) + 2 * MARGIN}" height="${ROWS * LINE + 2 * MARGIN}"`;
	const font = 'font-family="Menlo, Consolas, DejaVu Sans Mono, monospace" font-size="14" xml:space="preserve"';
	return `<svg xmlns="http://www.w3.org/2000/svg" ${size} ${font}>\n<rect ${size} rx="8" fill="${BACKGROUND}"/>\n${shapes.join("\n")}\n</svg>\n`;
}

function restyle(style, [code, ...rest]) {
	if (code === undefined) return style;
	if (code === 38 || code === 48)
		return restyle({ ...style, [code === 38 ? "color" : "background"]: `rgb(${rest.slice(1, 4)})` }, rest.slice(4));
	const change = { 1: { bold: true }, 22: { bold: false }, 39: { color: undefined }, 49: { background: undefined } }[
		code
	];
	return restyle(code === 0 ? {} : { ...style, ...change }, rest);
}

const box = await createSandbox();
try {
	setUpStory(box);
	box.settings({ theme: "dark" });
	box.write("package.json", { scripts: { test: "sleep 60" } });
	const prompt = "Fix add(), and get the tests and the style reviewed.";
	const calls = [
		["coder", "Fix add()"],
		["reviewer", "Review tests"],
		["reviewer", "Review style"],
	];
	box.model.script({
		[prompt]: [together(...calls.map(([agent, task]) => delegate({ agent, task })))],
		"Fix add()": [call("read", { path: "math.js" }), bash("npm test")],
		"Review tests": [call("read", { path: "math.test.js" }), never],
		"Review style": [call("read", { path: "math.js" }), "1 issue in math.js"],
	});
	const terminal = await startTerminal(box, {
		columns: COLUMNS,
		rows: ROWS,
		env: { COLORTERM: "truecolor", HOME: box.root },
	});
	await terminal.enter(prompt);
	await terminal.see(/\$ npm test +0:05(.*\n){2}✓/);
	writeFileSync(join(ROOT, "docs", "live-view.svg"), toSvg(terminal.screen("-e", "-N").trimEnd()));

	box.model.script({
		"Fix mean()": [
			bash(
				"sed -i 's/Arithmetic/A robust suite of helpers/; s/reduce(add)/reduce(add, 0)/' math.js; echo '# math' > README.md",
			),
		],
	});
	terminal.press("Escape");
	await terminal.lose("running");
	await terminal.enter("/agent coder --worktree Fix mean()");
	await terminal.see(/coder-2 completed.*done/s);
	await terminal.enter("/agents review coder-2");
	await terminal.see("Review of coder-2");
	terminal.press("f", "n", "Space", "n", "c");
	terminal.type("Add a test for the empty list.");
	terminal.press("Enter");
	await terminal.see("1 note");
	writeFileSync(join(ROOT, "docs", "review.svg"), toSvg(terminal.screen("-e", "-N").trimEnd()));
} finally {
	box.close();
}
