/** pi's file and shell tools, with their work done on the far side. The model sees the same declarations. */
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
	SettingsManager,
	type ToolDefinition,
} from "@earendil-works/pi-coding-agent";
import { inheritedMarks, scratchDirectory } from "../../processes/marks.ts";
import { once } from "../../util/lazy.ts";
import { resolveToolPath } from "../../util/paths.ts";
import { quoteForShell } from "../../util/posix.ts";
import { capture, commandRunner, type FarSide } from "./far-side.ts";
import { isHandout } from "./handouts.ts";
import { findTool, grepTool } from "./search.ts";

/** Enough for pi to tell an image by. */
const SNIFFED_BYTES = 4100;
const SMALL_READ_BYTES = 256 * 1024;
/** bash reads a request byte by byte, so a longer text is quicker as input. */
const SMALL_WRITE_LENGTH = 8000;

export function farTools(pi: ExtensionAPI, cwd: string, far: FarSide): ToolDefinition[] {
	const files = new Files(far);
	const options = { autoResizeImages: SettingsManager.inMemory(pi.getSettings()).getImageAutoResize() };
	const readHere = createReadToolDefinition(cwd, options);
	const read: typeof readHere = {
		...readHere,
		execute(callId, input, signal, ...rest) {
			const path = resolveToolPath(input.path, cwd);
			if (isHandout(pi, path, cwd)) return readHere.execute(callId, input, signal, ...rest);
			const readFile = once(() => files.read(path, signal));
			const operations = { readFile, access: async () => {}, detectImageMimeType: () => readFile().then(imageTypeOf) };
			return createReadToolDefinition(cwd, { ...options, operations }).execute(callId, input, signal, ...rest);
		},
	};
	const listHere = createLsToolDefinition(cwd);
	const ls: typeof listHere = {
		...listHere,
		async execute(callId, input, signal, ...rest) {
			const folder = resolveToolPath(input.path || ".", cwd);
			const entries = await files.list(folder, signal);
			const stat = (path: string): { isDirectory(): boolean } => ({
				isDirectory: () => dirname(path) !== folder || path === folder || entries.get(basename(path)) === true,
			});
			const operations = { exists: () => true, stat, readdir: () => [...entries.keys()] };
			return createLsToolDefinition(cwd, { operations }).execute(callId, input, signal, ...rest);
		},
	};
	const writeFile = (path: string, content: string): Promise<void> => files.write(path, content);
	const nothing = async (): Promise<void> => {};
	return [
		read,
		ls,
		createWriteToolDefinition(cwd, { operations: { writeFile, mkdir: nothing } }),
		createEditToolDefinition(cwd, { operations: { writeFile, readFile: (path) => files.read(path), access: nothing } }),
		createBashToolDefinition(cwd, { operations: { exec: commandRunner(far) }, exposeSessionEnvironment: false }),
		grepTool(cwd, far),
		findTool(cwd, far),
	] as ToolDefinition[];
}

/** Each script is a trip there and back. What the quick way cannot do, the other does, or says why not. */
class Files {
	readonly #far: FarSide;

	constructor(far: FarSide) {
		this.#far = far;
	}

	async read(path: string, signal?: AbortSignal): Promise<Buffer> {
		const [{ connection }, file] = [this.#far, this.#quoted(path)];
		const start = await connection.attempt(`[ -f ${file} ] && head -c ${SMALL_READ_BYTES} <${file}`);
		return start && start.length < SMALL_READ_BYTES ? start : capture(connection, `cat -- ${file}`, { signal });
	}

	async write(path: string, content: string): Promise<void> {
		const [{ connection }, file, folder] = [this.#far, this.#quoted(path), this.#quoted(dirname(path))];
		const fitsInScript = content.length < SMALL_WRITE_LENGTH && !content.includes("\0");
		if (fitsInScript && (await connection.attempt(`printf %s ${quoteForShell(content)} >${file}`))) return;
		await capture(connection, `mkdir -p -- ${folder} && cat >${file}`, { input: [Buffer.from(content)] });
	}

	/** By name, whether it is a directory. */
	async list(folder: string, signal?: AbortSignal): Promise<Map<string, boolean>> {
		const each = `for name in *; do [ -d "$name" ] && kind=d || kind=f; printf '%s%s\\0' $kind "$name"; done`;
		const script = `cd -- ${this.#quoted(folder)} && shopt -s dotglob nullglob && ${each}`;
		const entries = (await capture(this.#far.connection, script, { signal })).toString().split("\0").filter(Boolean);
		return new Map(entries.map((entry) => [entry.slice(1), entry.startsWith("d")]));
	}

	#quoted(path: string): string {
		return quoteForShell(this.#far.pathThere(path));
	}
}

/** pi exports its detection only for a file. */
function imageTypeOf(bytes: Buffer): Promise<string | null> {
	const folder = join(scratchDirectory(inheritedMarks()), "samples");
	const sample = join(folder, randomUUID());
	mkdirSync(folder, { recursive: true, mode: 0o700 });
	writeFileSync(sample, bytes.subarray(0, SNIFFED_BYTES));
	return detectSupportedImageMimeTypeFromFile(sample);
}
