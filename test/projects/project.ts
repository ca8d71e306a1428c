// Sets up a toolchain's project in a test's sandbox, as its user would have it.
//
//   test.skipIf(!hasToolchain("go"))("...", async ({ box }) => {
//     const { mirror, toolchain } = await createProject(box, "go");
//     box.agent("boxed", `network: [${mirror.address}]\ncheck: ${toolchain.check}`);
//   });
import { spawnSync } from "node:child_process";
import { homedir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { shell, startMirror, writeFiles } from "./mirror.ts";
import { TOOLCHAINS } from "./toolchains.ts";

/** `.ci/run` sets `REQUIRE_ENGINES`, so that no toolchain is skipped there. */
export function hasToolchain(name) {
	const missing = TOOLCHAINS[name].programs.filter(
		(program) => spawnSync("sh", ["-c", `command -v ${program}`]).status !== 0,
	);
	if (missing.length > 0 && process.env.REQUIRE_ENGINES)
		throw new Error(`${missing.join(" and ")} must be installed, since REQUIRE_ENGINES is set.`);
	return missing.length === 0;
}

/**
 * Writes the project, points the scratch home at a mirror, installs the dependency, runs the tests once and commits.
 * `run` runs a command as the user, and `emptyCaches` removes all that the tool has downloaded or installed.
 */
export async function createProject(box, name) {
	const toolchain = TOOLCHAINS[name];
	const mirror = await startMirror(toolchain);
	const run = (command, cwd = box.project) => shell(command, cwd, box.env);
	// Go makes its module cache read-only, which would keep anyone but root from removing the sandbox.
	const makeRemovable = () => run(`chmod -R u+w '${box.root}'`);
	onTestFinished(mirror.close);
	const close = box.close;
	box.close = () => {
		spawnSync("chmod", ["-R", "u+w", box.root]);
		close();
	};

	// rustup looks for its toolchains in the home directory.
	if (name === "cargo") box.env.RUSTUP_HOME = process.env.RUSTUP_HOME ?? join(homedir(), ".rustup");
	writeFiles(box.home, toolchain.settings(mirror.url));
	writeFiles(box.project, toolchain.files);
	box.git("init", "-b", "main");
	await run(`${toolchain.install} && ${toolchain.check}`);
	box.git("add", ".");
	box.git("commit", "-m", "base");
	mirror.requests.length = 0;

	async function emptyCaches() {
		await makeRemovable();
		await run(`rm -rf ${[...toolchain.environment, ...toolchain.caches.map((path) => `~/${path}`)].join(" ")}`);
	}
	return { toolchain, mirror, run, emptyCaches };
}
