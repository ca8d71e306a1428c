/**
 * Tells the host when a step begins and ends. A step is a period in which the agent may write files, and the host
 * attributes to the run only the file changes made during its steps.
 */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { ExpectedStepWrites } from "../../domain/changes.ts";
import type { Job } from "../../domain/job.ts";
import { effectiveSandboxOf } from "../../domain/sandbox.ts";
import { EDIT_TOOLS, isReadOnlyTool, SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { pathExistsLocally, resolveToolPath } from "../../rules/tool-paths.ts";
import type { HostLink } from "../link/host-link.ts";

/** The name of the step that all concurrent commands share, so that they cost two project scans in total. */
const COMMANDS_STEP = "commands";
/** Matches a single read-only git command without shell operators, after its quotes have been removed. */
const READ_ONLY_GIT_COMMAND = /^(?!.*--output)git (diff|log|show|status)( [^;&|<>(){}$`\\\n\r]*)?$/;

/** The only paths that the job's commands and checks can write. Undefined if they do not run in a sandbox. */
export function sandboxWritablePathsOf({ grant }: Job): string[] | undefined {
	const sandbox = effectiveSandboxOf(grant.limits);
	return sandbox && [sandbox.writable ?? []].flat();
}

/** Asks the host to begin a recording step before each tool call, hook or check that may write, and to end it after. */
export class RecordingStepReporter {
	readonly #link: HostLink;
	readonly #isEnabled: boolean;
	/** The open steps by name. A step with a `file` is an edit, and any other is a command. */
	readonly #openSteps = new Map<string | symbol, ExpectedStepWrites>();
	/**
	 * The IDs of tool calls that passed the guards and may not have started: pi runs none of an assistant message's tool
	 * calls until the guards have judged them all.
	 */
	readonly #unstartedToolCalls = new Set<string>();

	constructor(link: HostLink, isEnabled: boolean) {
		this.#link = link;
		this.#isEnabled = isEnabled;
	}

	/**
	 * Runs a hook or a check inside a recording step, so that the files it changes are attributed to the run.
	 * @param within The only paths that `work` can write, if it runs in a sandbox.
	 */
	async recordDuring<T>(work: () => Promise<T>, within?: string[]): Promise<T> {
		const name = Symbol();
		await this.#begin(name, { within });
		try {
			return await work();
		} finally {
			await this.#end(name);
		}
	}

	/**
	 * Ends the steps of the tool calls that have not started, awaits the user's answer, and begins the steps again. The
	 * user may edit files while a question is open, and those edits must not be attributed to the run.
	 */
	async pauseRecording<T>(wait: () => Promise<T>): Promise<T> {
		const paused = [...this.#unstartedToolCalls].map((name) => [name, this.#openSteps.get(name)] as const);
		for (const [name] of paused) await this.#end(name);
		try {
			return await wait();
		} finally {
			for (const [name, intent] of paused) await this.#begin(name, intent);
		}
	}

	/**
	 * Wraps each tool call that may write in a recording step. Call `recordToolCalls` after the guards are installed, so
	 * that a tool call which they refuse causes no scan of the project.
	 */
	recordToolCalls(pi: ExtensionAPI, job: Job): void {
		const mayWrite = (tool: string, { command }: Record<string, unknown>): boolean => {
			if (SHELL_TOOLS.includes(tool)) return !READ_ONLY_GIT_COMMAND.test(String(command).replace(/["']/g, "").trim());
			// A nested run's changes are recorded by its own host, so a `subagent` call needs a step only in a worktree: the
			// nested run's host does not watch the checkout that the worktree was copied from.
			return tool === "subagent" ? job.isolation !== undefined : !isReadOnlyTool(pi, tool);
		};
		// An earlier `write` of the same assistant message has not run yet, but an `edit` will find the file that it makes.
		const willExist = async (file: string): Promise<boolean> =>
			[...this.#openSteps.values()].some((step) => step.file === file) || pathExistsLocally(file);
		pi.on("tool_execution_start", ({ parentToolCallId }) => {
			// A tool call from inside a codemode script shows that pi has started to run the message's tool calls.
			if (parentToolCallId) this.#unstartedToolCalls.clear();
		});
		pi.on("tool_call", async ({ toolName, toolCallId, parentToolCallId, input }, ctx) => {
			if (!mayWrite(toolName, input)) return;
			const { path, command }: Record<string, unknown> = input;
			const isEdit = EDIT_TOOLS.includes(toolName) && typeof path === "string";
			const file = isEdit ? await resolveToolPath(toolName, path, ctx.cwd, willExist) : undefined;
			if (!parentToolCallId) this.#unstartedToolCalls.add(toolCallId);
			const ofShell = SHELL_TOOLS.includes(toolName) && {
				command: { text: String(command), shell: toolName, cwd: ctx.cwd },
				within: sandboxWritablePathsOf(job),
			};
			await this.#begin(toolCallId, ofShell || { file });
		});
		pi.on("tool_execution_end", ({ toolCallId }) => {
			this.#unstartedToolCalls.delete(toolCallId);
			return this.#end(toolCallId);
		});
	}

	#hasOpenCommand(): boolean {
		return [...this.#openSteps.values()].some(({ file }) => file === undefined);
	}

	async #begin(name: string | symbol, intent: ExpectedStepWrites = {}): Promise<void> {
		// Whatever changes while a command runs in a read-only sandbox is someone else's doing.
		if (!this.#isEnabled || intent.within?.length === 0) return;
		this.#openSteps.set(name, intent);
		const step = intent.file === undefined ? COMMANDS_STEP : String(name);
		await this.#link.requestSnapshot({ type: "begin_step", name: step, ...intent });
	}

	async #end(name: string | symbol): Promise<void> {
		const file = this.#openSteps.get(name)?.file;
		if (!this.#openSteps.delete(name) || (file === undefined && this.#hasOpenCommand())) return;
		await this.#link.requestSnapshot({ type: "end_step", name: file === undefined ? COMMANDS_STEP : String(name) });
	}
}
