/**
 * Replacements for pi's file and shell tools that do their work in a sandbox or on a remote machine. The model sees the
 * same tool declarations as for pi's own.
 */
import { randomUUID } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import {
	createBashToolDefinition,
	createEditToolDefinition,
	createLsToolDefinition,
	createReadToolDefinition,
	createWriteToolDefinition,
	detectSupportedImageMimeTypeFromFile,
	type ExtensionAPI,
	type ReadOperations,
	SettingsManager,
	type ToolDefinition,
} from "@earendil-works/pi-coding-agent";
import { inheritedProcessMarks, scratchDirectory } from "../../processes/marks.ts";
import { missingPathError, type PathExistsCheck, resolveToolPath } from "../../rules/tool-paths.ts";
import { quoteForShell } from "../../util/posix.ts";
import type { Executor } from "./executor.ts";
import { captureScriptOutput, createExecutorCommandRunner, type ExecutorShell } from "./executor-shell.ts";
import { mayReadOutsideExecutor } from "./local-reads.ts";
import { createExecutorFindTool, createExecutorGrepTool } from "./search.ts";

/** How many bytes from the start of a file pi needs in order to detect an image's type. */
const SNIFFED_BYTES = 4100;
const SMALL_READ_BYTES = 256 * 1024;
/**
 * The longest content that is written by embedding it in a script. bash reads a request line one byte at a time, so
 * longer content is faster to send as the script's stdin.
 */
const SMALL_WRITE_LENGTH = 8000;

/** Creates the `read`, `ls`, `write`, `edit`, `bash`, `grep` and `find` tools that work through an executor shell. */
export function createExecutorTools(
	pi: ExtensionAPI,
	cwd: string,
	executorShell: ExecutorShell,
): Pick<Executor, "tools" | "hasEntry"> {
	const files = new ExecutorFiles(executorShell);
	const hasEntry: PathExistsCheck = (path) => files.hasEntry(path);
	const options = { autoResizeImages: SettingsManager.inMemory(pi.getSettings()).getImageAutoResize() };
	const localRead = createReadToolDefinition(cwd, options);
	const read: typeof localRead = {
		...localRead,
		async execute(callId, input, signal, ...rest) {
			if (mayReadOutsideExecutor(pi, await resolveToolPath("read", input.path, cwd), cwd))
				return localRead.execute(callId, input, signal, ...rest);
			const reader = files.createReader(signal);
			const operations = { ...reader, detectImageMimeType: (path: string) => reader.readFile(path).then(imageTypeOf) };
			return createReadToolDefinition(cwd, { ...options, operations }).execute(callId, input, signal, ...rest);
		},
	};
	const localLs = createLsToolDefinition(cwd);
	const ls: typeof localLs = {
		...localLs,
		async execute(callId, input, signal, ...rest) {
			const folder = await resolveToolPath("ls", input.path || ".", cwd, hasEntry);
			const entries = await files.list(folder, signal);
			const stat = (path: string): { isDirectory(): boolean } => ({
				isDirectory: () => dirname(path) !== folder || path === folder || entries.get(basename(path)) === true,
			});
			const operations = { exists: (path: string) => path === folder, stat, readdir: () => [...entries.keys()] };
			return createLsToolDefinition(cwd, { operations }).execute(callId, input, signal, ...rest);
		},
	};
	const writeFile = (path: string, content: string): Promise<void> => files.write(path, content);
	const localEdit = createEditToolDefinition(cwd);
	const edit: typeof localEdit = {
		...localEdit,
		execute: (...call) =>
			createEditToolDefinition(cwd, { operations: { ...files.createReader(), writeFile } }).execute(...call),
	};
	const tools = [
		read,
		ls,
		createWriteToolDefinition(cwd, { operations: { writeFile, mkdir: async () => {} } }),
		edit,
		createBashToolDefinition(cwd, {
			operations: { exec: createExecutorCommandRunner(executorShell) },
			exposeSessionEnvironment: false,
		}),
		createExecutorGrepTool(cwd, executorShell, hasEntry),
		createExecutorFindTool(cwd, executorShell, hasEntry),
	] as ToolDefinition[];
	return { tools, hasEntry };
}

/**
 * File operations in an executor shell. Each script costs a round trip, so a small read or write first tries one quick
 * script. If that fails, a full script does the work or reports the error.
 */
class ExecutorFiles {
	readonly #executorShell: ExecutorShell;

	constructor(executorShell: ExecutorShell) {
		this.#executorShell = executorShell;
	}

	async hasEntry(path: string): Promise<boolean> {
		const file = this.#quoted(path);
		return (await this.#executorShell.connection.runQuickScript(`[ -e ${file} ] || [ -L ${file} ]`)) !== undefined;
	}

	/**
	 * Creates the `access` and `readFile` operations for one tool call. pi calls `access` on each spelling of the path
	 * until one exists. `access` already fetches the file, so that a file which is found at once costs one round trip.
	 */
	createReader(signal?: AbortSignal): Pick<ReadOperations, "access" | "readFile"> {
		const contents = new Map<string, Promise<Buffer>>();
		const readFile = (path: string): Promise<Buffer> => {
			const content = contents.get(path) ?? this.#read(path, signal);
			contents.set(path, content);
			return content;
		};
		const access = async (path: string): Promise<void> => {
			// Any failure but a missing file is left for `readFile` to report, with the executor shell's own message.
			const isFound = await readFile(path).catch(() => this.hasEntry(path));
			if (!isFound) throw missingPathError(path);
		};
		return { access, readFile };
	}

	async #read(path: string, signal?: AbortSignal): Promise<Buffer> {
		const [{ connection }, file] = [this.#executorShell, this.#quoted(path)];
		const start = await connection.runQuickScript(`[ -f ${file} ] && head -c ${SMALL_READ_BYTES} <${file}`);
		return start && start.length < SMALL_READ_BYTES
			? start
			: captureScriptOutput(connection, `cat -- ${file}`, { signal });
	}

	async write(path: string, content: string): Promise<void> {
		const [{ connection }, file, folder] = [this.#executorShell, this.#quoted(path), this.#quoted(dirname(path))];
		const fitsInScript = content.length < SMALL_WRITE_LENGTH && !content.includes("\0");
		if (fitsInScript && (await connection.runQuickScript(`printf %s ${quoteForShell(content)} >${file}`))) return;
		await captureScriptOutput(connection, `mkdir -p -- ${folder} && cat >${file}`, { input: [Buffer.from(content)] });
	}

	/** Lists a directory in the executor shell, as a map from each entry's name to whether the entry is a directory. */
	async list(folder: string, signal?: AbortSignal): Promise<Map<string, boolean>> {
		const printEntries = `for name in *; do [ -d "$name" ] && kind=d || kind=f; printf '%s%s\\0' $kind "$name"; done`;
		const script = `cd -- ${this.#quoted(folder)} && shopt -s dotglob nullglob && ${printEntries}`;
		const entries = (await captureScriptOutput(this.#executorShell.connection, script, { signal }))
			.toString()
			.split("\0")
			.filter(Boolean);
		return new Map(entries.map((entry) => [entry.slice(1), entry.startsWith("d")]));
	}

	#quoted(path: string): string {
		return quoteForShell(this.#executorShell.toExecutorPath(path));
	}
}

/**
 * Detects an image's MIME type from its bytes. pi's detection takes only a path, so a sample goes to a temporary file.
 */
function imageTypeOf(bytes: Buffer): Promise<string | null> {
	const folder = join(scratchDirectory(inheritedProcessMarks()), "samples");
	const sample = join(folder, randomUUID());
	mkdirSync(folder, { recursive: true, mode: 0o700 });
	writeFileSync(sample, bytes.subarray(0, SNIFFED_BYTES));
	return detectSupportedImageMimeTypeFromFile(sample);
}
