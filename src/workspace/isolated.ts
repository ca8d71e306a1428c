/** A call's workspace in its session's git worktree. */
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { noteOf } from "../domain/note.ts";
import { type Briefing, type CopiedWorktree, type Shipment, type Worktree, whereToWork } from "../domain/worktree.ts";
import { once } from "../util/lazy.ts";
import { Archive } from "./archive/archive.ts";
import { rawOf } from "./git/raw-paths.ts";
import { Recorder } from "./recording/recorder.ts";
import type { Visit } from "./shared.ts";
import type { Outcome, RunLink, Subject, Workspace } from "./workspace.ts";
import { unresolvedFiles } from "./worktree/apply.ts";
import { mergeNews, whatIsAbsent } from "./worktree/briefing.ts";
import { checkOut, planWorktree, snapshotOf, type WorktreeSite } from "./worktree/check-out.ts";
import { concludeWorktree, deleteWorktree, hasWork } from "./worktree/conclude.ts";
import { mergeCheckoutIn } from "./worktree/merge-back.ts";
import { withCopy } from "./worktree/upgrade.ts";
import { holdTrees, isReady, readWork, saveWork } from "./worktree/work.ts";

export function isolatedWorkspace(visit: Visit, site: WorktreeSite): Workspace {
	const { link, claimant, job, cwd } = visit;
	const place = { root: site.root, home: site.home };
	const recorder = once(() => new Recorder({ place, claimant, watches: true, link }));
	return {
		concludesAfterExit: true,
		async prepare() {
			const earlier = link.facts.worktree && (await reopen(link.facts.worktree, job.project.cwd));
			// The work of a nested run is for the person's checkout once the top host takes it up.
			const existing = earlier && site.root === earlier.copy.home ? { ...earlier, root: site.root } : earlier;
			const worktree = existing && isReady(existing) ? existing : await makeFolder(visit, site, existing);
			link.report({ type: "work_changed", work: link.facts.work, worktree });
			const news = link.facts.work === "in conflict" ? await offerWayOut(link, worktree) : undefined;
			// The run's directory may be one that git ignores.
			mkdirSync(cwd, { recursive: true });
			if (job.runOn) return { news, needsSetup: true, shipment: await shipmentOf(link) };
			return {
				surroundings: `${whereToWork({ path: site.path, originals: [site.root] })}\n${whatIsAbsent(worktree)}`.trim(),
				news,
				needsSetup: !worktree.copy.isSetUp,
			};
		},
		recorder: async () => recorder(),
		noteEdit: () => {},
		async noteSetup() {
			const { worktree, work } = link.facts;
			if (!worktree?.copy) return;
			const { ignored = [] } = (await readWork({ ...worktree, copy: worktree.copy })).worktree;
			// What was there before is the agent's, unless only a failed setup has run in this folder.
			const ofAgent = worktree.copy.isSetUp === false ? [] : (worktree.ignored ?? []);
			const made = ignored.filter((path) => !ofAgent.includes(path)).map(rawOf);
			const carried = [...new Set([...worktree.copy.carried, ...made])];
			const copy = { ...worktree.copy, carried, isSetUp: true, readyAt: Date.now() + 1 };
			link.report({ type: "work_changed", work, worktree: { ...worktree, ignored: ofAgent, copy } });
		},
		async conclude() {
			await recorder().close();
			return concludeIsolated(link, Date.now());
		},
	};
}

/** @param endedAt When the call's last process ended, if this pi saw that. */
export async function concludeIsolated(subject: Subject, endedAt?: number): Promise<Outcome> {
	const { worktree, session, work } = subject.facts;
	if (!worktree) return { files: [], notes: [], changes: { files: [] }, work };
	return concludeWorktree(subject, await withCopy(worktree, session.project.cwd), endedAt);
}

async function shipmentOf({ facts: { worktree, session } }: RunLink): Promise<Shipment | undefined> {
	if (!worktree) return undefined;
	const { worktree: now, onDisk = now.copy.tip } = await readWork(await withCopy(worktree, session.project.cwd));
	return { tree: onDisk, objects: join(Archive.of(now.copy.home).directory, "objects") };
}

/** One that has been half deleted since its last call comes back as not ready. */
async function reopen(stored: Worktree, projectCwd: string): Promise<CopiedWorktree> {
	const worktree = await withCopy(stored, projectCwd);
	const now = (await readWork(worktree, { isAtRest: true })).worktree;
	return isReady(now) ? worktree : now;
}

/** One that was deleted is made again with its work. */
async function makeFolder(
	{ link, handle, job }: Visit,
	site: WorktreeSite,
	lost?: CopiedWorktree,
): Promise<CopiedWorktree> {
	const { sessionId, signal } = link;
	const kept = lost && hasWork(lost) ? lost : undefined;
	if (lost && !kept) await deleteWorktree(lost);
	const source = await snapshotOf(site, signal);
	const planned = kept
		? { ...kept, copy: { ...kept.copy, readyAt: undefined } }
		: await planWorktree(site, source, { handle, sessionId });
	await holdTrees(planned, sessionId);
	link.report({ type: "work_changed", work: kept && link.facts.work, worktree: planned });
	const { worktree, problems } = await checkOut(planned, source, !kept, signal, !job.runOn);
	for (const text of [...problems, whatIsAbsent(worktree)]) link.report({ type: "note", note: noteOf(text) });
	return { ...worktree, copy: { ...worktree.copy, isSetUp: job.setup && !job.runOn ? false : undefined } };
}

async function offerWayOut(link: RunLink, before: CopiedWorktree): Promise<Briefing["news"]> {
	const { sessionId, signal } = link;
	const saved = await saveWork(before, { sessionId, message: "Work before the merge" });
	// A kill in the middle of the merge must not leave markers that nothing looks for.
	const marked = { ...saved.worktree, copy: { ...saved.worktree.copy, hadMarkers: true } };
	link.report({ type: "work_changed", work: "in conflict", worktree: marked });
	const { worktree, conflicts } = await mergeCheckoutIn(marked, signal);
	await holdTrees(worktree, sessionId);
	link.report({ type: "work_changed", work: "not applied", worktree });
	return mergeNews(conflicts, await unresolvedFiles(worktree));
}
