/** `run.json`: what is known about a session besides its transcript. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Usage } from "@earendil-works/pi-ai";
import { type Static, Type } from "typebox";
import { Value } from "typebox/value";
import { STATUSES } from "../domain/status.ts";
import { once } from "../util/lazy.ts";
import { replaceFile } from "../util/paths.ts";
import { errorCode, errorMessage, isRecord } from "../util/text.ts";

export const FORMAT_VERSION = 1;

const tokenKinds = { input: Type.Number(), output: Type.Number(), cacheRead: Type.Number(), cacheWrite: Type.Number() };

// Built when a record is first read, which a new run does not wait for.
const recordSchema = once(() =>
	Type.Object({
		formatVersion: Type.Literal(FORMAT_VERSION),
		sessionId: Type.String(),
		agent: Type.String(),
		/** Where the agent was looked up, and whether its file came from there. */
		project: Type.Object({ cwd: Type.String(), ownsAgent: Type.Boolean() }),
		/** The session of the host that made the latest call. */
		parent: Type.String(),
		/** Where that host's session will be, if pi had not written it yet. It never does for one without a prompt. */
		unwrittenParent: Type.Optional(Type.String()),
		/** For a run in a worktree, the directory that the worktree copies. */
		cwd: Type.String(),
		createdAt: Type.String(),
		/** `turns` and `usage` cover every call. */
		turns: Type.Number(),
		usage: Type.Object({
			...tokenKinds,
			totalTokens: Type.Number(),
			cost: Type.Object({ ...tokenKinds, total: Type.Number() }),
		}),
		/** From here to `files`: the latest call. */
		status: Type.Enum(STATUSES),
		description: Type.String(),
		startedAt: Type.String(),
		endedAt: Type.Optional(Type.String()),
		cause: Type.Optional(Type.String()),
		output: Type.String(),
		notes: Type.Optional(Type.Array(Type.String())),
		costUsd: Type.Number(),
		files: Type.Array(Type.String()),
		fork: Type.Optional(
			Type.Object({ at: Type.Number(), hostTools: Type.Array(Type.String()), hasAgent: Type.Boolean() }),
		),
		/** The `allowed-tools` of the skill that started it. */
		allowedTools: Type.Optional(Type.Unknown()),
		/** Every call runs in a worktree. `worktree` is absent while the session has no work in one. */
		isolated: Type.Boolean(),
		worktree: Type.Optional(
			Type.Object({
				path: Type.String(),
				branch: Type.String(),
				root: Type.String(),
				start: Type.String(),
				applied: Type.String(),
				tip: Type.String(),
				ignored: Type.Optional(Type.Array(Type.String())),
			}),
		),
	}),
);

export type RunRecord = Static<ReturnType<typeof recordSchema>>;

/** Returns undefined if there is none. */
export function readRecord(directory: string): RunRecord | undefined {
	const path = join(directory, "run.json");
	let record: unknown;
	try {
		record = JSON.parse(readFileSync(path, "utf8"));
	} catch (error) {
		if (errorCode(error) === "ENOENT") return undefined;
		throw damaged(path, errorMessage(error));
	}
	if (isRecord(record) && Number(record.formatVersion) > FORMAT_VERSION) {
		throw new Error(
			`${path} is from a newer pi-subagent-isolation (format ${record.formatVersion}). Update the extension.`,
		);
	}
	if (Value.Check(recordSchema(), record)) return record;
	const [fault] = Value.Errors(recordSchema(), record);
	throw damaged(path, `${fault?.instancePath} ${fault?.message}`.trim());
}

export function writeRecord(directory: string, record: RunRecord): void {
	replaceFile(join(directory, "run.json"), `${JSON.stringify(record, null, "\t")}\n`);
}

function damaged(path: string, cause: string): Error {
	return new Error(`${path} is damaged (${cause}). Move it away, and resume the session with its agent's name.`);
}

export function noUsage(): RunRecord["usage"] {
	const none = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
	return { ...none, totalTokens: 0, cost: { ...none, total: 0 } };
}

export function addUsage(total: RunRecord["usage"], usage: Usage): void {
	// A provider from an extension may leave a figure out, and NaN would be stored as null.
	for (const kind of ["input", "output", "cacheRead", "cacheWrite"] as const) {
		total[kind] += usage[kind] || 0;
		total.cost[kind] += usage.cost[kind] || 0;
	}
	total.totalTokens += usage.totalTokens || 0;
	total.cost.total += usage.cost.total || 0;
}
