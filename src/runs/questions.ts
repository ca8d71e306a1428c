/** Puts questions to the person, one at a time. A child passes them up; only the top host decides. */
import pLimit from "p-limit";
import type { Agent } from "../agents/agent.ts";
import { type Answer, isActive, type Project, type Question, type RunView } from "../protocol.ts";
import { inert, oneLine } from "../shared/text.ts";
import { isApproved, rememberApproval } from "../store/approvals.ts";
import type { Runs } from "./runs.ts";

const CHOICES = new Map<string, Answer>([
	["Allow once", "once"],
	["Allow for this run", "always"],
	["Deny", "deny"],
]);

export class Questions {
	readonly #runs: Runs;
	readonly #oneAtATime = pLimit(1);
	/** The tools allowed for the rest of a run. A resume has a new view, and so asks again. */
	readonly #allowed = new WeakMap<RunView, Set<string>>();

	constructor(runs: Runs) {
		this.#runs = runs;
	}

	async ask(question: Question, signal: AbortSignal | undefined): Promise<Answer> {
		const { host, ctx } = this.#runs;
		if (host.uplink) return host.uplink.ask(question, signal);
		if (!ctx.hasUI) return "nobody";
		const asking = (): Promise<Answer> =>
			question.kind === "consent" ? this.#askConsent(question, signal) : this.#askPermission(question, signal);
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
		const title = `${view.handle} (${view.description}) wants to use ${oneLine(tool, 80)}:\n\n${excerpt(inert(detail))}`;
		const options = {
			signal: AbortSignal.any([withdrawn.signal, ...(signal ? [signal] : [])]),
			blockedKind: "permission",
		} as const;
		const answer = CHOICES.get((await this.#runs.ctx.ui.select(title, [...CHOICES.keys()], options)) ?? "") ?? "deny";
		withdrawn.abort();
		if (answer === "always") this.#allowed.set(view, allowed.add(tool));
		return answer;
	}
}

/** Both ends of a long call, so that the choices stay on the screen. */
function excerpt(text: string): string {
	const head = text.split("\n").slice(0, 8).join("\n").slice(0, 600);
	const tail = text.slice(head.length).split("\n").slice(-3).join("\n").slice(-200);
	const hidden = text.length - head.length - tail.length;
	return hidden <= 1 ? text : `${head}\n[${hidden} characters not shown]\n${tail}`;
}
