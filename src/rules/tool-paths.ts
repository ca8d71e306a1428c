/**
 * Says which file a call of one of pi's file tools will touch. Recording, permission rules, hooks, the worktree's guard
 * and the executors' tools all take the answer from here.
 *
 * pi's rules for a `path` argument differ between its versions and between its tools: a leading `@` may be dropped,
 * and a missing name may be retried with other spaces, quotes or accents. pi does not export those rules, so this
 * module runs the running pi's own tool on operations that touch nothing, and notes the paths that the tool asks for.
 */
import { lstat } from "node:fs/promises";
import {
	createEditToolDefinition,
	createLsToolDefinition,
	createReadToolDefinition,
	createWriteToolDefinition,
	type ExtensionToolContext,
} from "@earendil-works/pi-coding-agent";
import { EDIT_TOOLS, READ_TOOLS, SEARCH_TOOLS } from "../domain/tool-kinds.ts";
import { resolveUserPath } from "../util/paths.ts";
import { errorCode } from "../util/text.ts";
import type { ToolCall } from "./rules.ts";

/** Whether a file, directory or symlink exists at an absolute path, in the location where the agent's tools run. */
export type PathExistsCheck = (path: string) => Promise<boolean>;

/** The `PathExistsCheck` for this machine. As in pi, a dangling symlink or a path that cannot be examined is an entry. */
export const pathExistsLocally: PathExistsCheck = (path) =>
	lstat(path).then(
		() => true,
		(error: unknown) => errorCode(error) !== "ENOENT",
	);

/** The error with which a custom operation tells pi's tool that a path is missing, so that pi tries the next one. */
export const missingPathError = (path: string): Error =>
	Object.assign(new Error(`ENOENT: no such file or directory, access '${path}'`), { code: "ENOENT" });

/**
 * The absolute path that a tool will touch when it is given `path`: the first spelling that pi tries and that exists,
 * or pi's first spelling if none exists. The `path` of a tool that is not pi's is read as `write` reads its own.
 */
export async function resolveToolPath(
	tool: string,
	path: string,
	cwd: string,
	hasEntry: PathExistsCheck = pathExistsLocally,
): Promise<string> {
	const candidates = await pathsTriedByPi(tool, path, cwd);
	if (candidates.length > 1) for (const candidate of candidates) if (await hasEntry(candidate)) return candidate;
	// pi tries no path if it rejects the argument, such as a malformed `file://` URL. The real call then fails too.
	return candidates[0] ?? resolveUserPath(path, cwd);
}

/** Returns a tool call with its `file` set to the path that the call will touch, if the call takes a path. */
export async function toolCallWithResolvedPath(call: ToolCall, hasEntry?: PathExistsCheck): Promise<ToolCall> {
	const { tool, input, cwd } = call;
	const hasPath = typeof input.path === "string" || READ_TOOLS.includes(tool) || EDIT_TOOLS.includes(tool);
	return hasPath ? { ...call, file: await resolveToolPath(tool, String(input.path || "."), cwd, hasEntry) } : call;
}

/** Removes a leading `@` from a `path` argument if the running pi ignores it, as pi 1.10 does. */
export async function withoutIgnoredAtSign(path: string, cwd: string): Promise<string> {
	if (!path.startsWith("@")) return path;
	const bare = path.slice(1);
	return (await resolveToolPath("write", path, cwd)) === (await resolveToolPath("write", bare, cwd)) ? bare : path;
}

/** The absolute paths that pi's tool tries for a `path` argument, in order, when every one of them is missing. */
async function pathsTriedByPi(tool: string, path: string, cwd: string): Promise<string[]> {
	const tried: string[] = [];
	const exists = (candidate: string): boolean => {
		tried.push(candidate);
		return false;
	};
	const fail = async (candidate: string): Promise<never> => {
		tried.push(candidate);
		throw missingPathError(candidate);
	};
	const mkdir = async (): Promise<void> => {};
	const operations = { exists, mkdir, access: fail, readFile: fail, writeFile: fail, stat: fail, readdir: fail };
	// `ls` answers for `grep` and `find` too, which look a path up in the same way. pi's `grep` would first look for
	// ripgrep, and download it.
	const createTool = SEARCH_TOOLS.includes(tool)
		? createLsToolDefinition
		: tool === "read"
			? createReadToolDefinition
			: tool === "edit"
				? createEditToolDefinition
				: createWriteToolDefinition;
	const input = { path, content: "", edits: [{ oldText: "old", newText: "new" }] };
	await createTool(cwd, { operations })
		.execute("", input, undefined, undefined, { cwd } as ExtensionToolContext)
		.catch(() => {});
	return tried;
}
