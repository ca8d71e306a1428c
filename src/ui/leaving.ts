/** Decides what becomes of running subagents when pi reloads, switches its session or quits, and tells the user. */
import { createInterface } from "node:readline/promises";
import type { SessionShutdownEvent } from "@earendil-works/pi-coding-agent";
import { isRunActive } from "../domain/status.ts";
import type { RunView } from "../domain/view.ts";
import type { Host } from "../host/host.ts";
import { pluralize, sanitizeForTerminal } from "../util/text.ts";
import { askYesOrNo } from "./confirm.ts";
import { printToStdout } from "./stdio.ts";

const ANSWER_TIMEOUT_MS = 30_000;
/** How long a reload or a quit waits for the command of a run that has to be moved to a keeper. */
const COMMAND_PATIENCE_MS = 10_000;

/** Asks the user whether to interrupt the running subagents, if any. Resolves with whether pi may leave the session. */
export async function confirmLeavingSession(host: Host): Promise<boolean> {
	const active = [...runsHere(host), ...host.kept.attached].map(({ view }) => view).filter(isRunActive);
	if (active.length === 0) return true;
	const lines = active.map(({ handle, description }) => `${handle}: ${description}`);
	const title = `Interrupt ${pluralize(active.length, "running agent")}?`;
	const advice = "Work so far is kept, and /agents history resumes it. /agents detach would let one go on.";
	return askYesOrNo(host.ctx, title, [advice, ...lines], "No");
}

const runsHere = ({ supervisor, handover }: Host): Host["supervisor"]["activeRuns"] =>
	supervisor.activeRuns.filter((run) => !handover.isDetaching(run));

/** Shuts down a host that has a UI. Its background runs survive a reload, and the user may keep them at a quit. */
export async function leaveSession(host: Host, reason: SessionShutdownEvent["reason"]): Promise<void> {
	const { ctx, handover, kept } = host;
	// On a quit that the user typed, pi has given the terminal back by now. After a signal or a closed terminal it has not.
	const canAsk = reason === "quit" && ctx.mode === "tui" && process.stdin.isTTY && !process.stdin.isRaw;
	let goingOn: RunView[] = [];
	const interrupted = await host.shutDown(reason === "reload", async () => {
		const background = (): RunView[] =>
			[...runsHere(host), ...kept.attached].map(({ view }) => view).filter((view) => view.background);
		if (reason === "reload")
			for (const run of runsHere(host).filter(({ view }) => view.background)) handover.move(run, false).catch(() => {});
		const isKept = canAsk && background().length > 0 && (await askWhetherToKeep(background()));
		const detaching = Promise.allSettled(isKept ? background().map(({ sessionId }) => host.detach(sessionId)) : []);
		await handover.finish(reason === "quit" && !canAsk ? 0 : COMMAND_PATIENCE_MS);
		await detaching;
		goingOn = kept.detached.map(({ view }) => view);
	});
	if (reason !== "quit" || ctx.mode !== "tui") return;
	printRuns(
		interrupted,
		`Interrupted ${pluralize(interrupted.length, "agent")}. Work so far is kept. To resume:`,
		(id) => `pi --subagent ${id} "Go on"`,
	);
	printRuns(
		goingOn,
		`${pluralize(goingOn.length, "agent")} will go on. /agents in any pi here shows ${goingOn.length === 1 ? "it" : "them"}. To wait for the answer:`,
		(id) => `pi -p "/agents wait ${id}"`,
	);
}

/** pi's own dialogs no longer show at a quit, so the question is asked on the plain terminal. */
async function askWhetherToKeep(views: RunView[]): Promise<boolean> {
	printRuns(views, `${pluralize(views.length, "agent")} still running in the background:`);
	const terminal = createInterface({ input: process.stdin, output: process.stdout });
	const closed = new AbortController();
	terminal.on("close", () => closed.abort()).on("SIGINT", () => closed.abort());
	const signal = AbortSignal.any([closed.signal, AbortSignal.timeout(ANSWER_TIMEOUT_MS)]);
	const answer = await terminal
		.question(`Keep ${views.length === 1 ? "it" : "them"} running? [y/N] `, { signal })
		.catch(() => "");
	terminal.close();
	return /^\s*y/i.test(answer);
}

/** Writes straight to stdout, so call this only after pi's terminal UI has stopped. */
function printRuns(views: RunView[], heading: string, commandFor?: (sessionId: string) => string): void {
	const lines = views.flatMap(({ handle, description, sessionId }) => [
		`${handle}: ${description}`,
		...(commandFor ? [`  ${commandFor(sessionId)}`] : []),
	]);
	if (views.length > 0) printToStdout(sanitizeForTerminal([heading, ...lines, ""].join("\n")));
}
