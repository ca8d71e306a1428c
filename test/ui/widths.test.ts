import { EventEmitter } from "node:events";
import { initTheme } from "@earendil-works/pi-coding-agent";
import { stripTerminalSequences, visibleWidth } from "@earendil-works/pi-tui";
import { vi } from "vitest";
import { runResultDetailsOf } from "../../src/host/result-text.ts";
import { renderLiveView } from "../../src/ui/live-view/rows.ts";
import { RunViewer } from "../../src/ui/live-view/viewer.ts";
import { subagentToolRenderers } from "../../src/ui/renderers.ts";
import { bash, call, expect, test } from "../support/index.ts";

initTheme("dark");
const theme = { fg: (_color, text) => `\x1b[36m${text}\x1b[39m`, bold: (text) => text };
const WIDE = "修正する 👩‍👩‍👧 漢字😀 ".repeat(6);
const WIDTHS = Array.from({ length: 200 }, (_, index) => index + 1);
const view = (rest) => ({
	...{
		sessionId: "s",
		handle: "coder-1",
		agent: "coder",
		description: "Fix add()",
		status: "running",
		activity: "$ npm test",
	},
	...{ startedAt: 0, lastActivityAt: 42_000, turns: 1, costUsd: 0.18, earlierCostUsd: 0, files: [], ...rest },
});
const board = (views, width, rest) =>
	renderLiveView(theme, { views, hint: "↓ manage", now: 42_000, ...rest }, width).map(stripTerminalSequences);
const tooWide = (render) =>
	WIDTHS.filter((width) => render(width).some((line) => visibleWidth(line) > width || line.includes("\n")));

test("as the widget narrows, the numbers go first, then the activity, and the task last", () => {
	expect([60, 40, 24].map((width) => board([view()], width)[1].slice(2).trimEnd())).toEqual([
		"coder-1  Fix add()  $ npm test                 0:42  $0.18",
		"coder-1  Fix add()  $ npm test",
		"coder-1  Fix add()",
	]);
});

test("a stalled run says so, unless it is waiting", () => {
	const rows = board([view(), view({ waitingFor: "approval" })], 80, { now: 42_000 + 125_000 });
	expect(rows.slice(1)).toEqual([expect.stringContaining("quiet 2m"), expect.stringContaining("waiting for approval")]);
});

test("no line of the widget, a call or a result is wider than the terminal", () => {
	const views = Array.from({ length: 7 }, (_, index) =>
		view({ handle: `評価者-${index}`, description: WIDE, activity: WIDE, parent: index % 2 ? "s" : undefined }),
	);
	expect(tooWide((width) => board(views, width))).toEqual([]);
	expect(tooWide((width) => board(views, width, { selected: views[6] }))).toEqual([]);
	const result = {
		content: [{ type: "text", text: `# ${WIDE}\n\n| ${WIDE} | b |\n|-|-|\n| 1 | 2 |\n\n\`\`\`\n${WIDE}\n\`\`\`` }],
		details: runResultDetailsOf({ ...views[0], status: "failed" }),
	};
	for (const expanded of [false, true]) {
		for (const component of [
			subagentToolRenderers.renderCall({ agent: WIDE, task: WIDE }, theme, { expanded }),
			subagentToolRenderers.renderResult(result, { expanded }, theme),
		]) {
			expect(tooWide(component.render)).toEqual([]);
		}
	}
});

test("no line of the viewer is wider than the terminal", async ({ box }) => {
	box.model.script({
		work: [bash(`echo ${WIDE}`), call("write", { path: "漢.md", content: WIDE }), { text: WIDE, thinking: WIDE }],
	});
	const { sessionId } = await box.delegate({ task: `work ${WIDE}` });
	vi.stubEnv("PI_CODING_AGENT_DIR", box.agentDir);
	const host = Object.assign(new EventEmitter(), { runs: { find() {} }, canSendToBackground: () => true });
	const tui = { requestRender() {}, terminal: { rows: 400 } };
	const viewer = new RunViewer(host, view({ sessionId, description: WIDE, draft: WIDE }), { tui, theme, done() {} });
	expect(viewer.render(200).join("\n")).toContain("漢.md");
	expect(tooWide((width) => viewer.render(width))).toEqual([]);
	viewer.dispose();
	vi.unstubAllEnvs();
});
