/**
 * Marks the runs that a later pi has to mention at its start: kept runs whose result nobody has had yet, and runs that a
 * quit interrupted. The marks are in one folder, so that pi's start need not read every session.
 */
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { tryOrLog } from "../util/debug.ts";
import { isSessionId, unseenDirectory } from "./locations.ts";

export function markUnseen(sessionId: string): void {
	tryOrLog(`marking ${sessionId} as unseen`, () => {
		mkdirSync(unseenDirectory(), { recursive: true, mode: 0o700 });
		writeFileSync(join(unseenDirectory(), sessionId), "");
	});
}

export function markSeen(sessionId: string): void {
	tryOrLog(`marking ${sessionId} as seen`, () => rmSync(join(unseenDirectory(), sessionId), { force: true }));
}

export const listUnseenSessions = (): string[] =>
	existsSync(unseenDirectory()) ? readdirSync(unseenDirectory()).filter(isSessionId) : [];
