// Runs one command in a sandbox, with this process's stdin and stdout. Plain JavaScript, since Node itself runs it.
// The runtime holds proxies and signal handlers for its whole process, so it gets one of its own.
import { rmdirSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { SandboxManager } from "@anthropic-ai/sandbox-runtime";
import { execa } from "execa";

const { config, command, environment, claims, mounts } = JSON.parse(process.env.PI_SUBAGENT_SANDBOX_ORDER);

// This process may be the last of its run. `placeholders.ts` does the same for one that was killed.
process.on("exit", () => {
	for (const { file, placeholder } of claims) {
		try {
			rmSync(file, { force: true });
			rmdirSync(dirname(file));
			rmdirSync(placeholder);
		} catch {
			// Another sandbox needs it, or the user has put something in it.
		}
	}
});

const ending = new AbortController();
for (const signal of ["SIGTERM", "SIGHUP"]) process.on(signal, () => ending.abort());
try {
	await SandboxManager.initialize(config);
	const wrapped = await SandboxManager.wrapWithSandbox(command);
	// The runtime's own mounts end here, and so do all paths that an agent could have named.
	const end = Math.max(0, wrapped.lastIndexOf(" --dev /dev "));
	const { exitCode = 1 } = await execa(wrapped.slice(0, end) + mounts + wrapped.slice(end), {
		shell: true,
		stdio: "inherit",
		env: environment,
		extendEnv: false,
		cancelSignal: ending.signal,
		reject: false,
	});
	process.exitCode = exitCode;
} catch (error) {
	console.error(error.message);
	process.exitCode = 1;
}
await SandboxManager.reset();
process.exit();
