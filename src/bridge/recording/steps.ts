/** Tells the host when the agent may be writing, so that it can record what changes then, and nothing else. */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Job } from "../../domain/job.ts";
import { EDIT_TOOLS, isReadOnlyTool, SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { resolveToolPath } from "../../util/paths.ts";
import type { HostLink } from "../link/host-link.ts";

/** Commands that run at once are one step, which takes two scans however many they are. */
const COMMANDS = "commands";
/** One plain git command that only prints, once its quotes are taken off. */
const GIT_THAT_READS = /^(?!.*--output)git (diff|log|show|status)( [^;&|<>(){}$`\\\n\r]*)?$/;

export class Steps {
	readonly #link: HostLink;
	readonly #isOn: boolean;
	/** The open ones by name, each with its file if it is an edit. */
	readonly #open = new Map<string | symbol, string | undefined>();
	/** The tool calls that pi has let through, and holds back until it has judged the others of their message. */
	readonly #heldBack = new Set<string>();
	#commandsBegun: Promise<unknown> = Promise.resolve();

	constructor(link: HostLink, isOn: boolean) {
		this.#link = link;
		this.#isOn = isOn;
	}

	/** Runs a hook or a check. */
	async during<T>(work: () => Promise<T>): Promise<T> {
		const name = Symbol();
		await this.#begin(name);
		try {
			return await work();
		} finally {
			await this.#end(name);
		}
	}

	/** Waits for the person, who may well edit meanwhile. */
	async aside<T>(wait: () => Promise<T>): Promise<T> {
		const paused = [...this.#heldBack].map((name) => [name, this.#open.get(name)] as const);
		for (const [name] of paused) await this.#end(name);
		try {
			return await wait();
		} finally {
			for (const [name, file] of paused) await this.#begin(name, file);
		}
	}

	/** Call after the guards are installed, so that a call which they refuse costs nothing. */
	followTools(pi: ExtensionAPI, job: Job): void {
		const mayWrite = (tool: string, { command }: Record<string, unknown>): boolean => {
			if (SHELL_TOOLS.includes(tool)) return !GIT_THAT_READS.test(String(command).replace(/["']/g, "").trim());
			// Nested runs are recorded by their own host, which does not watch the original of this worktree.
			return tool === "subagent" ? job.isolation !== undefined : !isReadOnlyTool(pi, tool);
		};
		pi.on("tool_execution_start", ({ parentToolCallId }) => {
			// A script's call shows that its message is being carried out.
			if (parentToolCallId) this.#heldBack.clear();
		});
		pi.on("tool_call", async ({ toolName, toolCallId, parentToolCallId, input }, ctx) => {
			if (!mayWrite(toolName, input)) return;
			const { path }: Record<string, unknown> = input;
			const isEdit = EDIT_TOOLS.includes(toolName) && typeof path === "string";
			if (!parentToolCallId) this.#heldBack.add(toolCallId);
			await this.#begin(toolCallId, isEdit ? resolveToolPath(path, ctx.cwd) : undefined);
		});
		pi.on("tool_execution_end", ({ toolCallId }) => {
			this.#heldBack.delete(toolCallId);
			return this.#end(toolCallId);
		});
	}

	#hasCommands(): boolean {
		return [...this.#open.values()].includes(undefined);
	}

	async #begin(name: string | symbol, file?: string): Promise<void> {
		if (!this.#isOn) return;
		if (file === undefined && !this.#hasCommands())
			this.#commandsBegun = this.#link.record({ type: "begin_step", name: COMMANDS });
		this.#open.set(name, file);
		await (file === undefined
			? this.#commandsBegun
			: this.#link.record({ type: "begin_step", name: String(name), file }));
	}

	async #end(name: string | symbol): Promise<void> {
		const file = this.#open.get(name);
		if (!this.#open.delete(name) || (file === undefined && this.#hasCommands())) return;
		await this.#link.record({ type: "end_step", name: file === undefined ? COMMANDS : String(name) });
	}
}
