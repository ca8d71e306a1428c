/** The run viewer: a panel that shows one run's live transcript, with an input line to steer or resume the run. */

import { type Component, type Focusable, Input, Text } from "@earendil-works/pi-tui";
import { ADVICE_FOR_TERMINAL_USER, errorMessageWithAdvice } from "../../domain/advice.ts";
import { isRunActive } from "../../domain/status.ts";
import { currentActivityOf, elapsedMs, type RunView } from "../../domain/view.ts";
import { WorkConflictError } from "../../history/change-text.ts";
import { tryReadRunRecord } from "../../history/stored-runs.ts";
import type { Host } from "../../host/host.ts";
import { rewordStopCauseForUser } from "../../runs/endings.ts";
import { MAKING_WORKTREE_LABEL } from "../../runs/progress.ts";
import { markSeen } from "../../store/unseen.ts";
import { formatDollars, formatMinutesSeconds, oneLine, pluralize, sanitizeForTerminal } from "../../util/text.ts";
import {
	MIN_RENDER_WIDTH,
	REDRAW_INTERVAL_MS,
	renderHorizontalRule,
	renderStatusIcon,
	renderViewHeading,
	renderWithinWidth,
	truncateToColumns,
	wrapToMaxLines,
} from "../layout.ts";
import { steerOrResumeRun } from "../messages.ts";
import { LineScroller } from "../pager.ts";
import { showTerminalPanel, type TerminalPanelContext } from "../panel.ts";
import { availableRunActionsOf } from "../run-actions.ts";
import { TranscriptComponent } from "./transcript.ts";

/**
 * Matches the OSC 133 escape sequences that pi's message components emit for the terminal's "jump to prompt" feature.
 * The run viewer strips them, because they would point at the wrong lines in a pane that scrolls.
 */
const OSC_133_SEQUENCES = new RegExp(`${String.fromCharCode(27)}\\]133;[A-D]${String.fromCharCode(7)}`, "g");

const NOTICE_ROWS = 9;

export async function openRunViewer(host: Host, run: RunView): Promise<void> {
	const view = host.history.adopt(run);
	if (view) host.kept.follow(view.sessionId, true);
	if (view) await showTerminalPanel<void>(host.ctx, (panel) => new RunViewer(host, view, panel));
}

export class RunViewer implements Component, Focusable {
	readonly capturesViewportInput = true;
	readonly #host: Host;
	readonly #panel: TerminalPanelContext;
	readonly #transcript: TranscriptComponent;
	readonly #scroller = new LineScroller("end");
	readonly #input = new Input();
	readonly #timer: NodeJS.Timeout;
	#view: RunView;
	#notice = "";
	#hasMarkedSeen = false;

	constructor(host: Host, view: RunView, panel: TerminalPanelContext) {
		this.#host = host;
		this.#view = view;
		this.#panel = panel;
		const record = tryReadRunRecord(view.sessionId);
		this.#transcript = new TranscriptComponent(
			view.sessionId,
			panel.tui,
			record?.worktree?.path ?? record?.cwd ?? host.ctx.cwd,
		);
		this.#input.onSubmit = (text) => void this.#submit(text.trim());
		this.#timer = setInterval(() => this.#refresh(), REDRAW_INTERVAL_MS).unref();
		host.once("closing", panel.done);
		this.#refresh();
	}

	get focused(): boolean {
		return this.#input.focused;
	}

	set focused(focused: boolean) {
		this.#input.focused = focused;
	}

	render(width: number): string[] {
		const { theme, tui } = this.#panel;
		const view = this.#view;
		const state = view.elsewhere
			? "running in another pi"
			: view.waitingFor
				? oneLine(currentActivityOf(view), 28)
				: view.activity === MAKING_WORKTREE_LABEL
					? view.activity
					: view.status;
		const facts = [
			state,
			...(view.kept === "detached" ? ["detached"] : []),
			...(view.work ? [view.work] : []),
			formatMinutesSeconds(elapsedMs(view)),
			pluralize(view.turns, "turn"),
			formatDollars(view.costUsd),
		];
		const title = `${renderStatusIcon(theme, view.status, Date.now())} ${theme.bold(view.handle)} ${view.description}`;
		const ending =
			isRunActive(view) || ["completed", "needs_input"].includes(view.status)
				? ""
				: theme.fg("warning", rewordStopCauseForUser(view.activity));
		const tail = view.draft ? sanitizeForTerminal(view.draft.toWellFormed()) : ending;
		const lines = [
			...this.#transcript.render(Math.max(width, MIN_RENDER_WIDTH)),
			...[tail, !isRunActive(view) && view.receipt && theme.fg("dim", sanitizeForTerminal(view.receipt))].flatMap(
				(text) => (text ? ["", ...renderWithinWidth(new Text(text, 1, 0), width)] : []),
			),
		];
		const hints = [
			...(view.elsewhere
				? ["only that pi can steer or stop it"]
				: [`enter ${isRunActive(view) ? "steer" : view.status === "needs_input" ? "answer" : "resume"}`]),
			// `/review` shows all that `/diff` does, and the line has no room for both.
			...availableRunActionsOf(this.#host, view).flatMap(({ name }) => (name === "diff" ? [] : `/${name}`)),
		];
		const hintLine = [["↑↓ scroll"], []]
			.map((more) => [...hints, ...more, "esc close"].join(" · "))
			.find((line, index) => index > 0 || line.length <= width);
		const footer = this.#notice
			? wrapToMaxLines(this.#notice, width, NOTICE_ROWS).map((line) => theme.fg("warning", line))
			: [theme.fg("dim", hintLine ?? "")];
		return [
			...renderViewHeading(theme, title, facts.join(" · "), width),
			...this.#scroller.visibleLines(lines, tui, 4 + footer.length).map((line) => line.replace(OSC_133_SEQUENCES, "")),
			renderHorizontalRule(theme, width),
			...renderWithinWidth(this.#input, width),
			...footer,
		].map((line) => truncateToColumns(line, width));
	}

	handleInput(data: string): void {
		const { keys, done, tui } = this.#panel;
		this.#notice = "";
		if (keys.matches(data, "tui.select.cancel")) done();
		else if (keys.matches(data, "app.tools.expand")) this.#transcript.toggleExpanded();
		else if (!this.#scroller.handleScrollKey(data)) this.#input.handleInput(data);
		tui.requestRender();
	}

	invalidate(): void {
		this.#transcript.invalidate();
	}

	dispose(): void {
		clearInterval(this.#timer);
		this.#host.off("closing", this.#panel.done);
	}

	#refresh(): void {
		const before = this.#view;
		this.#view = this.#host.runs.find(before.sessionId) ?? before;
		if (!isRunActive(this.#view) && !this.#hasMarkedSeen) markSeen(before.sessionId);
		this.#hasMarkedSeen = !isRunActive(this.#view);
		if (before.elsewhere && !this.#view.elsewhere) this.#notice = "";
		this.#transcript.readNewEntries();
		this.#panel.tui.requestRender();
	}

	/**
	 * Handles a line that the user entered in the run viewer: an action such as `/stop`, or else a message to the agent.
	 */
	async #submit(text: string): Promise<void> {
		if (text === "") return;
		const [host, view] = [this.#host, this.#view];
		this.#input.setValue("");
		try {
			const action = availableRunActionsOf(host, view).find(({ name }) => text === `/${name}`);
			if (action) this.#notice = sanitizeForTerminal((await action.run(host, view)) ?? "");
			else if (/^\/\w+$/.test(text)) throw new Error(`${text} is not possible for this run now.`);
			else await steerOrResumeRun(host, view.sessionId, text);
		} catch (error) {
			this.#notice = sanitizeForTerminal(
				error instanceof WorkConflictError ? error.summary : errorMessageWithAdvice(error, ADVICE_FOR_TERMINAL_USER),
			);
			this.#input.setValue(text);
		}
	}
}
