/** Puts questions to the person, one at a time. A child passes them up; only the top host decides. */
import { setTimeout as delay } from "node:timers/promises";
import type { ExtensionUIDialogOptions } from "@earendil-works/pi-coding-agent";
import pLimit from "p-limit";
import type { Agent } from "../agents/agent.ts";
import type { Project } from "../domain/job.ts";
import { isActive } from "../domain/status.ts";
import type { RunView } from "../domain/view.ts";
import type { Answer, Question } from "../protocol/messages.ts";
import { isApproved, rememberApproval } from "../store/approvals.ts";
import { inert, oneLine } from "../util/text.ts";
import type { Runs } from "./runs.ts";

/** A question appears unbidden, so the choice that a stray Enter takes is the harmless one. */
const CHOICES = new Map<string, Answer>([
	["Deny", "deny"],
	["Allow once", "once"],
	["Allow for this run", "always"],
]);
/** A question waits for this long a pause in the person's typing. */
const PAUSE_MS = 800;
/** What fits on a small screen above the choices. */
const PAGE = /(?:[^\n]{0,76}\n?){1,10}/g;

export class Questions {
	readonly #runs: Runs;
	readonly #oneAtATime = pLimit(1);
	/** The tools allowed for the rest of a run. A resume has a new view, and so asks again. */
	readonly #allowed = new WeakMap<RunView, Set<string>>();

	#lastKeyAt = 0;

	constructor(runs: Runs) {
		this.#runs = runs;
	}

	noteKeyPress(): void {
		this.#lastKeyAt = Date.now();
	}

	async ask(question: Question, signal: AbortSignal | undefined): Promise<Answer> {
		const { host, ctx } = this.#runs;
		if (host.uplink) return host.uplink.ask(question, signal);
		if (!ctx.hasUI) return "nobody";
		const asking = async (): Promise<Answer> => {
			while (Date.now() - this.#lastKeyAt < PAUSE_MS) await delay(PAUSE_MS / 8);
			return question.kind === "consent" ? this.#askConsent(question, signal) : this.#askPermission(question, signal);
		};
		return this.#oneAtATime(asking).catch((): Answer => "nobody");
	}

	/** Throws unless the commands that a project's agent file would run by itself are approved. */
	async requireConsent(agent: Agent, project: Project, signal: AbortSignal | undefined): Promise<void> {
		const { path, scope } = agent.source;
		const commands = [
			...(agent.check ? [`check: ${agent.check}`] : []),
			...agent.hooks.map((hook) => `${hook.event} hook${hook.matcher && ` on ${hook.matcher}`}: ${hook.command}`),
			...Object.entries(agent.mcpServers).map(([name, config]) => `MCP server ${name}: ${JSON.stringify(config)}`),
		];
		if (scope !== "project" || commands.length === 0 || project.approved || isApproved(path, commands)) return;
		const answer = await this.ask({ kind: "consent", agent: agent.name, path, commands }, signal);
		if (answer === "always") return;
		const next =
			answer === "deny"
				? "The user declined."
				: "The user can approve them in an interactive pi, or start pi with --approve.";
		throw new Error(
			`The project's agent "${agent.name}" (${path}) runs commands that need the user's approval, and nothing has run. ${next}\n${commands.join("\n").slice(0, 1000)}`,
		);
	}

	async #askConsent(
		{ agent, path, commands }: Extract<Question, { kind: "consent" }>,
		signal?: AbortSignal,
	): Promise<Answer> {
		// A call just before this one may have asked the same.
		if (isApproved(path, commands)) return "always";
		const message = inert(
			`${path} runs these with no further question:\n\n${commands.join("\n")}\n\nYou are asked again if they change.`,
		);
		if (
			!(await this.#runs.ctx.ui.confirm(`Let the project's agent "${agent}" run its own commands?`, message, {
				signal,
			}))
		)
			return "deny";
		rememberApproval(path, commands);
		return "always";
	}

	async #askPermission(
		{ sessionId, tool, detail }: Extract<Question, { kind: "permission" }>,
		signal?: AbortSignal,
	): Promise<Answer> {
		const view = this.#runs.roll.find(sessionId);
		if (!view || !isActive(view)) return "deny";
		const allowed = this.#allowed.get(view) ?? new Set();
		if (allowed.has(tool)) return "always";

		// A nested run can be stopped while its parent, whose signal this is, goes on.
		const withdrawn = new AbortController();
		void this.#runs.whenEnded(view, withdrawn.signal).then(() => withdrawn.abort());
		const title = `${view.handle} (${view.description}) wants to use ${oneLine(tool, 80)}:`;
		const options = {
			signal: AbortSignal.any([withdrawn.signal, ...(signal ? [signal] : [])]),
			blockedKind: "permission",
		} as const;
		const answer = await this.#choose(title, inert(detail), options);
		withdrawn.abort();
		if (answer === "always") this.#allowed.set(view, allowed.add(tool));
		return answer;
	}

	/** A long call is shown a page at a time in the terminal, so that none of it is hidden and the choices stay in sight. */
	async #choose(title: string, detail: string, options: ExtensionUIDialogOptions): Promise<Answer> {
		const { ui, mode } = this.#runs.ctx;
		const pages = mode === "tui" ? (detail.match(PAGE) ?? []).filter(Boolean) : [detail];
		for (let page = 0; ; page = (page + 1) % pages.length) {
			const more = pages.length > 1 ? [`Show more (this is part ${page + 1} of ${pages.length})`] : [];
			const chosen = await ui.select(`${title}\n\n${pages[page]?.trimEnd()}`, [...more, ...CHOICES.keys()], options);
			if (chosen === undefined || chosen !== more[0]) return CHOICES.get(chosen ?? "") ?? "deny";
		}
	}
}
