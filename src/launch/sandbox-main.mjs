// Runs one command in a sandbox, connected to this process's stdin and stdout. The sandbox runtime installs proxies and
// signal handlers for its whole process, so it gets a process of its own. The file is plain JavaScript because Node
// runs it without pi's TypeScript loader.
import { rmdirSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { SandboxManager } from "@anthropic-ai/sandbox-runtime";
import { execa } from "execa";

const order = JSON.parse(process.env.PI_SUBAGENT_SANDBOX_ORDER);
const { config, command, environment, claims, firstMounts, lastMounts } = order;

/**
 * Adds this extension's mounts to the runtime's bubblewrap command. `firstMounts`, a file of arguments, goes right after
 * the mount of the root, and `lastMounts` before the last ` --dev /dev `, where the runtime's own mounts end. Every path
 * that an agent could have named lies between the two, so none can be mistaken for either.
 */
function withMounts(wrapped) {
	if (!firstMounts) return wrapped;
	const root = " --ro-bind / /";
	const [start, end] = [wrapped.indexOf(`${root} `) + root.length, wrapped.lastIndexOf(" --dev /dev ")];
	if (start < root.length) throw new Error("It has too many paths to protect. Run the agent in a subdirectory.");
	const mounts = ` --args 8${wrapped.slice(start, end)}${lastMounts}`;
	return `${wrapped.slice(0, start)}${mounts}${wrapped.slice(end)} 8<${firstMounts}`;
}

// The sandbox process releases its placeholder claims itself, because it may be the last process of its run. If it is
// killed, `removeStaleSandboxPlaceholders` releases them later.
process.on("exit", () => {
	for (const { file, placeholder } of claims) {
		try {
			rmSync(file, { force: true });
			rmdirSync(dirname(file));
			rmdirSync(placeholder);
		} catch {
			// The placeholder stays: another sandbox still claims it, or the user has put a file in it.
		}
	}
});

const cancellation = new AbortController();
for (const signal of ["SIGTERM", "SIGHUP"]) process.on(signal, () => cancellation.abort());
try {
	await SandboxManager.initialize(config);
	const { exitCode = 1 } = await execa(withMounts(await SandboxManager.wrapWithSandbox(command)), {
		shell: true,
		stdio: "inherit",
		env: environment,
		extendEnv: false,
		cancelSignal: cancellation.signal,
		reject: false,
	});
	process.exitCode = exitCode;
} catch (error) {
	console.error(error.message);
	process.exitCode = 1;
}
await SandboxManager.reset();
process.exit();
