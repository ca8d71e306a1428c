/** Starts a keeper, the process that runs a host's background runs so that they can outlive the host. */
import type { Socket } from "node:net";
import { join } from "node:path";
import { execa } from "execa";
import { IpcChannel } from "../protocol/channel.ts";
import { PACKAGE_ROOT } from "../util/paths.ts";
import { errorMessage, sanitizeForTerminal } from "../util/text.ts";
import { hostPiCommand, piLibraryFilesOf } from "./host-command.ts";

function keeperCommand(): [string, ...string[]] {
	const pi = hostPiCommand();
	const piFiles = piLibraryFilesOf(pi[1]);
	if (piFiles) return [process.execPath, join(PACKAGE_ROOT, "src", "launch", "load-keeper.mjs"), ...piFiles];
	// A compiled pi has no library for Node to load. With `--help`, it loads the keeper and calls no model.
	return [
		...pi,
		"--offline",
		"--no-approve",
		"--no-extensions",
		"-e",
		join(PACKAGE_ROOT, "src", "keeper", "main.ts"),
		"--help",
	];
}

/**
 * The host's side of one keeper. The channel stays open until the host's process ends, also across a reload, and its
 * closing tells the keeper to end the runs that are not detached.
 */
export class KeeperProcess<Request> {
	readonly channel: IpcChannel<Request>;
	/** Resolves when the keeper has exited: with undefined if it did so for lack of runs, and otherwise with the cause. */
	readonly exited: Promise<string | undefined>;
	readonly #environment = JSON.stringify(process.env);
	readonly #handles: ({ ref(): unknown; unref(): unknown } | null | undefined)[];
	#hasExited = false;
	#openRequests = 0;

	constructor() {
		const [command, ...args] = keeperCommand();
		// `detached` takes the keeper out of the terminal's session and, on Windows, out of the job that ends with the host.
		const options = { stdin: "ignore", stdout: "ignore", ipc: true, serialization: "json", detached: true } as const;
		const subprocess = execa(command, args, {
			...options,
			buffer: false,
			reject: false,
			cleanup: false,
			windowsHide: true,
		});
		const { nodeChildProcess, stderr } = subprocess;
		nodeChildProcess.removeAllListeners("message");
		this.channel = new IpcChannel(nodeChildProcess);
		this.#handles = [nodeChildProcess, nodeChildProcess.channel, stderr as Socket];
		let printed = "";
		stderr.setEncoding("utf8").on("data", (text: string) => {
			printed = (printed + text).slice(-1500);
		});
		this.exited = subprocess.then((result) => {
			this.#hasExited = true;
			return result.failed
				? sanitizeForTerminal(printed).trim() || errorMessage(result.cause ?? result.shortMessage)
				: undefined;
		});
	}

	/** Whether the keeper can take a new run. Its children get its variables, which must still be those of the host. */
	get isUsable(): boolean {
		return !this.#hasExited && this.#environment === JSON.stringify(process.env);
	}

	/** Resolves with the keeper's reply or, once it has exited, with undefined. Only a request keeps the host alive. */
	async request(message: Request): Promise<unknown> {
		if (this.#openRequests++ === 0) for (const handle of this.#handles) handle?.ref();
		const reply = (await this.channel.request(message)) ?? void (await this.exited);
		if (--this.#openRequests === 0) for (const handle of this.#handles) handle?.unref();
		return reply;
	}
}
