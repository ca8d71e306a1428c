// The workspace without pi: a scratch project and agent dir, with real git.
import { randomUUID } from "node:crypto";
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { vi } from "vitest";
import { ownProcessIdentity } from "../../src/processes/liveness.ts";
import { findPathsCommandMayDestroy } from "../../src/workspace/recording/command-text.ts";
import { ChangeTimeline, endOpenSteps } from "../../src/workspace/recording/timeline.ts";
import { SessionWork } from "../../src/workspace/session-work.ts";
import { createWorktree, planWorktree, snapshotCheckout } from "../../src/workspace/worktree/create.ts";
import { sh } from "./files.ts";

/** `folders` can put the `project` and its `worktree` on another file system. */
export async function withProject(use, limits, folders = {}) {
	const top = realpathSync(mkdtempSync(join(tmpdir(), "pi-subagent-recording-")));
	const parentOf = (name) => (folders[name] ? mkdtempSync(join(folders[name], name)) : top);
	const root = join(parentOf("project"), "project");
	mkdirSync(root);
	for (const name of ["HOME", "XDG_CONFIG_HOME", "PI_CODING_AGENT_DIR"]) vi.stubEnv(name, join(top, "home"));
	const place = { root, home: root };
	const timeline = new ChangeTimeline(place, undefined, limits);
	const facts = { session: { sessionId: "session", agent: "coder", project: { cwd: root } }, description: "work" };
	Object.assign(facts, { calledAt: 0, files: [], filesBase: root, places: [place] });
	const tell = ({ type, work, worktree }) => type === "work_changed" && Object.assign(facts, { work, worktree });

	let since = 0;
	const project = {
		...{ root, timeline, facts, project: root, env: process.env },
		/** Records what `change` does: as a command or, given a path, as an edit. */
		async step(change, path, atRisk = []) {
			// A file that was created in this very millisecond is the user's too.
			since ||= Date.now() + 1;
			const claimant = { lineage: ["session"], name: "coder-1" };
			const step = { id: randomUUID(), place, claimant, watches: false, since, host: ownProcessIdentity() };
			await (path ? timeline.beginEdit(step, path) : timeline.beginCommand(step, {}, atRisk));
			await change();
			return timeline.end(({ id }) => id === step.id);
		},
		/** Records a shell command, of which the recorder also reads the text. */
		command: async (text) =>
			project.step(
				() => sh(project, text),
				undefined,
				await findPathsCommandMayDestroy({ text, shell: "bash", cwd: root }, root),
			),
		changed: () => timeline.journal.read("session").flatMap(({ changes }) => changes.map(({ path }) => path)),
		work: () => endOpenSteps("session").then(() => SessionWork.openForUpdate(facts, [], tell)),
		/** These resolve with the files in conflict. */
		undo: async () => (await (await project.work()).undo(false)).conflict?.files ?? [],
		apply: async (withMarkers = false) =>
			(await (await project.work()).apply({ name: "coder-1", withMarkers })).conflict?.files ?? [],
		async addWorktree() {
			const site = { ...place, path: join(parentOf("worktree"), "worktree") };
			const source = await snapshotCheckout(site);
			const planned = await planWorktree(site, source, { handle: "coder-1", sessionId: "session" });
			facts.worktree = (await createWorktree(planned, source, true, new AbortController().signal)).worktree;
			return site.path;
		},
	};
	try {
		await use(project);
	} finally {
		vi.unstubAllEnvs();
		rmSync(top, { recursive: true, force: true });
	}
}
