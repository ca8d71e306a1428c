// Runs one command in a sandbox, connected to this process's stdin and stdout. The sandbox runtime installs proxies and
// signal handlers for its whole process, so it gets a process of its own. The file is plain JavaScript because Node
// runs it without pi's TypeScript loader.
import { rmdirSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { SandboxManager } from "@anthropic-ai/sandbox-runtime";
import { execa } from "execa";

const { config, command, environment, claims, mounts } = JSON.parse(process.env.PI_SUBAGENT_SANDBOX_ORDER);

// The sandbox process releases its placeholder claims itself, because it may be the last process of its run. If it is
// killed, `removeStalePlaceholders` releases them later.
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
	const wrapped = await SandboxManager.wrapWithSandbox(command);
	// The extra mounts are inserted before the last ` --dev /dev ` of the bubblewrap command, where the runtime's own
	// mounts end. Every path that an agent could have named comes earlier, so none can be mistaken for that flag.
	const mountsEnd = Math.max(0, wrapped.lastIndexOf(" --dev /dev "));
	const { exitCode = 1 } = await execa(wrapped.slice(0, mountsEnd) + mounts + wrapped.slice(mountsEnd), {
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
