/** One run's live transcript, with a line to steer or resume it. */

import { type Component, type Focusable, Input, Text } from "@earendil-works/pi-tui";
import { errorMessageFor, TERMINAL_ADVICE } from "../../domain/advice.ts";
import { isActive } from "../../domain/status.ts";
import { doingNow, elapsedMs, type RunView } from "../../domain/view.ts";
import { WorkConflict } from "../../history/change-text.ts";
import { storedRecord } from "../../history/stored-runs.ts";
import type { Host } from "../../host/host.ts";
import { causeForUser } from "../../runs/endings.ts";
import { MAKING_WORKTREE } from "../../runs/progress.ts";
import { clock, dollars, inert, oneLine, plural } from "../../util/text.ts";
import { FRAME_MS, firstLines, fit, heading, NARROWEST, renderWithin, rule, statusMark } from "../layout.ts";
import { Scroller } from "../pager.ts";
import { actionsFor, sendToRun } from "../run-actions.ts";
import { type Screen, takeStage } from "../stage.ts";
import { Transcript } from "./transcript.ts";

/** pi's messages carry marks for the terminal's "jump to prompt", which make no sense in a scrolling pane. */
const PROMPT_MARKS = new RegExp(`${String.fromCharCode(27)}\\]133;[A-D]${String.fromCharCode(7)}`, "g");

const NOTICE_ROWS = 9;

export async function openViewer(host: Host, run: RunView): Promise<void> {
	const view = host.history.adopt(run);
	if (view) await takeStage<void>(host.ctx, (screen) => new Viewer(host, view, screen));
}

export class Viewer implements Component, Focusable {
	readonly capturesViewportInput = true;
	readonly #host: Host;
	readonly #screen: Screen;
	readonly #transcript: Transcript;
	readonly #scroller = new Scroller("end");
	readonly #input = new Input();
	readonly #timer: NodeJS.Timeout;
	#view: RunView;
	#notice = "";

	constructor(host: Host, view: RunView, screen: Screen) {
		this.#host = host;
		this.#view = view;
		this.#screen = screen;
		const record = storedRecord(view.sessionId);
		this.#transcript = new Transcript(
			view.sessionId,
			screen.tui,
			record?.worktree?.path ?? record?.cwd ?? host.ctx.cwd,
		);
		this.#input.onSubmit = (text) => void this.#submit(text.trim());
		this.#timer = setInterval(() => this.#refresh(), FRAME_MS).unref();
		host.once("closing", screen.done);
		this.#refresh();
	}

	get focused(): boolean {
		return this.#input.focused;
	}

	set focused(focused: boolean) {
		this.#input.focused = focused;
	}

	render(width: number): string[] {
		const { theme, tui } = this.#screen;
		const view = this.#view;
		const state = view.elsewhere
			? "running in another pi"
			: view.waitingFor
				? oneLine(doingNow(view), 28)
				: view.activity === MAKING_WORKTREE
					? view.activity
					: view.status;
		const facts = [
			state,
			...(view.work ? [view.work] : []),
			clock(elapsedMs(view)),
			plural(view.turns, "turn"),
			dollars(view.costUsd),
		];
		const title = `${statusMark(theme, view.status, Date.now())} ${theme.bold(view.handle)} ${view.description}`;
		const ending =
			isActive(view) || ["completed", "needs_input"].includes(view.status)
				? ""
				: theme.fg("warning", causeForUser(view.activity));
		const tail = view.draft ? inert(view.draft.toWellFormed()) : ending;
		const lines = [
			...this.#transcript.render(Math.max(width, NARROWEST)),
			...[tail, !isActive(view) && view.receipt && theme.fg("dim", inert(view.receipt))].flatMap((text) =>
				text ? ["", ...renderWithin(new Text(text, 1, 0), width)] : [],
			),
		];
		const hints = [
			...(view.elsewhere
				? ["only that pi can steer or stop it"]
				: [`enter ${isActive(view) ? "steer" : view.status === "needs_input" ? "answer" : "resume"}`]),
			...actionsFor(this.#host, view).map(({ name }) => `/${name}`),
			"↑↓ scroll",
			"esc close",
		];
		const foot = this.#notice
			? firstLines(this.#notice, width, NOTICE_ROWS).map((line) => theme.fg("warning", line))
			: [theme.fg("dim", hints.join(" · "))];
		return [
			...heading(theme, title, facts.join(" · "), width),
			...this.#scroller.window(lines, tui, 4 + foot.length).map((line) => line.replace(PROMPT_MARKS, "")),
			rule(theme, width),
			...renderWithin(this.#input, width),
			...foot,
		].map((line) => fit(line, width));
	}

	handleInput(data: string): void {
		const { keys, done, tui } = this.#screen;
		this.#notice = "";
		if (keys.matches(data, "tui.select.cancel")) done();
		else if (keys.matches(data, "app.tools.expand")) this.#transcript.toggleExpanded();
		else if (!this.#scroller.press(data)) this.#input.handleInput(data);
		tui.requestRender();
	}

	invalidate(): void {
		this.#transcript.invalidate();
	}

	dispose(): void {
		clearInterval(this.#timer);
		this.#host.off("closing", this.#screen.done);
	}

	#refresh(): void {
		const before = this.#view;
		this.#view = this.#host.runs.find(before.sessionId) ?? before;
		if (before.elsewhere && !this.#view.elsewhere) this.#notice = "";
		this.#transcript.readOn();
		this.#screen.tui.requestRender();
	}

	async #submit(text: string): Promise<void> {
		if (text === "") return;
		const [host, view] = [this.#host, this.#view];
		this.#input.setValue("");
		try {
			const action = actionsFor(host, view).find(({ name }) => text === `/${name}`);
			if (action) this.#notice = inert((await action.run(host, view)) ?? "");
			else if (/^\/\w+$/.test(text)) throw new Error(`${text} is not possible for this run now.`);
			else await sendToRun(host, view.sessionId, text);
		} catch (error) {
			this.#notice = inert(error instanceof WorkConflict ? error.summary : errorMessageFor(error, TERMINAL_ADVICE));
			this.#input.setValue(text);
		}
	}
}
