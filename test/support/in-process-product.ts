// All that `in-process.ts` takes from src/: the extension, and a launcher whose children are sessions in this process.
import { EventEmitter } from "node:events";
import { readFileSync } from "node:fs";
import { parseSessionEntries, SessionManager } from "@earendil-works/pi-coding-agent";
import { vi } from "vitest";
import { startExecutor } from "../../src/bridge/executor/choose-executor.ts";
import { runJob } from "../../src/bridge/job.ts";
import { HostLink } from "../../src/bridge/link/host-link.ts";
import { RecordingStepReporter } from "../../src/bridge/recording/steps.ts";
import { createChildEventReader } from "../../src/launch/events.ts";
import { PiLauncher } from "../../src/launch/pi-launcher.ts";
import { IpcChannel } from "../../src/protocol/channel.ts";
import { setUpHost } from "../../src/setup.ts";

export { default as extension } from "../../src/index.ts";

/** Every host in this process gets its children from `openSession`, until the spy that this returns is restored. */
export const launchInProcess = (openSession) =>
	vi.spyOn(PiLauncher.prototype, "reserve").mockReturnValue({
		start: (launch) => startChild(openSession, launch),
		cancel: async () => {},
	});

/** The two ends of a stand-in for Node's IPC, which carries JSON and never delivers at once. */
function connectedPorts() {
	const ports = [new EventEmitter(), new EventEmitter()];
	let isConnected = true;
	for (const [index, port] of ports.entries()) {
		port.send = (message, onSent) => {
			const copy = JSON.parse(JSON.stringify(message));
			if (isConnected) setImmediate(() => ports[1 - index].emit("message", copy));
			onSent(isConnected ? null : new Error("The channel is closed."));
		};
	}
	const disconnect = () => {
		isConnected = false;
		for (const port of ports) port.emit("disconnect");
	};
	return [...ports, disconnect];
}

/** A session with the real bridge, less the parts of it that need a process: relayed dialogs, and the loss of the host. */
function startChild(openSession, launch) {
	const [hostPort, childPort, disconnect] = connectedPorts();
	const link = new HostLink(childPort);
	const bridge = async (pi) => {
		await setUpHost(pi, link);
		pi.registerCommand("job", {
			async handler(_text, ctx) {
				const assignment = await link.assigned;
				const site = { pi, ctx, link, job: assignment.job };
				const [executor, steps] = [
					await startExecutor(site, assignment),
					new RecordingStepReporter(link, site.job.isRecorded),
				];
				await runJob({ ...site, executor, steps, toolCallGuards: [], finishGuards: [] }, assignment);
			},
		});
	};

	const { cwd, history, prompt, tools, deniedTools } = launch;
	const entries = history && parseSessionEntries(history.text ?? readFileSync(history.path, "utf8"));
	const sessionManager = SessionManager.inMemory(cwd, { id: launch.sessionId }, entries);
	let listener = {};
	const read = createChildEventReader((event) => listener.onEvent(event));
	const onEvent = (event) => {
		listener.onOutput();
		read(Buffer.from(`${JSON.stringify(event)}\n`));
	};
	const opening = openSession(bridge, { cwd, sessionManager, prompt, tools, excludeTools: deniedTools, onEvent });
	const exited = opening.then((session) => session.prompt("/job").finally(session.close));
	const reap = async () => {
		await exited;
		return { code: 0, stderr: "" };
	};

	return {
		...{ channel: new IpcChannel(hostPort), marks: [], exited, reap, mayLeaveProcesses: () => false },
		watch(given) {
			listener = given;
		},
		/** pi ends the commands of a session that is aborted. */
		async kill() {
			disconnect();
			await (await opening).abort();
			return reap();
		},
	};
}
