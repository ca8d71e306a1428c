/** Keeps the memory of a run's commands under its cap, by ending the largest command and telling the agent why. */
import { processesInRecordedGroups } from "../../processes/groups.ts";
import { inheritedProcessMarks } from "../../processes/marks.ts";
import { commandLineOf, memoryOfProcesses } from "../../processes/memory.ts";
import { sendSignal, withDescendants } from "../../processes/sweep.ts";
import { listProcesses, type ProcessInfo } from "../../processes/table.ts";
import { tryOrLog } from "../../util/debug.ts";
import { joinFirstItems, oneLine, pluralize } from "../../util/text.ts";
import type { BridgeContext } from "../bridge-context.ts";

const POLL_MS = 250;
const MEGABYTE = 2 ** 20;

/** Call `enforceMemoryCap` before the first command. What is running by then, such as the sandbox, is not counted. */
export function enforceMemoryCap(bridge: BridgeContext, capMb: number): void {
	const { pi, link, job, executor } = bridge;
	if (job.runOn || process.platform === "win32") {
		link.note(
			`Warning: its memory cap of ${capMb} MB does not hold ${job.runOn ? "on another machine" : "on Windows"}.`,
		);
		return;
	}
	const groupsAtStart = new Set(processesOfRun().map(({ group }) => group));
	const untold: string[] = [];
	let endedCount = 0;

	const endLargestIfOverCap = (): void => {
		const processes = processesOfRun().filter(({ group }) => !groupsAtStart.has(group));
		const bytesByPid = memoryOfProcesses(processes.map(({ pid }) => pid));
		const megabytesOf = (some: ProcessInfo[]): number =>
			Math.ceil(some.reduce((sum, { pid }) => sum + (bytesByPid.get(pid) ?? 0), 0) / MEGABYTE);
		if (megabytesOf(processes) <= capMb) return;
		// Each command has a process group of its own, so a test runner is ended together with its workers.
		const commands = [...Map.groupBy(processes, ({ group }) => group).values()];
		const [largest = []] = commands.sort((a, b) => megabytesOf(b) - megabytesOf(a));
		const ended = withDescendants(processes, largest).toSorted((a, b) => megabytesOf([b]) - megabytesOf([a]));
		const [name, ...others] = new Set(ended.slice(0, 20).map(({ pid }) => `\`${oneLine(commandLineOf(pid), 80)}\``));
		for (const { pid } of ended) sendSignal(pid, "SIGKILL");
		const rest = others.length > 0 ? `, among them ${joinFirstItems(others, 3)}` : "";
		const company = ended.length > 1 ? ` with all ${ended.length} processes of its command${rest}` : "";
		const usage = `${name} was ended at ${megabytesOf(largest)} MB${company}`;
		untold.push(
			`[${usage}: your commands together may use ${capMb} MB of memory, and used ${megabytesOf(processes)} MB. Go on in a way that needs less, such as fewer workers or smaller input.]`,
		);
		const earlier = endedCount > 0 ? ` That had happened ${pluralize(endedCount, "time")} before.` : "";
		endedCount++;
		link.note(
			`Its commands went over their memory cap of ${capMb} MB (maxMemoryMb), so ${usage}.${earlier}`,
			"memory cap",
		);
	};
	const timer = setInterval(
		() => link.hasSettled || tryOrLog("measuring memory", endLargestIfOverCap),
		POLL_MS,
	).unref();
	pi.on("session_shutdown", () => clearInterval(timer));

	pi.on("tool_result", ({ content }) =>
		untold.length > 0 ? { content: [...content, { type: "text", text: untold.splice(0).join("\n") }] } : undefined,
	);
	const { exec } = executor;
	executor.exec = (command, cwd, options) =>
		exec(command, cwd, options).finally(() => {
			if (untold.length > 0) options.onData(Buffer.from(`\n${untold.splice(0).join("\n")}\n`));
		});
}

/** The processes of this child's run, without those of its nested runs, each of which enforces its own cap. */
function processesOfRun(): ProcessInfo[] {
	const marks = inheritedProcessMarks();
	const mark = marks.at(-1);
	const table = (mark && listProcesses(mark)) || [];
	const seeds = [...table.filter(({ marked }) => marked), ...processesInRecordedGroups(table, marks)];
	const members = withDescendants(table, seeds);
	// In a nested run's processes, another mark follows this run's.
	const nestedTable = listProcesses(`${mark},`) ?? [];
	const nested = withDescendants(
		nestedTable,
		nestedTable.filter(({ marked }) => marked),
	);
	return members.filter(({ pid }) => !nested.some((other) => other.pid === pid));
}
