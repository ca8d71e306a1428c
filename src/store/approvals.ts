/**
 * Remembers which commands in a project's agent files the user has approved. Each approval is an empty file, named by a
 * hash of the agent file's path and its commands, so a changed command needs a new approval.
 */
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";

function approvalPath(agentFile: string, commands: string[]): string {
	const hash = createHash("sha256")
		.update(JSON.stringify([agentFile, commands]))
		.digest("hex");
	return join(getAgentDir(), "subagent-approvals", hash);
}

export function areCommandsApproved(agentFile: string, commands: string[]): boolean {
	return existsSync(approvalPath(agentFile, commands));
}

export function saveCommandApproval(agentFile: string, commands: string[]): void {
	const path = approvalPath(agentFile, commands);
	mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
	writeFileSync(path, "", { mode: 0o600 });
}
