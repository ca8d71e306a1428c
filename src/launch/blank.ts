/**
 * A process that loads pi before it knows its agent, which is most of a child's start. The host keeps at most one that
 * no call has asked for yet: the spare. Of the packages, this loads only execa.
 */
import { existsSync, statSync } from "node:fs";
import type { Socket } from "node:net";
import { dirname, join } from "node:path";
import { variable } from "../domain/environment.ts";
import { attempt } from "../util/debug.ts";
import { PACKAGE_ROOT, realPath } from "../util/paths.ts";
import { parseBoolean } from "../util/text.ts";
import { piCommand } from "./host-command.ts";
import { newMarks, type Spawned, spawnMarked } from "./spawn.ts";

const SPARE_IDLE_MS = 3 * 60_000;

/** What makes a blank process a child. */
export interface Order {
	cwd: string;
	args: string[];
	variables: Record<string, string>;
}

export class Blank {
	readonly #spawned: Spawned;
	readonly #files: string[];
	readonly #circumstances: string;

	/** Undefined where a child is not Node running pi's own bundle, or where no process can be had. */
	static start(): Blank | undefined {
		const isAllowed = parseBoolean(variable("PI_SUBAGENT_EARLY_START") ?? "true") && !variable("PI_SUBAGENT_COMMAND");
		return attempt("starting a blank process", () => {
			const [, cli] = isAllowed ? piCommand() : [];
			const library = cli && join(dirname(realPath(cli)), "index.js");
			return cli && library && existsSync(library) ? new Blank([library, cli]) : undefined;
		});
	}

	private constructor(files: string[]) {
		this.#files = files;
		this.#circumstances = circumstances(files);
		this.#spawned = spawnMarked(
			[process.execPath, join(PACKAGE_ROOT, "src", "launch", "load-pi.mjs"), ...files],
			newMarks(),
		);
		this.#holdHostOpen("unref");
	}

	get marks(): string[] {
		return this.#spawned.marks;
	}

	/** False once it has died, or a child that started now would differ from it. */
	get isUsable(): boolean {
		return this.#spawned.subprocess.nodeChildProcess.connected && circumstances(this.#files) === this.#circumstances;
	}

	become(order: Order): Spawned {
		this.#holdHostOpen("ref");
		// If the process has just died, its exit says so.
		this.#spawned.subprocess.nodeChildProcess.send(order, () => {});
		return this.#spawned;
	}

	/** It has run nothing, so it has nothing to clean up. */
	async discard(): Promise<void> {
		this.#holdHostOpen("ref");
		this.#spawned.subprocess.kill("SIGKILL");
		await this.#spawned.subprocess;
	}

	#holdHostOpen(method: "ref" | "unref"): void {
		const { nodeChildProcess } = this.#spawned.subprocess;
		const { channel, stdout, stderr } = nodeChildProcess;
		for (const handle of [nodeChildProcess, channel, stdout as Socket | null, stderr as Socket | null])
			handle?.[method]?.();
	}
}

/** What a process takes in before it has its order: the host's variables, and pi's code. */
function circumstances(files: string[]): string {
	const versions = files
		.map((file) => statSync(file, { throwIfNoEntry: false }))
		.map((stat) => [stat?.ino, stat?.ctimeMs]);
	return JSON.stringify([process.env, versions]);
}

let spare: { blank: Blank; idle: NodeJS.Timeout } | undefined;

export function keepSpare(): void {
	const blank = takeBlank();
	if (blank) spare = { blank, idle: setTimeout(dropSpare, SPARE_IDLE_MS).unref() };
}

/** The spare, or else a new one. */
export function takeBlank(): Blank | undefined {
	const blank = releaseSpare();
	if (blank?.isUsable) return blank;
	void blank?.discard();
	return Blank.start();
}

export async function dropSpare(): Promise<void> {
	await releaseSpare()?.discard();
}

function releaseSpare(): Blank | undefined {
	const { blank, idle } = spare ?? {};
	clearTimeout(idle);
	spare = undefined;
	return blank;
}
