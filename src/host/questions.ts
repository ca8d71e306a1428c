/**
 * Asks the user the questions that runs raise (tool permissions, consent to an agent's commands, and extension
 * dialogs), one at a time. A child forwards each question to its host, so only the top host shows dialogs.
 */

import { setTimeout as delay } from "node:timers/promises";
import type { ExtensionContext, ExtensionUIDialogOptions } from "@earendil-works/pi-coding-agent";
import pLimit from "p-limit";
import type { ConsentRequest } from "../agents/agent.ts";
import { ErrorWithAdvice } from "../domain/advice.ts";
import { isRunActive } from "../domain/status.ts";
import { SHELL_TOOLS } from "../domain/tool-kinds.ts";
import type { QuestionForUser } from "../protocol/child-messages.ts";
import type { Uplink, UserAnswer } from "../protocol/messages.ts";
import { RunApprovals } from "../runs/approvals.ts";
import type { RunRegistry } from "../runs/registry.ts";
import { areCommandsApproved, saveCommandApproval } from "../store/approvals.ts";
import { logDebugError } from "../util/debug.ts";
import { errorMessage, oneLine, sanitizeForTerminal } from "../util/text.ts";

/** How long the user must have stopped typing before a dialog opens, so that a stray key does not answer it. */
const TYPING_PAUSE_MS = 800;
/**
 * Matches one page of a dialog's text: up to six lines of 76 characters, which fit on a small screen with the choices.
 */
const DIALOG_PAGE = /(?:[^\n]{0,76}\n?){1,6}/g;
const ALLOW_FOR_THIS_RUN = "Allow for this run";
const DISMISSED: UserAnswer = { choice: "deny", isDismissed: true };

export class UserQuestionQueue {
	readonly #ctx: ExtensionContext;
	readonly #registry: RunRegistry;
	readonly #uplink: Uplink | undefined;
	readonly #oneAtATime = pLimit(1);
	readonly #approvals = new RunApprovals();
	/** The requests to leave out extensions that the user has declined, which are not asked again in this pi session. */
	readonly #declined = new Set<string>();
	#lastKeyAt = 0;

	constructor(ctx: ExtensionContext, registry: RunRegistry, uplink: Uplink | undefined) {
		this.#ctx = ctx;
		this.#registry = registry;
		this.#uplink = uplink;
	}

	noteKeyPress(): void {
		this.#lastKeyAt = Date.now();
	}

	/** Asks the user a question. Never rejects: if the user cannot be asked, the answer's choice is `nobody`. */
	async ask(question: QuestionForUser, signal: AbortSignal | undefined): Promise<UserAnswer> {
		if (this.#uplink) return this.#uplink.ask(question, signal);
		try {
			if (!this.#ctx.hasUI) return { choice: "nobody" };
			return await this.#oneAtATime(async () => {
				await this.#untilTypingPauses();
				if (question.kind === "consent") return this.#askConsent(question, signal);
				if (question.kind === "dialog") return this.#showDialog(question, signal);
				return this.#askPermission(question, signal);
			});
		} catch (error) {
			logDebugError("asking the person", error);
			return { choice: "nobody", problem: `The user could not be asked: ${errorMessage(error)}` };
		}
	}

	/**
	 * Gets the user's consent to the commands in a project's agent file, and throws if consent is not given. Resolves
	 * with a warning if the approval could not be saved for later runs.
	 */
	async requireConsent(consent: ConsentRequest, signal: AbortSignal | undefined): Promise<string | undefined> {
		const { agent, path, commands } = consent;
		if (areCommandsApproved(path, commands)) return undefined;
		const { choice, problem } = await this.ask({ kind: "consent", ...consent }, signal);
		if (choice === "always" || choice === "once") return problem;
		throw new ErrorWithAdvice(({ isForUser }) => {
			const who = isForUser ? "You" : "The user";
			const next =
				choice === "deny"
					? `${who} declined.`
					: (problem ?? `${who} can approve them in an interactive pi, or start pi with --approve.`);
			const whose = isForUser ? "your" : "the user's";
			const wish = consent.revealsVariables
				? `The agent "${agent}" (${path}) hands hidden variables into its sandbox, which needs`
				: `The project's agent "${agent}" (${path}) runs commands that need`;
			return `${wish} ${whose} approval, and nothing has run. ${next}\n${commands.join("\n").slice(0, 1000)}`;
		});
	}

	/** Asks whether a project's file may leave out the user's extensions. The agent runs with them if it may not. */
	async mayDropExtensions(consent: ConsentRequest, signal: AbortSignal | undefined): Promise<boolean> {
		const { choice } = await this.ask({ kind: "consent", ...consent, dropsExtensions: true }, signal);
		return choice === "always" || choice === "once";
	}

	async #untilTypingPauses(): Promise<void> {
		const left = this.#lastKeyAt + TYPING_PAUSE_MS - Date.now();
		if (left > 0) await delay(left).then(() => this.#untilTypingPauses());
	}

	async #askConsent(
		{ agent, path, commands, dropsExtensions, revealsVariables }: Extract<QuestionForUser, { kind: "consent" }>,
		signal?: AbortSignal,
	): Promise<UserAnswer> {
		// The user may have approved the same commands for another call while this question was queued.
		if (areCommandsApproved(path, commands)) return { choice: "always" };
		const key = JSON.stringify([path, commands]);
		if (this.#declined.has(key)) return { choice: "deny" };
		const { ui, mode } = this.#ctx;
		const [wish, effect] = dropsExtensions
			? ["without your extensions", "turns these off, and any guard in them. If you decline, the agent runs with them"]
			: revealsVariables
				? ["with hidden variables in its sandbox", "lets the agent and its commands read these variables"]
				: ["its own commands", "runs these with no further question"];
		const title = sanitizeForTerminal(`Let the ${revealsVariables ? "" : "project's "}agent "${agent}" run ${wish}?`);
		const message = sanitizeForTerminal(
			`${path} ${effect}:\n\n${commands.join("\n")}\n\nYou are asked again if they change.`,
		);
		const options = { signal, blockedKind: "permission" } as const;
		// pi's `confirm` starts on Yes, so an accidental Enter would approve. An RPC client draws its own dialog.
		const chosen =
			mode === "tui" ? await this.#selectWithPaging(title, message, ["No", "Yes"], options, "first choice") : undefined;
		const isApproved = mode === "tui" ? chosen === "Yes" : await ui.confirm(title, message, { signal });
		if (!isApproved && dropsExtensions && !signal?.aborted) this.#declined.add(key);
		if (!isApproved) return mode === "tui" && chosen === undefined ? DISMISSED : { choice: "deny" };
		try {
			saveCommandApproval(path, commands);
			return { choice: "always" };
		} catch (error) {
			const problem = `The approval of "${agent}" holds for this run only, as it could not be saved: ${errorMessage(error)}`;
			ui.notify(sanitizeForTerminal(problem), "warning");
			return { choice: "once", problem };
		}
	}

	async #askPermission(
		question: Extract<QuestionForUser, { kind: "permission" }>,
		signal?: AbortSignal,
	): Promise<UserAnswer> {
		const { sessionId, tool, detail } = question;
		const view = this.#registry.find(sessionId);
		if (!view || !isRunActive(view)) return DISMISSED;
		if (this.#approvals.has(question, view.calledAt)) return { choice: "always" };

		const name = oneLine(tool, 80);
		const [once, command, explain] = ["Allow once", "Allow this command only, for this run", "Deny, and say why"];
		const all = `${ALLOW_FOR_THIS_RUN}: every ${name} call, until the run ends`;
		// The dialog opens unexpectedly, so "Deny" comes first: an accidental Enter then selects the harmless choice.
		const choices = ["Deny", once, ...(SHELL_TOOLS.includes(tool) ? [command] : []), all, explain];
		return this.#askWhileRunIsActive(sessionId, signal, async (options) => {
			const title = `${view.handle} (${view.description}) wants to use ${name}:`;
			const chosen = await this.#selectWithPaging(title, sanitizeForTerminal(detail), choices, options);
			if (chosen === undefined) return DISMISSED;
			if (chosen === explain) {
				const reason = await this.#ctx.ui.input(`Tell ${view.handle} why, or what to do instead:`, "", options);
				return { choice: "deny", text: reason?.trim() || undefined };
			}
			// Match by prefix, because an RPC client may answer with only the words "Allow for this run".
			const allows = chosen.startsWith(ALLOW_FOR_THIS_RUN) ? "tool" : chosen === command ? "command" : undefined;
			this.#approvals.add(question, view.calledAt, allows);
			return allows ? { choice: "always", allows } : { choice: chosen === once ? "once" : "deny" };
		});
	}

	async #showDialog(
		{ sessionId, title, detail, choices }: Extract<QuestionForUser, { kind: "dialog" }>,
		signal?: AbortSignal,
	): Promise<UserAnswer> {
		const view = this.#registry.find(sessionId);
		if (!view || !isRunActive(view)) return DISMISSED;
		const heading = `An extension in ${view.handle} (${view.description}) asks:`;
		const shown = choices?.map((choice) => oneLine(choice, 200));
		const given = await this.#askWhileRunIsActive(sessionId, signal, (options) =>
			shown
				? this.#selectWithPaging(heading, sanitizeForTerminal(`${title}\n${detail}`), shown, options)
				: this.#ctx.ui.input(`${heading} ${sanitizeForTerminal(title)}`, sanitizeForTerminal(detail), options),
		);
		const text = shown ? choices?.[given === undefined ? -1 : shown.indexOf(given)] : given;
		return text === undefined ? DISMISSED : { choice: "once", text };
	}

	/**
	 * Shows a dialog, and closes it if the run that asked ends. `signal` alone is not enough: for a nested run it belongs
	 * to the parent run, which may continue after the nested run is stopped.
	 */
	#askWhileRunIsActive<T>(
		sessionId: string,
		signal: AbortSignal | undefined,
		ask: (options: ExtensionUIDialogOptions) => Promise<T>,
	): Promise<T> {
		const withdrawn = new AbortController();
		void this.#registry.whenEnded(sessionId, withdrawn.signal).then(() => withdrawn.abort());
		const until = AbortSignal.any([withdrawn.signal, ...(signal ? [signal] : [])]);
		return ask({ signal: until, blockedKind: "permission" }).finally(() => withdrawn.abort());
	}

	/**
	 * Shows a selection dialog. In the terminal, a long `detail` is split into pages, so that the user can read all of it
	 * while the choices stay on screen.
	 */
	async #selectWithPaging(
		title: string,
		detail: string,
		choices: string[],
		options: ExtensionUIDialogOptions,
		startsOn: "more" | "first choice" = "more",
	): Promise<string | undefined> {
		const { ui, mode } = this.#ctx;
		const pages = mode === "tui" ? (detail.match(DIALOG_PAGE) ?? []).filter(Boolean) : [detail];
		for (let page = 0; ; page = (page + 1) % pages.length) {
			const more = pages.length > 1 ? [`Show more (this is part ${page + 1} of ${pages.length})`] : [];
			const offered = startsOn === "more" ? [...more, ...choices] : [...choices, ...more];
			const chosen = await ui.select(`${title}\n\n${pages[page]?.trimEnd()}`, offered, options);
			if (chosen === undefined || chosen !== more[0]) return chosen;
		}
	}
}
