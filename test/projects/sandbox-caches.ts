// A toolchain in a real sandbox: it fetches with the user's settings, and the user's caches serve it and stay unchanged.
import { bash, expect } from "../support/index.ts";

/** pip asks its index even for what it has cached, and a venv cannot be filled from the cache without one. */
const OFFLINE = {
	npm: "npm ci --offline",
	pnpm: "pnpm install --offline",
	pip: "true",
	maven: "mvn -B -q -o test-compile",
};

/** Leaves the project without its installed packages and its user without caches, so it comes last. */
export async function expectSandboxToUseCaches(box, name, { toolchain, mirror, run, emptyCaches }) {
	mirror.requests.length = 0;
	const home = () => run("find . -path ./agent -prune -o -type f -printf '%p %s %T@\\n' | sort", box.home);
	async function work(task, network, fetch) {
		const before = await home();
		box.agent("boxed", `network: ${network}`);
		box.model.script({ [task]: [bash(`${fetch} && ${toolchain.check} && echo PASSED`)] });
		const result = await box.delegate({ agent: "boxed", task });
		expect(box.model.outputs(task)[0]).toMatch(/PASSED\n$/);
		expect([result.status, result.files, await home()]).toEqual(["completed", [], before]);
	}

	if (name !== "pip") await run(`rm -rf ${toolchain.environment.join(" ")}`);
	await work("offline", false, OFFLINE[name] ?? toolchain.fetch);
	expect(mirror.requests).toEqual([]);

	await emptyCaches();
	await work("online", `[${mirror.address}]`, toolchain.fetch);
	expect(mirror.requests.join()).toContain(toolchain.dependency);
}
