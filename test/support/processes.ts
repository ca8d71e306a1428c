// Looks at the machine's processes. A look that cannot see throws, since an empty answer would pass for "none is left".
import { existsSync, readdirSync, readFileSync } from "node:fs";

/** False without /proc, and with one that belongs to another namespace of process IDs. */
export const canSeeProcesses = () =>
	existsSync("/proc/self/status") && fieldOf("self", "Pid") === process.pid && existsSync("/proc/self/environ");

const fieldOf = (pid, name) =>
	Number(new RegExp(`^${name}:\\s*(\\d+)`, "m").exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]);
const commandOf = (pid) => readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ").trim();

/** The IDs of all processes, with those that have ended and that their parent has not yet waited for. */
export function processIds() {
	if (!canSeeProcesses()) throw new Error("Cannot look at processes: /proc is missing. These tests need Linux.");
	return readdirSync("/proc").map(Number).filter(Number.isInteger);
}

/** A process that has ended has no output, even while its parent has not waited for it. */
export const isAlive = (pid) => processIds().includes(pid) && existsSync(`/proc/${pid}/fd/1`);

/** The kernel's threads are most of all processes, and a test looks many times a second, so they are found only once. */
let kernelThreads = null;
const isKernelThread = (pid) => {
	try {
		return fieldOf(pid, "Kthread") === 1;
	} catch {
		return false;
	}
};

/** Leaves out a process that ends meanwhile, or that another user hides. */
function eachProcess(describe) {
	const pids = processIds();
	kernelThreads = new Set(kernelThreads ? pids.filter((pid) => kernelThreads.has(pid)) : pids.filter(isKernelThread));
	return pids.flatMap((pid) => {
		try {
			if (kernelThreads.has(pid)) return [];
			return describe(pid);
		} catch (error) {
			if (["ENOENT", "ESRCH", "EACCES", "EPERM"].includes(error.code)) return [];
			throw error;
		}
	});
}

/** The live processes that have this agent directory, whoever started them. */
export const processesOf = (agentDir) =>
	eachProcess((pid) => {
		const variables = readFileSync(`/proc/${pid}/environ`, "utf8").split("\0");
		if (!variables.includes(`PI_CODING_AGENT_DIR=${agentDir}`)) return [];
		const command = commandOf(pid);
		const depth = variables.find((entry) => entry.startsWith("PI_SUBAGENT_MARKS="))?.split(",").length ?? 0;
		const isBlank = command.includes("load-pi.mjs");
		const isChild = depth > 0 && !isBlank && /^pi$|cli\.js/.test(command);
		const isKeeper = command.includes("load-keeper.mjs");
		return { pid, parent: fieldOf(pid, "PPid"), command, depth, isBlank, isChild, isKeeper };
	});

/** The IDs of the live processes with this command line, whatever their environment. Each test sleeps for a number of its own. */
export const running = (command) => eachProcess((pid) => (commandOf(pid) === command ? pid : []));
