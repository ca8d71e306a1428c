/**
 * Registers `/agents`, `/agent`, the `--subagent` flag and the input handler for skills that run in a subagent. Each
 * handler's module is loaded on first use, to keep pi's start fast.
 */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { GetOrCreateHost, Host } from "../../host/host.ts";
import { hostCommandLineFlags, isScriptMode } from "../../launch/host-command.ts";
import { importSerially } from "../../util/lazy.ts";

/** Runs a command with the `Host`, and shows the user any error that the command throws. */
type CommandRunner = (ctx: ExtensionContext, command: (host: Host) => Promise<void>) => Promise<void>;

const HANDLED = { action: "handled" } as const;

export function registerSlashCommands(pi: ExtensionAPI, openHost: GetOrCreateHost): void {
	const runCommand: CommandRunner = async (ctx, command) => {
		const host = await openHost(ctx);
		try {
			await command(host);
		} catch (error) {
			(await importSerially(() => import("../notify.ts"))).notifyUserOfError(host, error);
		}
	};
	registerFlag(pi, runCommand);
	if (isScriptMode()) return;

	// pi passes no `ExtensionContext` to `getArgumentCompletions`, so keep the one from `session_start`.
	let sessionContext: ExtensionContext | undefined;
	pi.on("session_start", (_event, ctx) => {
		sessionContext = ctx;
	});
	pi.registerCommand("agents", {
		description:
			"List runs and agents; history, cost, stop, review, undo, apply, commit, clean, new, edit, doctor, help",
		getArgumentCompletions: async (text) =>
			sessionContext
				? (await importSerially(() => import("./completions.ts"))).autocompleteAgentsCommand(
						await openHost(sessionContext),
						text,
					)
				: null,
		handler: (text, ctx) =>
			runCommand(ctx, async (host) =>
				(await importSerially(() => import("./agents.ts"))).handleAgentsCommand(host, text),
			),
	});
	const agent = (ctx: ExtensionContext, text: string, attachments?: string): Promise<void> =>
		runCommand(ctx, async (host) =>
			(await importSerially(() => import("./agent.ts"))).handleAgentCommand(host, text, attachments),
		);
	pi.registerCommand("agent", {
		description: "Start an agent, or steer, resume or open a run: <name|handle> [options] [message]",
		getArgumentCompletions: async (text) =>
			sessionContext
				? (await importSerially(() => import("./completions.ts"))).autocompleteAgentCommand(
						await openHost(sessionContext),
						text,
					)
				: null,
		handler: (text, ctx) => agent(ctx, text),
	});

	pi.on("input", async ({ text, source }, ctx) => {
		if (source === "extension") return undefined;
		// pi prepends piped stdin to the first prompt, and then does not recognize a `/agent` command in that prompt. So
		// detect the command in pi's command-line arguments and run it here.
		const [command = ""] = hostCommandLineFlags().messages;
		if (!ctx.hasUI && command.startsWith("/agent ") && text.endsWith(command)) {
			await agent(ctx, command.slice("/agent ".length), splitFirstPrompt(text).attachments);
			return HANDLED;
		}
		if (!text.startsWith("/skill:")) return undefined;
		const run = (await importSerially(() => import("./forked-skill.ts"))).forkedSkillRunnerOf(pi, text);
		if (!run) return undefined;
		await runCommand(ctx, run);
		return HANDLED;
	});
}

function registerFlag(pi: ExtensionAPI, runCommand: CommandRunner): void {
	pi.registerFlag("subagent", {
		type: "string",
		description: 'Run one agent on the prompt: "<name|session ID> [--worktree] [--json] ..."',
	});
	pi.on("session_start", async ({ reason }, ctx) => {
		const value = pi.getFlag("subagent");
		if (reason !== "startup" || typeof value !== "string") return;
		const run = (words: string[], attachments: string): Promise<void> =>
			runCommand(ctx, async (host) =>
				(await importSerially(() => import("./subagent-flag.ts"))).handleSubagentFlag(
					host,
					value,
					words.join(" "),
					attachments,
				),
			);
		if (ctx.hasUI && !hasFirstPrompt()) return run([], "");

		// pi sends each command-line prompt argument as a separate `input` event. The first event runs the subagent with
		// all of the arguments, so the events for the remaining arguments are swallowed.
		let argumentsToSkip: number | undefined;
		pi.on("input", async ({ text, source }) => {
			if (source === "extension") return undefined;
			if (argumentsToSkip !== undefined) return argumentsToSkip-- > 0 ? HANDLED : undefined;
			const { words, attachments } = splitFirstPrompt(text);
			argumentsToSkip = words.length - 1;
			await run(words, attachments);
			return HANDLED;
		});
		// If no `input` event arrived, there was no prompt or another extension consumed it. Run with an empty task so that
		// the script gets an error, because exit code 0 would claim that a run succeeded.
		pi.on("session_shutdown", () => (argumentsToSkip === undefined && !ctx.hasUI ? run([], "") : undefined));
	});
}

/** The prompt that pi was started with, split into its command-line arguments and its attached content. */
interface FirstPrompt {
	/** All prompt arguments from pi's command line. Left to itself, pi would send each one as a separate prompt. */
	words: string[];
	/** Piped stdin and the content of `@file` arguments. */
	attachments: string;
}

/**
 * Splits pi's first prompt into its parts. pi builds that prompt by joining piped stdin, `@file` content and the first
 * prompt argument, with no separator.
 */
function splitFirstPrompt(text: string): FirstPrompt {
	const { messages, fileArgs } = hostCommandLineFlags();
	const [first = "", ...rest] = messages;
	// If the prompt does not end with the first argument, another extension has rewritten it, so it cannot be split.
	if (!text.endsWith(first)) return { words: [text, ...rest], attachments: "" };
	const attachments = text.slice(0, text.length - first.length);
	return {
		words: messages,
		attachments: fileArgs.length > 0 ? attachments.replace(/(?<=.)<file name="/, "\n\n$&") : attachments,
	};
}

/**
 * Whether pi will send a first prompt from its command line. Piped stdin is not checked, so call this function only
 * when pi has a UI.
 */
function hasFirstPrompt(): boolean {
	const { messages, fileArgs, mode } = hostCommandLineFlags();
	return mode !== "rpc" && (messages.some(Boolean) || fileArgs.length > 0);
}
