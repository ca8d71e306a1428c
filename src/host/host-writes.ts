/**
 * Keeps a recording step open for each `write`, `edit` and shell command of the top host, and each `!` command of the
 * user, in every directory where a run is recording. What those change is then not taken for a run's work.
 */
import type { ChildProcess } from "node:child_process";
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { getShellConfig, type ToolCallEvent, type UserBashEvent } from "@earendil-works/pi-coding-agent";
import pLimit from "p-limit";
import type { ExpectedStepWrites, RecordedDirectory } from "../domain/changes.ts";
import { EDIT_TOOLS, SHELL_TOOLS } from "../domain/tool-kinds.ts";
import { logDebugError } from "../util/debug.ts";
import { importSerially } from "../util/lazy.ts";
import { shellSettingsOf } from "../util/shell.ts";
import type { EndHostStep } from "../workspace/recording/host-steps.ts";
import type { HostComponents } from "./components.ts";

/** How long to wait for pi to start the shell of a `!` command. Another extension may run the command its own way. */
const SHELL_START_MS = 2000;

type HostCall = ToolCallEvent | UserBashEvent;

export class HostFileChangeRecorder {
	readonly #host: HostComponents;
	readonly #calls: Map<unknown, HostCall>;
	/** The open steps of each call, keyed by the recorded directory's root. */
	readonly #steps = new Map<HostCall, Map<string, EndHostStep | undefined>>();
	readonly #queue = pLimit(1);

	/** @param calls The host's unfinished tool calls. The caller keeps the map current, and then calls `update`. */
	constructor(host: HostComponents, calls: Map<unknown, HostCall>) {
		this.#host = host;
		this.#calls = calls;
	}

	/** Ends the steps of the calls that have finished, and begins the missing steps of the others. Never rejects. */
	async update(): Promise<void> {
		if (this.#steps.size === 0 && (this.#calls.size === 0 || this.#places().length === 0)) return;
		const now = Date.now();
		const running = new Set(this.#calls.values());
		const log = (error: unknown): undefined => void logDebugError("recording the host's own changes", error);
		await this.#queue(async () => {
			for (const [call, steps] of [...this.#steps].filter(([one]) => !running.has(one))) {
				this.#steps.delete(call);
				for (const end of steps.values()) await end?.(now).catch(log);
			}
			for (const call of this.#calls.values()) if (running.has(call)) await this.#beginSteps(call).catch(log);
		});
	}

	/**
	 * Keeps steps open for a `!` command until its shell exits. pi has no event for the end of such a command, and to run
	 * the command here would bypass other extensions' handlers, so Node's report of new subprocesses is used.
	 */
	async followUserCommand(event: UserBashEvent): Promise<void> {
		if (this.#host.supervisor.activeRuns.length === 0 && !this.#host.kept.isAnyActive) return;
		const { shell, commandTransport = "argv" } = getShellConfig(shellSettingsOf(this.#host.pi).shellPath);
		this.#calls.set(event, event);
		await this.update();
		const finish = (): void => {
			unsubscribe("child_process", onSubprocess);
			this.#calls.delete(event);
			void this.update();
		};
		const giveUp = setTimeout(finish, SHELL_START_MS).unref();
		const onSubprocess = (message: unknown): void => {
			const subprocess = (message as { process: ChildProcess }).process;
			subprocess.once("spawn", () => {
				const hasCommand = commandTransport !== "argv" || subprocess.spawnargs.at(-1)?.includes(event.command);
				if (subprocess.spawnfile !== shell || !hasCommand) return;
				clearTimeout(giveUp);
				subprocess.once("exit", finish);
			});
		};
		subscribe("child_process", onSubprocess);
	}

	#places(): RecordedDirectory[] {
		const { supervisor, kept } = this.#host;
		return [...supervisor.activeRuns.flatMap((run) => run.state.facts.places ?? []), ...kept.places];
	}

	async #beginSteps(call: HostCall): Promise<void> {
		const steps = this.#steps.get(call) ?? new Map<string, EndHostStep | undefined>();
		this.#steps.set(call, steps);
		for (const place of this.#places()) {
			const intent = steps.has(place.root) ? undefined : await this.#intentOf(call);
			if (!intent) continue;
			const { beginHostStep } = await importSerially(() => import("../workspace/recording/host-steps.ts"));
			steps.set(place.root, await beginHostStep(place, intent));
		}
	}

	async #intentOf(call: HostCall): Promise<ExpectedStepWrites | undefined> {
		if (call.type === "user_bash") return { command: { text: call.command, shell: "bash", cwd: call.cwd } };
		const { cwd } = this.#host.ctx;
		const { path, command }: Record<string, unknown> = call.input;
		if (SHELL_TOOLS.includes(call.toolName)) return { command: { text: String(command), shell: call.toolName, cwd } };
		if (!EDIT_TOOLS.includes(call.toolName) || typeof path !== "string") return undefined;
		const { resolveToolPath } = await importSerially(() => import("../rules/tool-paths.ts"));
		return { file: await resolveToolPath(call.toolName, path, cwd) };
	}
}
