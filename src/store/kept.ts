/**
 * The files in a session's folder through which any pi follows a call that a keeper runs. The folder is private to the
 * user's account, and no sandbox can write it. Each file has a version, since a keeper may outlive an upgrade.
 *
 * - `live-<calledAt>.json` has the call's present state, and is removed when the call ends.
 * - `order-<calledAt>-….json` is one order to the keeper, which removes the file once it has acted on it.
 * - `spending-<calledAt>.jsonl` names the conversation that made the call, and then has a line for each model response.
 */
import { randomUUID } from "node:crypto";
import { appendFileSync, existsSync, readdirSync, readFileSync, rmdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import {
	modelSpendingSchema,
	recordedDirectorySchema,
	runEndingSchema,
	runViewSchema,
	ZOD_NO_JIT,
} from "../domain/schemas.ts";
import type { ModelSpending } from "../domain/usage.ts";
import { questionSchema } from "../protocol/child-messages.ts";
import { tryOrLog } from "../util/debug.ts";
import { explainWriteErrors, writeFileAtomically } from "../util/files.ts";
import { jsonLine, parseJsonObject } from "../util/text.ts";
import { sessionDirectory } from "./locations.ts";
import { describeLockHolder, lockSession } from "./lock.ts";

const VERSION = 1;
const version = z.literal(VERSION);

/** One call of a session. */
export interface CallId {
	sessionId: string;
	calledAt: number;
}

const liveStateSchema = z.object({
	keeper: z.object({ pid: z.number(), started: z.string(), space: z.string() }),
	/** The process ID of the pi that made the call. */
	hostPid: z.number(),
	view: runViewSchema,
	nested: z.array(runViewSchema),
	/** The directories in which the run records changes, so that a host can keep its own changes there apart. */
	places: z.array(recordedDirectorySchema),
	questions: z.array(z.object({ id: z.string(), question: questionSchema })),
});

const answerSchema = z.object({
	choice: z.enum(["once", "always", "deny"]),
	text: z.string().optional(),
	problem: z.string().optional(),
	allows: z.enum(["tool", "command"]).optional(),
});

/** `sessionId` is that of the kept run, or of a run nested in it. */
const orderSchema = z.discriminatedUnion("action", [
	z.object({ action: z.literal("stop"), sessionId: z.string(), ending: runEndingSchema }),
	z.object({ action: z.literal("steer"), sessionId: z.string(), text: z.string() }),
	z.object({ action: z.literal("answer"), id: z.string(), answer: answerSchema }),
	z.object({ action: z.literal("detach") }),
]);

export type LiveState = z.infer<typeof liveStateSchema>;
export type KeeperOrder = z.infer<typeof orderSchema>;

const pathOf = ({ sessionId, calledAt }: CallId, kind: string, ending: string): string =>
	join(sessionDirectory(sessionId), `${kind}-${calledAt}${ending}`);
const readIfPresent = (path: string): string =>
	(existsSync(path) && tryOrLog(`reading ${path}`, () => readFileSync(path, "utf8"))) || "";

function parseVersioned<T>(schema: z.ZodType<T>, text: string): T | undefined {
	const value = parseJsonObject(text);
	return version.safeParse(value?.version).success ? schema.safeParse(value, ZOD_NO_JIT).data : undefined;
}

export function writeLiveState(state: LiveState): void {
	writeFileAtomically(pathOf(state.view, "live", ".json"), JSON.stringify({ version: VERSION, ...state }));
}

/** Undefined if the call has ended, or if the file is of a version that this release cannot read. */
export const readLiveState = (call: CallId): LiveState | undefined =>
	parseVersioned(liveStateSchema, readIfPresent(pathOf(call, "live", ".json")));

/** Removes a call's live state and its open orders, and the lock of a pi that was killed while it followed the call. */
export function removeLiveFiles({ sessionId, calledAt }: CallId): void {
	const directory = sessionDirectory(sessionId);
	tryOrLog(`removing the live files of ${sessionId}`, () => {
		for (const name of readdirSync(directory).filter((one) => new RegExp(`^(live|order)-${calledAt}\\b`).test(one)))
			rmSync(join(directory, name), { force: true });
		const follower = followerLockDirectory({ sessionId, calledAt });
		if (existsSync(follower) && readdirSync(follower).length > 0 && !describeLockHolder(follower))
			removeStaleLock(follower, sessionId);
	});
}

/** Taking the lock deletes the stale one, and cannot delete that of a pi which has claimed the call just now. */
function removeStaleLock(directory: string, sessionId: string): void {
	lockSession(directory, sessionId).release();
	rmdirSync(directory);
}

let lastOrderTime = 0;

/** Leaves an order for a call's keeper, and returns the path of its file. */
export function writeOrder(call: CallId, order: KeeperOrder): string {
	lastOrderTime = Math.max(Date.now(), lastOrderTime + 1);
	const path = pathOf(call, "order", `-${lastOrderTime}-${randomUUID()}.json`);
	explainWriteErrors("an order for the run", () =>
		writeFileAtomically(path, JSON.stringify({ version: VERSION, ...order })),
	);
	return path;
}

/** The open orders of a call, oldest first. A file that is not valid, or that another account owns, has no `order`. */
export function readOrders({ sessionId, calledAt }: CallId): { path: string; order?: KeeperOrder }[] {
	const directory = sessionDirectory(sessionId);
	const names = readdirSync(directory).filter(
		(name) => name.startsWith(`order-${calledAt}-`) && name.endsWith(".json"),
	);
	return names.sort().map((name) => {
		const path = join(directory, name);
		const isOwn = !process.getuid || statSync(path, { throwIfNoEntry: false })?.uid === process.getuid();
		return { path, order: isOwn ? parseVersioned(orderSchema, readIfPresent(path)) : undefined };
	});
}

export function createSpendingLog(call: CallId, conversationId: string): void {
	writeFileAtomically(pathOf(call, "spending", ".jsonl"), jsonLine({ version: VERSION, conversationId }));
}

export function appendSpending(call: CallId, spending: ModelSpending): void {
	// The leading newline separates the line from an earlier one that a full disk may have left unfinished.
	appendFileSync(pathOf(call, "spending", ".jsonl"), `\n${jsonLine(spending)}`);
}

/** Undefined for a call that no keeper has run. */
export function readSpendingLog(call: CallId): { conversationId: string; responses: ModelSpending[] } | undefined {
	const [first = "", ...lines] = readIfPresent(pathOf(call, "spending", ".jsonl"))
		.split("\n")
		.filter(Boolean);
	const header = parseVersioned(z.object({ conversationId: z.string() }), first);
	const responses = lines.flatMap(
		(line) => modelSpendingSchema.safeParse(parseJsonObject(line), ZOD_NO_JIT).data ?? [],
	);
	return header && { ...header, responses };
}

/** The folder for the lock of the one pi that bills a call and delivers its result. */
export const followerLockDirectory = (call: CallId): string => pathOf(call, "follower", "");
