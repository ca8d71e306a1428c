/** The moment at which a call becomes a run: its session is locked and recorded. */
import { existsSync, statSync } from "node:fs";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { FORMAT_VERSION, noUsage, type RunRecord, readRecord } from "../store/record.ts";
import { SessionWriter, transcriptPath } from "../store/sessions.ts";
import { headerLine, readTail } from "../store/transcript.ts";
import { copyBranch } from "./fork.ts";
import type { Plan } from "./plan.ts";

const MAX_TASK_BYTES = 8 * 1024 * 1024;

export interface Admitted {
	plan: Plan;
	session: SessionWriter;
	record: RunRecord;
}

export function checkTask(task: string): void {
	if (task.trim() === "") throw new Error("`task` is blank. Say what the agent is to do.");
	if (Buffer.byteLength(task) > MAX_TASK_BYTES)
		throw new Error("`task` is over 8 MB. Put the material in a file, and name the file in the task.");
}

/** Completes the plan with the history that the child is to load. */
export function admit(plan: Plan, ctx: ExtensionContext, description: string): Admitted {
	const session = new SessionWriter(plan.sessionId);
	try {
		openHistory(plan, session, ctx);
		const now = new Date().toISOString();
		// Read again, since another host may have run the session between the plan and the lock.
		const earlier = plan.stored && readRecord(session.directory);
		const record: RunRecord = {
			formatVersion: FORMAT_VERSION,
			sessionId: plan.sessionId,
			agent: plan.agent.name,
			project: { cwd: plan.project.cwd, ownsAgent: plan.agent.source.scope === "project" },
			cwd: plan.cwd,
			createdAt: now,
			turns: 0,
			usage: noUsage(),
			fork: plan.fork,
			allowedTools: plan.allowedTools,
			isolated: plan.isolation !== undefined,
			...earlier,
			parent: ctx.sessionManager.getSessionId(),
			unwrittenParent: [ctx.sessionManager.getSessionFile()].find((file) => file && !existsSync(file)),
			status: "queued",
			description,
			startedAt: now,
			endedAt: undefined,
			cause: undefined,
			output: "",
			notes: [],
			costUsd: 0,
			files: [],
		};
		session.save(record);
		return { plan, session, record };
	} catch (error) {
		if (plan.stored) session.close();
		else session.delete();
		throw error;
	}
}

function openHistory(
	{ sessionId, stored, fork, launch, job }: Plan,
	session: SessionWriter,
	ctx: ExtensionContext,
): void {
	const path = transcriptPath(sessionId);
	if (stored) {
		job.lastEntryId = session.reopen(stored).lastEntryId;
		launch.history = { path, size: statSync(path).size };
		return;
	}
	const now = Date.now();
	const entries = fork ? copyBranch(ctx, fork.at) : "";
	session.append(headerLine(sessionId, launch.cwd, now) + entries);
	if (!fork) return;
	job.lastEntryId = readTail(path).lastEntryId;
	// Providers key their cache on the ID in the header, so the child's copy has the host's.
	launch.history = { text: headerLine(ctx.sessionManager.getSessionId(), launch.cwd, now) + entries };
}
